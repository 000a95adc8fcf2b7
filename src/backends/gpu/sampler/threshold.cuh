// Finds the lowest logit that top-k or top-p keeps, in any row, by narrowing a range of values with
// histograms. Counts and masses are integers, so no order of addition can change the outcome.
#pragma once

#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

using Amount = unsigned long long;

/// The whole mass, in fixed point. A token's share is rounded to 2^-41.
inline constexpr float kWholeMass = 0x1p40F;

/// What the logits strictly above a kept one must stay under.
struct Quota {
  Amount limit;
  float unit;  ///< The amount of the largest logit, by mass. 0 counts tokens instead.
};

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
  template <class Test>
  ROLLMARK_DEVICE static int first(int high, Test test) {
    int found = high + 1;
    for (unsigned step = 1U << (8 * sizeof(T) - 1); step > 0; step /= 2) {
      if (step > distance(-kLargest, found)) continue;
      const auto lower = static_cast<int>(found - step);
      if (test(value(lower))) found = lower;
    }
    return found;
  }
};

/// Bin 0 holds the largest logits.
struct Histogram {
  static constexpr int kGroups = 32;
  static constexpr int kBins = kGroups * kGroups;

  // Shared memory adds 32 bits at a time, and few additions need the upper word.
  unsigned lower[kBins];
  unsigned upper[kBins];
  Amount groups[kGroups];

  ROLLMARK_DEVICE void clear() {
    for (int i = threadIdx.x; i < kBins; i += kSamplerThreads) lower[i] = upper[i] = 0;
    __syncthreads();
  }

  ROLLMARK_DEVICE void add(int bin, Amount amount) {
    const auto part = static_cast<unsigned>(amount);
    const auto carry = static_cast<unsigned>((amount + atomicAdd(&lower[bin], part)) >> 32);
    if (carry != 0) atomicAdd(&upper[bin], carry);
  }

  ROLLMARK_DEVICE Amount operator[](int bin) const { return Amount{upper[bin]} << 32 | lower[bin]; }

  ROLLMARK_DEVICE void sum_groups() {
    __syncthreads();
    for (int group = warp_index(); group < kGroups; group += kSamplerWarps) {
      const Amount sum =
          warp_sum(lane_index() < kGroups ? (*this)[group * kGroups + lane_index()] : 0);
      if (lane_index() == 0) groups[group] = sum;
    }
  }

  /// The last bin in use with at most `target` above it, over the team's histograms. One warp.
  ROLLMARK_DEVICE LaneChoice<Amount> pick(const Team& team, Amount target) {
    const auto over_team = [&](auto read) {
      Amount sum = 0;
#pragma unroll
      for (int block = 0; block < kMaxTeam; ++block) {
        if (block < team.size && lane_index() < kGroups) sum += read(team.in_block(block, *this));
      }
      return sum;
    };
    const LaneChoice<Amount> group =
        pick_lane(over_team([](const Histogram& of) { return of.groups[lane_index()]; }), target);
    const int first = group.lane * kGroups;
    const LaneChoice<Amount> bin = pick_lane(
        over_team([&](const Histogram& of) { return of[first + lane_index()]; }), group.rest);
    return {first + bin.lane, bin.rest};
  }
};

static __shared__ Histogram histogram;

/// The answer lies among the keys from `low` to `high`, with at most `target` above it there.
struct Bracket {
  int low;
  int high;
  Amount target;
};

/// One pass over the logits from `low` to `high`. Warp 0 turns the chosen bin into the result.
template <class T, bool kCapped, class Add, class Narrow>
ROLLMARK_DEVICE Bracket histogram_pass(const ScannedRow<T, kCapped>& in, float low, float high,
                                       Amount target, Add add, Narrow narrow) {
  __shared__ Bracket bracket;
  histogram.clear();
  for (int span = in.team.warp(); span < in.spans.count; span += in.team.warps()) {
    if (span_partials[span].max < low) continue;
    for (int index = in.spans.first_tile(span); index < in.spans.end_tile(span); ++index) {
      const Tile<T> tile = in.row.tile(index);
#pragma unroll
      for (int i = 0; i < Tile<T>::kVectors * Vector<T>::kSize; ++i) {
        const float logit = tile.vector[i / Vector<T>::kSize][i % Vector<T>::kSize];
        if (logit >= low && logit <= high) add(logit);
      }
    }
  }
  histogram.sum_groups();
  in.team.sync();
  if (warp_index() == 0) {
    const Bracket narrowed = narrow(histogram.pick(in.team, target));
    if (lane_index() == 0) bracket = narrowed;
  }
  in.team.sync();  // Also: no block reads this one's histogram any more.
  return bracket;
}

/// The lowest logit from `floor` up that is within the quota. Takes at most three passes with
/// 16-bit logits and five with float32, and usually one or two.
template <class T, bool kCapped>
__device__ __noinline__ float lowest_within(const ScannedRow<T, kCapped> in, float floor, float max,
                                            Quota quota) {
  if (floor >= max) return max;
  const float origin = in.softmax.origin(max);
  const auto amount = [&](float logit) -> Amount {
    return quota.unit > 0 ? __float2ull_rn(in.softmax.weight(logit, origin) * quota.unit) : 1;
  };

  // The first bins are even in value. Even in key, a few would take most logits, and additions to
  // one bin wait for each other. The last bin takes whatever is out of reach.
  constexpr float kLastBin = Histogram::kBins - 1;
  const float reach = quota.unit > 0 ? fminf(32 / in.softmax.inverse_temperature, 1e30F) : 32;
  const float density = fminf(kLastBin / fminf(max - floor, reach), kLargestFloat);
  const auto bin_of = [&](float logit) -> int {
    // Adding 2^23 leaves the nearest integer in the low bits, faster than a conversion.
    return __float_as_int(fminf((max - logit) * density, kLastBin) + 0x1p23F) & 0xFFFF;
  };
  Bracket bracket = histogram_pass(
      in, floor, max, quota.limit > 0 ? quota.limit - 1 : 0,
      [&](float logit) { histogram.add(bin_of(logit), amount(logit)); },
      [&](LaneChoice<Amount> bin) -> Bracket {
        // Lane 0 finds where the bin starts, and lane 1 where the bin above does.
        const int edge = Keys<T>::first(Keys<T>::of(max), [&](float logit) {
          return logit >= floor && bin_of(logit) <= bin.lane - lane_index();
        });
        return {from_lane(edge, 0), from_lane(edge, 1) - 1, bin.rest};
      });

  while (bracket.low < bracket.high) {
    const auto [low, high, target] = bracket;
    const unsigned width = Keys<T>::distance(low, high);
    const int shift = 32 - __clz(width / Histogram::kBins);
    bracket = histogram_pass(
        in, Keys<T>::value(low), Keys<T>::value(high), target,
        [&, high = high](float logit) {
          histogram.add(Keys<T>::distance(Keys<T>::of(logit), high) >> shift, amount(logit));
        },
        [&, high = high](LaneChoice<Amount> bin) -> Bracket {
          const unsigned near = static_cast<unsigned>(bin.lane) << shift;
          const unsigned far = min(near + ((1U << shift) - 1), width);
          return {static_cast<int>(high - far), static_cast<int>(high - near), bin.rest};
        });
  }
  return Keys<T>::value(bracket.low);
}

}  // namespace rollmark::gpu
