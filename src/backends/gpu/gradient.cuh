#pragma once

#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {

/// The gradient by one logit of a row.
template <bool kCapped>
struct Gradient {
  Softmax<kCapped> softmax;
  LogpBackwardArgs::Terms terms;

  ROLLMARK_DEVICE float operator()(float logit, bool selected) const {
    const float exponent = softmax.exponent(logit, terms.max);
    const float factor = fmaf(softmax.bounded(exponent), terms.slope * kLn2, terms.constant);
    const float by_capped = fmaf(fast_exp2(exponent), factor, selected ? terms.selected : 0);
    if (!kCapped) return by_capped;
    const float tanh = tanhf(logit * (1 / softmax.softcap));
    return by_capped * fmaf(-tanh, tanh, 1);
  }
};

}  // namespace rollmark::gpu
