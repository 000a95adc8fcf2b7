// Every filter keeps the logits from some value up. The sampler finds that floor, and then draws.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/sampler/shortlist.cuh"
#include "backends/gpu/sampler/threshold.cuh"

namespace rollmark::gpu {
namespace {

/// The general path: applies the filters to the spans' sums, and returns the floor.
template <class T, bool kCapped>
ROLLMARK_DEVICE float filter(const ScannedRow<T, kCapped>& in, const SampleRow& settings,
                             const Partial& total, float floor, float min_p_floor) {
  if (settings.top_k > 0) {
    floor = lowest_within(in, floor, total.max, {static_cast<Amount>(settings.top_k), 0});
  }
  if (settings.top_p < 1) {
    // Under a soft cap the total holds logits of -inf, which are never drawn.
    const float sum = settings.top_k > 0 || kCapped ? keep_from(in, floor) : total.sum;
    // Tokens that are each under this share cannot together reach 1 - p.
    const float share = 0.99F * (1 - settings.top_p) * sum / in.row.columns;
    floor = fmaxf(fmaxf(floor, min_p_floor),
                  lowest_logit_with_share(share, total.max, settings.inverse_temperature,
                                          in.softmax.softcap));
    floor = lowest_within(in, floor, total.max,
                          {__float2ull_ru(settings.top_p * kWholeMass), kWholeMass / sum});
  }
  floor = fmaxf(floor, min_p_floor);
  keep_from(in, floor);
  return floor;
}

#ifndef SAMPLER_BLOCKS
#define SAMPLER_BLOCKS (kMaxThreads / kSamplerThreads)
#endif
template <class T, bool kCapped>
__global__ void __launch_bounds__(kSamplerThreads, SAMPLER_BLOCKS)
    sample_kernel(ROLLMARK_ARGUMENT SampleArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ double uniform;

  const Team team = Team::announce();
  const int64_t index = first_row + cluster_index();
  const SampleRow settings = args.row(index);
  ScannedRow<T, kCapped> in{Row<T>::of(args.logits, index, args.columns),
                            spans,
                            {settings.inverse_temperature, args.softcap},
                            team};
  const bool shortlists =
      !settings.greedy && settings.top_k > 0 && settings.top_k <= kMaxShortlistedK;
  const bool filters = !settings.greedy &&
                       (settings.top_k > 0 || settings.top_p < 1 || settings.min_p > 0 || kCapped);
  team.meet();
  // The last warp has the fewest spans.
  if (threadIdx.x == kSamplerThreads - 1) uniform = settings.greedy ? 0 : args.uniform(index);
  in.scan(shortlists);

  // Only passes over the whole row are worth the team's barriers.
  if (shortlists || !filters) {
    if (!team.leads()) return;
    in.team.size = 1;
  }
  const Partial total = in.total();
  if (!settings.valid || !isfinite(total.max) || isnan(total.sum)) {
    if (team.leads() && threadIdx.x == 0) args.store_failure(index);
    return;
  }

  float floor = settings.greedy ? total.max : -kLargestFloat;
  const float min_p_floor =
      settings.min_p > 0 ? lowest_logit_with_share(settings.min_p, total.max,
                                                   settings.inverse_temperature, args.softcap)
                         : floor;
  int listed = INT32_MAX;
  if (shortlists) {
    floor = shortlist_floor(spans.count * kLanes, static_cast<int>(settings.top_k));
    listed = fill_shortlist(in, floor);
  }
  Draw draw;
  if (listed <= kShortlistSize) {
    draw = draw_from_shortlist(listed, in.softmax, settings, min_p_floor, uniform);
  } else {
    if (filters) floor = filter(in, settings, total, floor, min_p_floor);
    if (!team.leads()) return;
    draw = draw_from(in, total.max, floor, uniform);
  }
  if (draw.column < 0) return;

  RowSummary summary = in.softmax.summary(total, draw.logit);
  const float unfiltered = logp_of(summary, settings.inverse_temperature);
  if (filters) summary.sum = draw.kept_sum;
  args.store(index, draw.column,
             settings.greedy ? 0 : logp_of(summary, settings.inverse_temperature), unfiltered);
}

}  // namespace

void sample(const SampleArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    const Spans<T> spans(static_cast<int>(args.columns));
    launch("sample", args.softcap > 0 ? sample_kernel<T, true> : sample_kernel<T, false>, args.rows,
           sampler_shape(args.rows, spans.count, chip), stream, args, spans);
  });
}

}  // namespace rollmark::gpu
