// Finds the lowest logit that top-k or top-p keeps, by narrowing a range of values with histograms
// in local memory. Amounts are integers, so no order of addition can change the outcome.
#pragma once

#include "backends/sycl/row.h"

namespace rollmark::xpu {

/// Integers that order as the values of T do, with -0 equal to +0.
template <class T>
struct Keys {
  static constexpr int kStep = 1 << T::kSpareBits;

  /// Rounds up what lies between two keys.
  static int of(float value) {
    const auto bits = bit_copy<int>(value);
    return ((bits < 0 ? -(bits & INT32_MAX) : bits) + (kStep - 1)) >> T::kSpareBits;
  }
  static float value(int key) {
    const auto magnitude = bit_copy<float>(sycl::abs(key) * kStep);
    return key < 0 ? -magnitude : magnitude;
  }
};

/// The lowest logit from `threshold` up such that amount(logit), summed over the logits strictly
/// above it, is at most `target`. Takes at most two passes with bfloat16, and four with float32.
template <class T, class Amount>
float lowest_within(const Block& block, const Row<T>& row, float threshold, float max,
                    uint64_t target, Amount amount) {
  using Bin =
      sycl::atomic_ref<uint64_t, sycl::memory_order::relaxed, sycl::memory_scope::work_group,
                       sycl::access::address_space::local_space>;
  if (threshold >= max) return max;
  // The answer is among the keys from `high` down to `high - width`. Bin 0 has the largest.
  auto high = static_cast<uint32_t>(Keys<T>::of(max));
  uint32_t width = high - static_cast<uint32_t>(Keys<T>::of(threshold));
  while (width > 0) {
    const uint32_t shift = 32 - sycl::clz(width / kThreads);
    block.local.bins[block.thread()] = 0;
    block.sync();
    row.for_each_vector(block, [&](int, const typename Row<T>::Vector& logits) {
#pragma unroll
      for (const float logit : logits) {
        const uint32_t depth = high - static_cast<uint32_t>(Keys<T>::of(logit));
        if (depth <= width) Bin(block.local.bins[depth >> shift]) += amount(logit);
      }
    });
    block.sync();
    const auto [bin, rest] = block.pick(block.local.bins[block.thread()], target);
    const uint32_t skipped = static_cast<uint32_t>(bin) << shift;
    high -= skipped;
    width = sycl::min(width - skipped, (1U << shift) - 1);
    target = rest;
  }
  return Keys<T>::value(static_cast<int>(high));
}

}  // namespace rollmark::xpu
