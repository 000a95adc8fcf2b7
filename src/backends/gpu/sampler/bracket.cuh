// Narrows a range of values down to one, with histograms. Counts and masses are integers, so no
// order of addition can change the outcome.
#pragma once

#include "backends/gpu/row.cuh"
#include "backends/gpu/sampler/histogram.cuh"

namespace rollmark::gpu {

/// Numbers the finite values of a type in order and without gaps.
template <class T>
struct Keys {
  static constexpr int kLargest = (Vector<T>::kMinusInfinity ^ 1U << (8 * sizeof(T) - 1)) - 1;

  ROLLMARK_DEVICE static int of(float value) {
    const auto magnitude = static_cast<int>(Vector<T>::narrow(fabsf(value)));
    return value < 0 ? -magnitude : magnitude;
  }
  ROLLMARK_DEVICE static float value(int key) {
    const float magnitude = Vector<T>::widen(abs(key));
    return key < 0 ? -magnitude : magnitude;
  }
  ROLLMARK_DEVICE static unsigned distance(int low, int high) {
    return static_cast<unsigned>(high) - static_cast<unsigned>(low);
  }

  /// The first key whose value passes a test that all larger values pass too; else `high` + 1.
  /// Called by a whole warp, which tries 32 keys at a time.
  template <class Test>
  ROLLMARK_DEVICE static int first(int high, Test test) {
    int found = high + 1;
#pragma unroll 1
    for (int shift = 8 * sizeof(T) / 5 * 5; shift >= 0; shift -= 5) {
      const int64_t lower = found - (int64_t{lane_index() % 32} << shift);
      const bool passes =
          lower >= -kLargest && lower < found && test(value(static_cast<int>(lower)));
      found -= static_cast<unsigned>(warp_max(passes ? lane_index() % 32 : 0)) << shift;
    }
    return found;
  }
};

/// The threshold is the lowest key from `low` to `high` such that the logits above it, up to
/// `high`, amount to at most `target`.
struct Bracket {
  int low;
  int high;
  Amount target;
  bool all_fit;  ///< Every logit counted was within the target, so lower ones might be too.
};

/// `fill` adds this block's logits to its histogram. One warp then picks a bin from the team's
/// histograms, and narrow(bin) gives that bin's lowest and highest key.
template <class Fill, class Narrow>
ROLLMARK_DEVICE Bracket histogram_pass(const Team& team, Amount target, Fill fill, Narrow narrow) {
  __shared__ Bracket bracket;
  histogram.clear();
  fill();
  histogram.sum_groups();
  team.sync_own_writes();
  if (warp_index() == 0) {
    const BinChoice choice = histogram.pick(team, target);
    const int2 keys = narrow(choice.bin);
    if (lane_index() == 0) bracket = {keys.x, keys.y, choice.rest, choice.all_fit};
  }
  team.sync_own_writes();  // Publishes `bracket`, and frees the histograms for the next pass.
  return bracket;
}

/// One pass with the same number of keys in every bin. fill(bin_of) adds this thread's logits, and
/// those outside the bracket go to a bin that nothing reads.
template <class T, class Fill>
ROLLMARK_DEVICE Bracket narrowed(const Team& team, const Bracket from, Fill fill) {
  const unsigned width = Keys<T>::distance(from.low, from.high);
  const int shift = 32 - __clz(width / Histogram::kBins);
  const auto bin_of = [&](float logit) -> int {
    const unsigned distance = Keys<T>::distance(Keys<T>::of(logit), from.high);
    return distance <= width ? distance >> shift : Histogram::waste_bin();
  };
  return histogram_pass(
      team, from.target, [&] { fill(bin_of); },
      [&](unsigned bin) -> int2 {
        const unsigned far = min((bin << shift) + ((1U << shift) - 1), width);
        return {static_cast<int>(from.high - far), static_cast<int>(from.high - (bin << shift))};
      });
}

}  // namespace rollmark::gpu
