// A kernel of its own, so that a sampler that is given its offsets pays nothing for it.
#include "backends/gpu/launch.cuh"
#include "backends/gpu/row.cuh"
#include "backends/gpu/row_hash.h"

namespace rollmark::gpu {
namespace {

constexpr int kWarps = 4;

/// A warp adds one tile to its row's hash, and `parts` blocks cover a row.
template <class T>
__global__ void __launch_bounds__(kWarps* kLanes)
    hash_kernel(ROLLMARK_ARGUMENT RowHashArgs args, unsigned parts, int64_t first_row) {
  const int64_t index = first_row + blockIdx.x / parts;
  const int tile_index = blockIdx.x % parts * kWarps + warp_index();
  const auto row = Row<T>::of(args.logits, index, args.columns);
  if (tile_index * Tile<T>::kColumns >= row.columns) return;

  const Tile<T> tile = row.tile(tile_index);
  unsigned sum = 0;
#pragma unroll
  for (int i = 0; i < Tile<T>::kSize; ++i)
    sum += hash_term(tile[i], Tile<T>::column(tile_index, i));
  sum = warp_sum(sum);
  // The sum wraps at 32 bits, so it goes to the lower half alone.
  if (lane_index() == 0) atomicAdd(reinterpret_cast<unsigned*>(args.hash + index), sum);
}

}  // namespace

void hash_rows(const RowHashArgs& args, void* stream) {
  check(GPU(MemsetAsync)(args.hash, 0, args.rows * sizeof(int64_t),
                         static_cast<GPU(Stream_t)>(stream)),
        "sample");
  with_element_type(args.logits.rows.dtype, [&]<class T>(T) {
    const auto parts = static_cast<int>(ceil_div(args.columns, kWarps * Tile<T>::kColumns));
    launch("sample", hash_kernel<T>, args.rows, {.warps = kWarps, .parts = parts}, stream, args,
           parts);
  });
}

}  // namespace rollmark::gpu
