#include "backends/gpu/gradient.cuh"
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"

namespace rollmark::gpu {
namespace {

/// Writes one vector's columns: `values` in those under `counted`, and zero in the rest.
template <class T>
ROLLMARK_DEVICE void store(const Row<T>& out, int first, int counted,
                           const float (&values)[Vector<T>::kSize]) {
  constexpr int kSize = Vector<T>::kSize;
  if (out.stride == 1 && first + kSize <= counted) {
    Vector<T> vector;
#pragma unroll
    for (int w = 0; w < 4; ++w) {
      vector.word[w] = Vector<T>::narrow(values[w * kSize / 4], values[(w + 1) * kSize / 4 - 1]);
    }
    *reinterpret_cast<uint4*>(out.data + first) = bit_copy<uint4>(vector);
    return;
  }
#pragma unroll
  for (int i = 0; i < kSize; ++i) {
    const int column = first + i;
    if (column >= out.columns) return;
    out.data[column * out.stride] = column < counted ? Vector<T>::narrow(values[i]) : 0;
  }
}

// A warp takes one tile. Tiles start at the gradient row's first aligned address, so that stores
// are whole vectors, and in place no thread reads what another writes.
template <class T, bool kCapped>
__global__ void __launch_bounds__(kBackwardThreads)
    backward_kernel(ROLLMARK_ARGUMENT LogpBackwardArgs args, unsigned parts, int64_t first_row) {
  const int64_t index = first_row + blockIdx.x / parts;
  const int tile_index = blockIdx.x % parts * (blockDim.x / kLanes) + warp_index();

  const LogpInputs::Row settings = args.in.row(index);
  const Gradient<kCapped> gradient{{settings.inverse_temperature, args.in.softcap},
                                   args.terms(index, settings.inverse_temperature)};
  const auto logits = Row<T>::of(args.in.logits, index, args.in.columns);
  const auto out = Row<T>::of(args.grad_logits, index, args.padded_columns);
  const int head = out.stride == 1 ? (16 - out.misalignment()) % 16 / sizeof(T) : 0;
  const int selected = settings.column;
  // What args.contributes says, without reading the row's operands a second time.
  const LogpBackwardArgs::Terms& terms = gradient.terms;
  const bool contributes =
      settings.counts && (terms.selected != 0 || terms.slope != 0 || terms.constant != 0);

  if (const int column = lane_index(); tile_index == 0 && column < min(head, out.columns)) {
    const bool counts = contributes && column < logits.columns;
    out.data[column] = counts ? Vector<T>::narrow(gradient(logits[column], column == selected)) : 0;
  }
  if (head + tile_index * Tile<T>::kColumns >= out.columns) return;

  const bool reads = settings.counts && args.has_upstream();
  const Tile<T> tile = reads ? logits.from(head).tile(tile_index) : Tile<T>{};
  // `pair` takes two neighbouring logits, and whether each is the id.
  const auto write = [&](auto pair) {
#pragma unroll
    for (int v = 0; v < Tile<T>::kVectors; ++v) {
      const int first = Tile<T>::column(tile_index, lane_index(), v);
      float values[Vector<T>::kSize] = {};
      if (contributes) {
#pragma unroll
        for (int i = 0; i < Vector<T>::kSize; i += 2) {
          const int id = selected - head - first;
          const float2 both = pair(tile.vector[v][i], tile.vector[v][i + 1], id == i, id == i + 1);
          values[i] = both.x;
          values[i + 1] = both.y;
        }
      }
      store(out.from(head), first, logits.columns - head, values);
    }
  };
  // The error of CappedExponents is far below 16 bits' rounding, but would show in float32.
  if constexpr (kCapped && sizeof(T) == 2) {
    if (const float max = warp_max(tile.max()); CappedExponents::suffice(gradient.softmax, max)) {
      const CappedExponents capped(gradient.softmax, max);
      const float shift = gradient.softmax.exponent(max, gradient.terms.max);
      return write([&](float x, float y, bool x_is_id, bool y_is_id) {
        const auto [exponent, derivative] = capped(x, y);
        return float2{gradient.by_capped(exponent.x + shift, x_is_id) * derivative.x,
                      gradient.by_capped(exponent.y + shift, y_is_id) * derivative.y};
      });
    }
  }
  write([&](float x, float y, bool x_is_id, bool y_is_id) {
    return float2{gradient(x, x_is_id), gradient(y, y_is_id)};
  });
}

}  // namespace

void selected_logp_backward(const LogpBackwardArgs& args, const Chip& chip, void* stream) {
  with_element_type(args.in.logits.rows.dtype, [&]<class T>(T) {
    const LaunchShape shape =
        backward_shape(ceil_div(args.padded_columns, Tile<T>::kColumns), chip);
    launch("selected_logp_backward",
           args.in.softcap > 0 ? backward_kernel<T, true> : backward_kernel<T, false>, args.in.rows,
           shape, stream, args, shape.parts);
  });
}

}  // namespace rollmark::gpu
