#pragma once

#include "backends/gpu/softmax.cuh"

namespace rollmark::gpu {

/// The gradient by one logit of a row.
template <bool kCapped>
struct Gradient {
  Softmax<kCapped> softmax;
  LogpBackwardArgs::Terms terms;

  ROLLMARK_DEVICE float operator()(float logit, bool selected) const {
    if (!kCapped) return by_capped(softmax.exponent(logit, terms.max), selected);
    const float tanh = softmax.tanh(logit);
    return by_capped(softmax.capped_exponent(softmax.softcap * tanh, terms.max), selected) *
           fmaf(-tanh, tanh, 1);
  }

  ROLLMARK_DEVICE float by_capped(float exponent, bool selected) const {
    const float factor = fmaf(softmax.bounded(exponent), terms.slope * kLn2, terms.constant);
    return fmaf(fast_exp2(exponent), factor, selected ? terms.selected : 0);
  }
};

}  // namespace rollmark::gpu
