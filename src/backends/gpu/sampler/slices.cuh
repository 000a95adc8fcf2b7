// A slice is the columns of one span that one lane reads. Its largest logit is kept in 16 bits.
#pragma once

#include "backends/gpu/team.cuh"

namespace rollmark::gpu {

/// The upper half of a logit's ordinal: bfloat16's precision, rounded down.
ROLLMARK_DEVICE int coarse_ordinal(float logit) { return ordinal_of(logit) >> 16; }

/// The lowest value that reaches a coarse ordinal.
ROLLMARK_DEVICE float coarse_value(int ordinal) {
  return value_of(max(ordinal * (1 << 16), ordinal_of(-kInfinity)));
}

/// A slice that is all -inf, as under a grammar's mask, must reach no threshold.
ROLLMARK_DEVICE int slice_ordinal(float max) {
  return max == -kInfinity ? INT16_MIN : coarse_ordinal(max);
}

/// The larger of each half, in words that hold two slices' ordinals.
ROLLMARK_DEVICE uint32_t larger_ordinals(uint32_t a, uint32_t b) {
  const int low = max(static_cast<int16_t>(a), static_cast<int16_t>(b));
  return (max(static_cast<int>(a), static_cast<int>(b)) & 0xFFFF0000) | (low & 0xFFFF);
}

}  // namespace rollmark::gpu
