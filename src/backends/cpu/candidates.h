#pragma once

#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

/// Columns that the sampler hands to a kernel at a time, and the buffer that the answer needs.
inline constexpr int64_t kChunk = 2048;
template <class T>
using ChunkBuffer = std::array<T, kChunk + kMaxBlock>;

/// The logits of a row that no filter has dropped so far: those from `threshold` up. Every filter
/// raises that one threshold on the raw logit, so equal logits always share their fate.
struct Candidates {
  const Kernels* kernels;
  Row logits;    ///< The row, or a shortlist of it. Free of NaN.
  DType origin;  ///< The type that the values first had, which limits how close two can be.
  Scaling scaling;
  float max;  ///< The largest raw logit: finite.
  float capped_max;
  float threshold = -kLargestFloat;

  /// Those in `values`, which holds some of the same logits.
  Candidates among(const Row& values) const {
    Candidates some = *this;
    some.logits = values;
    return some;
  }

  /// The summed weight of the candidates in `part`, which is some of `logits`.
  double mass(const Row& part) const { return kernels->mass(part, scaling, capped_max, threshold); }
  void weigh(const Row& part, float* weights) const {
    kernels->weigh(part, scaling, capped_max, threshold, weights);
  }
};

}  // namespace rollmark::cpu
