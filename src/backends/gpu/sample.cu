// Every filter keeps the logits from some value up. The sampler finds that floor, and then draws.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/sampler/shortlist.cuh"
#include "backends/gpu/sampler/threshold.cuh"

namespace rollmark::gpu {
namespace {

/// What the steps after the scan need. It waits in shared memory, since as registers it would
/// spill.
template <class T, bool kCapped>
struct Task {
  ScannedRow<T, kCapped> in;
  SampleRow settings;
  double uniform;
};

ROLLMARK_DEVICE bool shortlists(const SampleRow& settings) {
  return !settings.greedy && settings.top_k > 0 && settings.top_k <= kMaxShortlistedK;
}

/// Under a soft cap the scan's sums hold logits of -inf, which must not be drawn.
template <bool kCapped>
ROLLMARK_DEVICE bool filters(const SampleRow& settings) {
  return !settings.greedy &&
         (settings.top_k > 0 || settings.top_p < 1 || settings.min_p > 0 || kCapped);
}

template <class T, bool kCapped>
ROLLMARK_DEVICE float min_p_floor(const Task<T, kCapped>& task, float max) {
  if (task.settings.min_p == 0) return -kLargestFloat;
  return lowest_logit_with_share(task.settings.min_p, max, task.in.softmax.inverse_temperature,
                                 task.in.softmax.softcap);
}

/// Tokens that are each under (1 - p) / V of the mass cannot together reach 1 - p.
template <class T, bool kCapped>
ROLLMARK_DEVICE float top_p_bound(const Task<T, kCapped>& task, float max, float sum) {
  const auto [inverse_temperature, softcap] = task.in.softmax;
  const float share = 0.99F * (1 - task.settings.top_p) * sum / task.in.row.columns;
  return kCapped ? lowest_logit_with_share(share, max, inverse_temperature, softcap)
                 : max + logf(share) / inverse_temperature;
}

/// The general path: raises the floor to what the filters keep, and weighs the spans from there.
template <class T, bool kCapped>
ROLLMARK_DEVICE float filter(const Task<T, kCapped>& task, const Partial& total, float floor) {
  const auto& [in, settings, uniform] = task;
  if (settings.top_k > 0) {
    floor = lowest_within(in, floor, total.max, {static_cast<Amount>(settings.top_k), 0});
  }
  float sum = total.sum;
  if (settings.top_p < 1 && (settings.top_k > 0 || kCapped)) {
    keep_from(in, floor);
    sum = in.total().sum;
  }
  floor = fmaxf(floor, min_p_floor(task, total.max));
  if (settings.top_p < 1) {
    floor = lowest_within(in, fmaxf(floor, top_p_bound(task, total.max, sum)), total.max,
                          {__float2ull_ru(settings.top_p * kWholeMass), kWholeMass / sum});
  }
  keep_from(in, floor);
  return floor;
}

template <class T, bool kCapped>
ROLLMARK_DEVICE Draw draw(const Task<T, kCapped>& task, const Partial& total) {
  const auto& [in, settings, uniform] = task;
  float floor = settings.greedy ? total.max : -kLargestFloat;
  if (shortlists(settings)) {
    floor = shortlist_floor(in.spans.count * kLanes, static_cast<int>(settings.top_k));
    if (const int listed = fill_shortlist(in, floor); listed <= kShortlistSize) {
      return draw_from_shortlist(listed, in.softmax, settings, min_p_floor(task, total.max),
                                 uniform);
    }
  }
  if (filters<kCapped>(settings)) floor = filter(task, total, floor);
  return in.team.leads() ? draw_from(in, total.max, floor, uniform) : Draw{-1};
}

template <class T, bool kCapped>
__global__ void __launch_bounds__(kSamplerThreads, kMaxThreads / kSamplerThreads)
    sample_kernel(ROLLMARK_ARGUMENT SampleArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Task<T, kCapped> task;

  const Team team = Team::announce();
  const int64_t index = first_row + blockIdx.x;
  const auto row = Row<T>::of(args.logits, index, args.columns);
  row.prefetch_tile(spans.first_tile(team.warp()));
  const SampleRow settings = args.row(index);
  const ScannedRow<T, kCapped> in{row, spans, {settings.inverse_temperature, args.softcap}, team};
  if (threadIdx.x == kSamplerThreads - 1) {  // The last warp has the fewest spans.
    task = {in, settings, settings.greedy ? 0 : args.uniform(index)};
    // After the scan, only passes over the whole row are worth the team's barriers.
    if (shortlists(settings) || !filters<kCapped>(settings)) task.in.team.size = 1;
  }
  team.meet();
  in.scan(shortlists(settings));
  if (task.in.team.rank >= task.in.team.size) return;

  const Partial total = task.in.total();
  if (!task.settings.valid || !isfinite(total.max) || isnan(total.sum)) {
    if (task.in.team.leads() && threadIdx.x == 0) args.store_failure(index);
    return;
  }
  const Draw drawn = draw(task, total);
  if (drawn.column < 0) return;

  const float inverse_temperature = task.settings.inverse_temperature;
  RowSummary summary = task.in.softmax.summary(total, drawn.logit);
  const float unfiltered = logp_of(summary, inverse_temperature);
  if (filters<kCapped>(task.settings)) summary.sum = drawn.kept_sum;
  args.store(index, drawn.column, task.settings.greedy ? 0 : logp_of(summary, inverse_temperature),
             unfiltered);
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
