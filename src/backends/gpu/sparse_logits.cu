// The logits of a few columns for each token: dot products with gathered rows of the weight.
#include "backends/gpu/launch.cuh"
#include "backends/gpu/matrix.cuh"
#include "backends/gpu/sparse.h"

namespace rollmark::gpu {
namespace {

constexpr int kWarps = 4;
constexpr int kPlaces = 16;  // The rows of a tensor-core product.

ROLLMARK_DEVICE void store_logit(const SparseHead& of, float* logits, int64_t place, float sum) {
  const Matrix& bias = of.head.bias;
  logits[place] = bias.data != nullptr ? sum + read(bias, 0, of.columns[place]) : sum;
}

/// The two words that one lane holds of a row's 16 terms.
struct Terms {
  uint32_t low;
  uint32_t high;
};

/// A quad of lanes has read 32 terms of a row, eight each. Shares out the first 16, and the last.
template <class T>
ROLLMARK_DEVICE void share_out(const Vector<T>& own, Terms (&halves)[2]) {
  const bool upper = (threadIdx.x & 2) != 0;
  const Terms kept = upper ? Terms{own.word[2], own.word[3]} : Terms{own.word[0], own.word[1]};
  const Terms got{from_lane_xor(upper ? own.word[0] : own.word[2], 2),
                  from_lane_xor(upper ? own.word[1] : own.word[3], 2)};
  halves[0] = upper ? got : kept;
  halves[1] = upper ? kept : got;
}

#define ROLLMARK_MMA(type)                                                               \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type                             \
      ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"             \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])                       \
      : "r"(top.low), "r"(bottom.low), "r"(top.high), "r"(bottom.high), "r"(hidden.low), \
        "r"(hidden.high))

/// Adds 16 terms to the sums of a quad's two rows, which are sums[0] and sums[2].
template <class T>
ROLLMARK_DEVICE void multiply(float (&sums)[4], Terms top, Terms bottom, Terms hidden) {
  if constexpr (std::is_same_v<T, Half>) {
    ROLLMARK_MMA("f16");
  } else {
    ROLLMARK_MMA("bf16");
  }
}

// Memory sets the pace, so the tensor cores are here for their rounding. They add 16 terms at a
// time, in any order, and truncate. Only the same steps give the dense product's bits: a plain sum
// differs from it by 1e-4 at a logit of 20. A warp takes kPlaces places of one token.
template <class T, bool kWhole>
__global__ void __launch_bounds__(kWarps* kLanes)
    tensor_kernel(ROLLMARK_ARGUMENT SparseHead of, float* logits, int groups, int64_t first_block) {
  constexpr int kAtOnce = kWhole ? 4 : 1;
  constexpr int kStep = 4 * Vector<T>::kSize;
  const int64_t warp = (first_block + blockIdx.x) * kWarps + warp_index();
  const int64_t token = warp / groups;
  if (token >= of.head.hidden.rows) return;
  const int first_place = (warp - token * groups) * kPlaces + lane_index() / 4;
  int columns[2];
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    const int place = first_place + 8 * h;
    columns[h] = place < of.width ? of.columns[token * of.width + place] : -1;
  }
  if (__all_sync(~0U, columns[0] < 0 && columns[1] < 0)) return;

  float sums[4] = {};
  for (int start = 0; start < of.head.hidden.columns; start += kAtOnce * kStep) {
    Vector<T> loaded[kAtOnce][3] = {};
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      const int first = start + i * kStep + threadIdx.x % 4 * Vector<T>::kSize;
#pragma unroll
      for (int h = 0; h < 2; ++h) {
        if (columns[h] >= 0) loaded[i][h] = vector_at<T, kWhole>(of.head.weight, columns[h], first);
      }
      loaded[i][2] = vector_at<T, kWhole>(of.head.hidden, token, first);
    }
#pragma unroll
    for (const auto& vectors : loaded) {
      Terms terms[3][2];
#pragma unroll
      for (int v = 0; v < 3; ++v) share_out(vectors[v], terms[v]);
      multiply<T>(sums, terms[0][0], terms[1][0], terms[2][0]);
      multiply<T>(sums, terms[0][1], terms[1][1], terms[2][1]);
    }
  }
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    if (threadIdx.x % 4 > 0 || columns[h] < 0) continue;
    store_logit(of, logits, token * of.width + first_place + 8 * h, sums[2 * h]);
  }
}

// For a product in float32, which a library adds term by term. So does this, to round alike. A warp
// takes kLanes places. It reads each one's row side by side, and then gives each lane one sum.
template <class Hidden, class Weight>
__global__ void __launch_bounds__(kWarps* kLanes)
    plain_kernel(ROLLMARK_ARGUMENT SparseHead of, float* logits, int groups, int64_t first_block) {
  __shared__ float boxes[kWarps][kLanes][kLanes + 1];

  const int64_t warp = (first_block + blockIdx.x) * kWarps + warp_index();
  const int64_t token = warp / groups;
  if (token >= of.head.hidden.rows) return;
  const int place = (warp - token * groups) * kLanes + lane_index();
  const int column = place < of.width ? of.columns[token * of.width + place] : -1;
  if (__all_sync(~0U, column < 0)) return;

  auto& box = boxes[warp_index()];
  float sum = 0;
  for (int k = lane_index(); k - lane_index() < of.head.hidden.columns; k += kLanes) {
    const bool inside = k < of.head.hidden.columns;
    const float hidden = inside ? read<Hidden>(of.head.hidden, token, k) : 0;
#pragma unroll 16
    for (int i = 0; i < kLanes; ++i) {
      const int row = from_lane(column, i);
      box[i][lane_index()] = inside && row >= 0 ? read<Weight>(of.head.weight, row, k) : 0;
    }
    __syncwarp();
#pragma unroll 16
    for (int i = 0; i < kLanes; ++i) sum = fmaf(from_lane(hidden, i), box[lane_index()][i], sum);
    __syncwarp();
  }
  if (column >= 0) store_logit(of, logits, token * of.width + place, sum);
}

}  // namespace

void sparse_logits(const SparseHead& of, float* logits, void* stream) {
  const Matrix& hidden = of.head.hidden;
  const Matrix& weight = of.head.weight;
  const auto run = [&](auto kernel, int places_per_warp) {
    const auto groups = static_cast<int>(ceil_div(of.width, places_per_warp));
    launch("linear_score", kernel, ceil_div(hidden.rows * groups, kWarps), {kWarps}, stream, of,
           logits, groups);
  };
  with_element_type(hidden.dtype, [&]<class Hidden>(Hidden) {
    with_element_type(weight.dtype, [&]<class Weight>(Weight) {
      if constexpr (std::is_same_v<Hidden, Weight> && sizeof(Weight) == 2) {
        const bool whole = has_whole_vectors(hidden) && has_whole_vectors(weight);
        run(whole ? tensor_kernel<Weight, true> : tensor_kernel<Weight, false>, kPlaces);
      } else {
        run(plain_kernel<Hidden, Weight>, kLanes);
      }
    });
  });
}

}  // namespace rollmark::gpu
