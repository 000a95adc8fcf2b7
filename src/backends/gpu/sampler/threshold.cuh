// Finds the lowest logit that top-k or top-p keeps, in any row, by narrowing a range of values with
// histograms. Counts and masses are integers, so no order of addition can change the outcome.
#pragma once

#include "backends/gpu/sampler/histogram.cuh"
#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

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

/// The answer lies among the keys from `low` to `high`, with at most `target` above it there.
struct Bracket {
  int low;
  int high;
  Amount target;
};

/// Calls add(tile, index) on the tiles that reach `low`. Warp 0 turns the chosen bin into the
/// result.
template <class T, bool kCapped, class Add, class Narrow>
ROLLMARK_DEVICE Bracket histogram_pass(const ScannedRow<T, kCapped>& in, float low, Amount target,
                                       Add add, Narrow narrow) {
  __shared__ Bracket bracket;
  histogram.clear();
  for (int span = in.team.warp(); span < in.spans.count; span += in.team.warps()) {
    if (span_partials[span].max < low) continue;
    for (int index = in.spans.first_tile(span); index < in.spans.end_tile(span); ++index) {
      add(in.row.tile(index), index);
    }
  }
  histogram.sum_groups();
  in.team.sync_own_writes();
  if (warp_index() == 0) {
    const Bracket narrowed = narrow(histogram.pick(in.team, target));
    if (lane_index() == 0) bracket = narrowed;
  }
  in.team.sync_own_writes();  // Also: no block reads this one's histogram any more.
  return bracket;
}

/// Visits this lane's logits from `low` to `high`. Made for rare hits: it does not branch for each
/// logit, and keeps one hit at hand; further ones are read again.
template <class T, class Visit>
ROLLMARK_DEVICE void each_between(const Row<T>& row, const Tile<T>& tile, int index, float low,
                                  float high, Visit visit) {
  constexpr int kSize = Vector<T>::kSize;
  unsigned hits = 0;
  float hit = 0;
#pragma unroll
  for (int i = Tile<T>::kVectors * kSize - 1; i >= 0; --i) {
    const float logit = tile.vector[i / kSize][i % kSize];
    const bool between = logit >= low && logit <= high;
    hits = pinned(hits | (between ? 1U << i : 0));
    hit = pinned(between ? logit : hit);
  }
  while (hits != 0) {
    visit(hit);
    hits &= hits - 1;
    const int i = __ffs(hits) - 1;
    if (i >= 0) hit = row[Tile<T>::column(index, lane_index(), i / kSize) + i % kSize];
  }
}

/// The lowest logit from `floor` up that is within the quota. Takes at most three passes with
/// 16-bit logits and five with float32, and usually one or two.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD float lowest_within(const ScannedRow<T, kCapped>& in, float floor, float max,
                                         Quota quota) {
  if (floor >= max) return max;
  const Softmax<kCapped> softmax = in.softmax;
  const float origin = softmax.origin(max);
  const auto amount = [&](float logit) -> Amount {
    return __float2ull_rn(fmaf(softmax.weight(logit, origin), quota.unit, quota.unit == 0));
  };

  // The first bins are even in value. Even in key, a few would take most logits, and additions to
  // one bin wait for each other. The last bin takes whatever is out of reach.
  constexpr float kLastBin = Histogram::kBins - 1;
  const float reach = quota.unit > 0 ? fminf(32 / softmax.inverse_temperature, 1e30F) : 32;
  const float density = fminf(kLastBin / fminf(max - floor, reach), kLargestFloat);
  const auto bin_of = [&](float logit) -> int {
    // Adding 2^23 leaves the nearest integer in the low bits, faster than a conversion.
    return __float_as_int(fminf(fmaf(logit - max, -density, 0x1p23F), 0x1p23F + kLastBin)) -
           __float_as_int(0x1p23F);
  };
  Bracket bracket = histogram_pass(
      in, floor, quota.limit > 0 ? quota.limit - 1 : 0,
      [&](const Tile<T>& tile, int) {
#pragma unroll
        for (const Vector<T>& logits : tile.vector) {
          int bins[Vector<T>::kSize];
          Amount amounts[Vector<T>::kSize];
#pragma unroll
          for (int i = 0; i < Vector<T>::kSize; ++i) {
            bins[i] = logits[i] >= floor ? bin_of(logits[i]) : Histogram::waste_bin();
            amounts[i] = amount(logits[i]);
          }
          histogram.add(bins, amounts);
        }
      },
      [&](LaneChoice<Amount> bin) -> Bracket {
        const auto start_of = [&](int wanted) {
          return Keys<T>::first(Keys<T>::of(max), [&](float logit) {
            return logit >= floor && bin_of(logit) <= wanted;
          });
        };
        return {start_of(bin.lane), start_of(bin.lane - 1) - 1, bin.rest};
      });

  while (bracket.low < bracket.high) {
    const auto [low, high, target] = bracket;
    const unsigned width = Keys<T>::distance(low, high);
    const int shift = 32 - __clz(width / Histogram::kBins);
    bracket = histogram_pass(
        in, Keys<T>::value(low), target,
        [&, low = low, high = high](const Tile<T>& tile, int index) {
          each_between(in.row, tile, index, Keys<T>::value(low), Keys<T>::value(high),
                       [&](float logit) {
                         const int bin = Keys<T>::distance(Keys<T>::of(logit), high) >> shift;
                         histogram.add({bin}, {amount(logit)});
                       });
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
