// The steps from a tile's logits to its Partial. linear_logp and linear_sample both take these,
// which is why they agree to the bit.
#pragma once

#include "backends/gpu/hopper/fragment.cuh"
#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu::hopper {

template <class T, class Combine>
ROLLMARK_DEVICE T over_quad(T value, Combine combine) {
  value = combine(value, from_lane_xor(value, 1));
  return combine(value, from_lane_xor(value, 2));
}

ROLLMARK_DEVICE float quad_sum(float value) {
  return over_quad(value, [](float a, float b) { return a + b; });
}

/// The columns from `columns` on stay -inf.
ROLLMARK_DEVICE void cap(Fragment& logits, float softcap, int columns) {
  const Softmax<true> capping{1, softcap};
#pragma unroll
  for (float& logit : logits.value) logit = capping.capped(logit);
  logits.end_at(columns);
}

ROLLMARK_DEVICE float row_max(Fragment& logits, int h) {
  float maxima[2] = {-kInfinity, -kInfinity};
  logits.each(h, [&](float logit, int at) { maxima[at % 2] = fmaxf(maxima[at % 2], logit); });
  return over_quad(fmaxf(maxima[0], maxima[1]), [](float a, float b) { return fmaxf(a, b); });
}

/// The sum of a row's weights, which must come in the order of Fragment::each.
struct RowSum {
  float sums[2] = {};

  ROLLMARK_DEVICE void add(int at, float weight) { sums[at % 2] += weight; }
  ROLLMARK_DEVICE float total() const { return quad_sum(sums[0] + sums[1]); }
};

}  // namespace rollmark::gpu::hopper
