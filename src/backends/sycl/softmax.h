// The one pass over a row that selected_logp and sample share, and so they share its bits.
#pragma once

#include "backends/common/logp_args.h"
#include "backends/sycl/row.h"

namespace rollmark::xpu {

struct Softmax {
  float inverse_temperature;
  float softcap;

  float capped(float logit) const { return soft_capped(logit, softcap); }
  /// Finite, so that a row of -inf has weights of 0 and not NaN.
  float origin(float max) const { return sycl::fmax(capped(max), -kLargestFloat); }

  /// The logarithm of a logit's weight. Never -inf, whose product with the weight would be NaN.
  float log_weight(float logit, float origin) const {
    const float exact = (capped(logit) - origin) * inverse_temperature;
    return exact < -200 ? -200 : exact;
  }
  float weight(float logit, float origin) const { return sycl::exp(log_weight(logit, origin)); }
};

/// The sums of RowSummary, over some columns.
struct Sums {
  float max = -kInfinity;  ///< Before the soft cap.
  float sum = 0;
  float weighted = 0;

  /// Makes the sums relative to a larger maximum.
  void raise_to(float larger, const Softmax& softmax) {
    const float shift = softmax.log_weight(max, softmax.origin(larger));
    const float factor = sycl::exp(shift);
    *this = {larger, sum * factor, sycl::fma(shift, sum, weighted) * factor};
  }

  RowSummary summary(float selected, const Softmax& softmax) const {
    return {softmax.capped(max), sum, weighted, softmax.capped(selected)};
  }
};

/// Over this thread's columns.
template <class T>
Sums scan(const Block& block, const Row<T>& row, const Softmax& softmax) {
  Sums own;
  row.for_each_vector(block, [&](int first, const typename Row<T>::Vector& logits) {
    float max = own.max;
#pragma unroll
    for (const float logit : logits) max = sycl::fmax(max, logit);
    if (max > own.max) own.raise_to(max, softmax);
    const float origin = softmax.origin(max);
    Sums vector;
#pragma unroll
    for (int i = 0; i < Row<T>::kSize; ++i) {
      const float log_weight = softmax.log_weight(logits[i], origin);
      // A soft cap would turn the -inf of a column past the end into a number.
      const float weight = first + i < row.columns ? sycl::exp(log_weight) : 0;
      vector.sum += weight;
      vector.weighted = sycl::fma(log_weight, weight, vector.weighted);
    }
    own.sum += vector.sum;
    own.weighted += vector.weighted;
  });
  return own;
}

/// Over the row, from each thread's scan.
inline Sums merge(const Block& block, Sums own, const Softmax& softmax) {
  own.raise_to(block.reduce(own.max, [](float a, float b) { return sycl::fmax(a, b); }), softmax);
  return {own.max, block.sum(own.sum), block.sum(own.weighted)};
}

}  // namespace rollmark::xpu
