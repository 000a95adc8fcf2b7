// The statistics that have no gradient. A block of one size takes each row, so a row's bits do not
// depend on the batch.
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kResidentBlocks = 3;  // More would leave too few registers.
constexpr int kWarps = kThreads / kLanes;

/// Adds a lane's part of a tile to what that lane has seen, all of which lies before it.
template <class T, bool kCapped>
ROLLMARK_DEVICE void add_tile(RowStatistics& own, const Tile<T>& tile, int index, int columns,
                              const Softmax<kCapped>& softmax, float share) {
  if (const float top = tile.max(); top > own.top_logit) {
    int first = 0;
#pragma unroll
    for (int i = Tile<T>::kSize - 1; i >= 0; --i) first = pinned(tile[i] == top ? i : first);
    own.top_logit = top;
    own.top_column = Tile<T>::column(index, first);
  }
  own.raise_max(softmax.capped(own.top_logit), softmax.inverse_temperature);
  const float origin = fmaxf(own.max, -kLargestFloat);
  RowStatistics more;
#pragma unroll
  for (int i = 0; i < Tile<T>::kSize; ++i) {
    const bool inside = Tile<T>::column(index, i) < pinned(columns);
    const float logit = softmax.capped(tile[i]);
    const float weight = fast_exp2(softmax.capped_exponent(logit, origin));
    // Past the end the logit is -inf, which weighs nothing unless it is capped.
    const float counted = pinned(kCapped && !inside ? 0 : weight);
    more.sum += counted;
    more.squares = fmaf(counted, counted, more.squares);
    more.mean = pinned(fmaf(inside ? logit : 0, share, more.mean));
  }
  own.sum += more.sum;
  own.squares += more.squares;
  own.mean += more.mean;
}

/// Every lane gets the whole warp's.
ROLLMARK_DEVICE RowStatistics over_warp(RowStatistics own, float inverse_temperature) {
  own.raise_max(warp_max(own.max), inverse_temperature);
  const float top = warp_max(own.top_logit);
  const int first = -warp_max(own.top_logit == top ? -own.top_column : -INT32_MAX);
  return {own.max, warp_sum(own.sum), warp_sum(own.squares), warp_sum(own.mean), top, first};
}

template <class T, bool kCapped>
__global__ void __launch_bounds__(kThreads, kResidentBlocks)
    statistics_kernel(ROLLMARK_ARGUMENT StatisticsArgs args, int64_t first_row) {
  // Shared memory cannot hold a type whose fields have defaults.
  struct Words {
    uint32_t word[sizeof(RowStatistics) / 4];
  };
  __shared__ Words parts[kWarps];

  const int64_t index = first_row + blockIdx.x;
  const LogpInputs::Row settings = args.in.row(index);
  if (!settings.counts) {
    if (threadIdx.x == 0) args.out.store_skipped(index);
    return;
  }
  const auto row = Row<T>::of(args.in.logits, index, args.in.columns);
  const Softmax<kCapped> softmax{settings.inverse_temperature, args.in.softcap};
  const float share = args.share();
  RowStatistics own;
  for (int tile = warp_index(); tile * Tile<T>::kColumns < row.columns; tile += kWarps) {
    add_tile(own, row.tile(tile), tile, row.columns, softmax, share);
  }
  own = over_warp(own, settings.inverse_temperature);
  if (lane_index() == 0) parts[warp_index()] = bit_copy<Words>(own);
  __syncthreads();
  if (warp_index() > 0) return;

  own = lane_index() < kWarps ? bit_copy<RowStatistics>(parts[lane_index()]) : RowStatistics{};
  own = over_warp(own, settings.inverse_temperature);
  if (lane_index() == 0) args.store(index, own, settings.inverse_temperature);
}

}  // namespace

void statistics(const StatisticsArgs& args, void* stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    launch("score", args.in.softcap > 0 ? statistics_kernel<T, true> : statistics_kernel<T, false>,
           args.in.rows, {kWarps}, stream, args);
  });
}

}  // namespace rollmark::gpu
