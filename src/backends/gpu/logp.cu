#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {
namespace {

constexpr int kFirstBlocks = 1024;

template <class T, bool kCapped, Sums kSums>
__global__ void __launch_bounds__(kMaxThreads)
    logp_kernel(ROLLMARK_ARGUMENT LogpArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Partial partials[kMaxSpans];

  const Team team = Team::announce();
  const int64_t index = first_row + blockIdx.x;
  const auto row = Row<T>::of(args.in.logits, index, args.in.columns);
  // The first blocks wait a trip to memory for their ids, so they send for their first tiles too.
  const bool first_wave = blockIdx.x < kFirstBlocks;
  if (first_wave) row.prefetch_tile(spans.first_tile(team.warp()));
  const LogpInputs::Row settings = args.in.row(index);
  const bool writes = team.leads() && threadIdx.x == 0;
  team.meet();
  if (!settings.counts) {
    if (writes) args.store_skipped(index);
    return;
  }

  // Read early it is at hand in the end, but costs a trip to memory; read late it is in the cache.
  const int column = writes ? static_cast<int>(settings.column) : -1;
  uint32_t selected = 0;
  if (column >= 0 && first_wave) selected = row.data[column * row.stride];

  const Softmax<kCapped> softmax{settings.inverse_temperature, args.in.softcap};
  for (int span = team.warp(); span < spans.count; span += team.warps()) {
    const Partial partial = reduce_span<kSums>(row, spans, span, softmax).partial;
    if (lane_index() > 0) continue;
    if (team.leads()) {
      partials[span] = partial;
    } else {
      team.in_block(0, partials[span]) = partial;
    }
  }
  if (column >= 0 && !first_wave) selected = row.data[column * row.stride];
  team.sync();  // The leader has every partial.
  if (team.warp() > 0) return;

  Partial total = merge(partials, spans.count, softmax);
  if (kSums != Sums::kWithEntropy) total.weighted = 0;
  if (writes) {
    args.store(index, softmax.summary(total, column >= 0 ? Vector<T>::widen(selected) : kNaN),
               settings.inverse_temperature);
  }
}

template <class T, bool kCapped>
auto kernel_for(const LogpArgs& args) {
  return args.entropy != nullptr ? logp_kernel<T, kCapped, Sums::kWithEntropy>
                                 : logp_kernel<T, kCapped, Sums::kPlain>;
}

}  // namespace

void selected_logp(const LogpArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    const Spans<T> spans(static_cast<int>(args.in.columns));
    launch("selected_logp",
           args.in.softcap > 0 ? kernel_for<T, true>(args) : kernel_for<T, false>(args),
           args.in.rows, logp_shape(args.in.rows, spans.count, chip), stream, args, spans);
  });
}

}  // namespace rollmark::gpu
