#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {
namespace {

constexpr int kShortTiles = 4;
constexpr int kShortWarps = 4;
constexpr int kFirstRows = 2048;

/// One thread's work, once the row is merged. `selected` holds the bits of the id's logit.
template <class T, Sums kSums, bool kCapped>
ROLLMARK_DEVICE void finish(const LogpArgs& args, int64_t index, const Softmax<kCapped>& softmax,
                            Partial total, int column, uint32_t selected) {
  if (kSums != Sums::kWithEntropy) total.weighted = 0;
  args.store(index, softmax.summary(total, column >= 0 ? Vector<T>::widen(selected) : kNaN),
             softmax.inverse_temperature);
}

template <class T, bool kCapped, Sums kSums>
__global__ void __launch_bounds__(kMaxThreads)
    logp_kernel(ROLLMARK_ARGUMENT LogpArgs args, Spans<T> spans, int64_t first_row) {
  __shared__ Partial partials[kMaxSpans];

  const Team team = Team::announce();
  const int64_t index = first_row + blockIdx.x;
  const auto row = Row<T>::of(args.in.logits, index, args.in.columns);
  const LogpInputs::Row settings = args.in.row(index);
  const bool writes = team.leads() && threadIdx.x == 0;
  team.meet();
  if (!settings.counts) {
    if (writes) args.store_skipped(index);
    return;
  }

  const int column = writes ? static_cast<int>(settings.column) : -1;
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
  const uint32_t selected = column >= 0 ? row.data[column * row.stride] : 0;
  team.sync();  // The leader has every partial.
  if (team.warp() > 0) return;

  const Partial total = merge(partials, spans.count, softmax);
  if (writes) finish<T, kSums>(args, index, softmax, total, column, selected);
}

// The same bits for short rows, where a block's start and its barrier would cost as much as its
// tiles. One warp takes a row, with all of it in flight at once.
template <class T, Sums kSums>
__global__ void __launch_bounds__(kShortWarps* kLanes)
    short_rows_kernel(ROLLMARK_ARGUMENT LogpArgs args, int64_t first_block) {
  const int64_t index = (first_block + blockIdx.x) * kShortWarps + warp_index();
  if (index >= args.in.rows) return;
  const auto row = Row<T>::of(args.in.logits, index, args.in.columns);
  // The first rows would leave memory idle while they wait for their ids, which go first.
  if (index < kFirstRows) {
    const RowOperand& ids = args.in.token_ids;
    prefetch(static_cast<char*>(ids.data) +
             ids.offset(index) * (ids.dtype == DType::kInt64 ? 8 : 4));
    if (!args.in.mask) row.prefetch_tile(0);
  }
  const LogpInputs::Row settings = args.in.row(index);
  if (!settings.counts) {
    if (lane_index() == 0) args.store_skipped(index);
    return;
  }

  Tile<T> tiles[kShortTiles];
#pragma unroll
  for (int i = 0; i < kShortTiles; ++i) tiles[i] = row.aligned_tile(i);
  const int column = static_cast<int>(settings.column);
  const uint32_t selected = column >= 0 ? row.data[column] : 0;

  const Softmax<false> softmax{settings.inverse_temperature};
  Partial own{-kInfinity, 0, 0};
#pragma unroll
  for (int i = 0; i < kShortTiles; ++i) {
    const Partial partial = reduce_tile<kSums>(tiles[i], i, row.columns, softmax).partial;
    if (lane_index() == i) own = partial;
  }
  const Partial total = merge_lanes(own, softmax);
  if (lane_index() == 0) finish<T, kSums>(args, index, softmax, total, column, selected);
}

template <class T>
bool has_short_rows(const LogpInputs& in) {
  const RowOperand& rows = in.logits.rows;
  bool aligned = in.logits.column_stride == 1 && reinterpret_cast<uintptr_t>(rows.data) % 16 == 0;
  for (int dim = 0; dim < rows.dims; ++dim) aligned &= rows.stride[dim] % Vector<T>::kSize == 0;
  return aligned && in.columns % Vector<T>::kSize == 0 && in.softcap == 0 &&
         in.columns > Tile<T>::kColumns && in.columns <= kShortTiles * Tile<T>::kColumns;
}

template <class T, Sums kSums>
void launch_logp(const LogpArgs& args, const Chip& chip, void* stream) {
  if (has_short_rows<T>(args.in)) {
    return launch("selected_logp", short_rows_kernel<T, kSums>, ceil_div(args.in.rows, kShortWarps),
                  {kShortWarps}, stream, args);
  }
  const Spans<T> spans(static_cast<int>(args.in.columns));
  launch("selected_logp",
         args.in.softcap > 0 ? logp_kernel<T, true, kSums> : logp_kernel<T, false, kSums>,
         args.in.rows, logp_shape(args.in.rows, spans.count, chip), stream, args, spans);
}

}  // namespace

void selected_logp(const LogpArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    if (args.entropy != nullptr) return launch_logp<T, Sums::kWithEntropy>(args, chip, stream);
    launch_logp<T, Sums::kPlain>(args, chip, stream);
  });
}

}  // namespace rollmark::gpu
