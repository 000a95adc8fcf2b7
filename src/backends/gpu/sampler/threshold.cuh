// The general way to the lowest logit that top-k or top-p keeps: histograms of the whole row.
#pragma once

#include "backends/gpu/sampler/bracket.cuh"
#include "backends/gpu/sampler/scanned_row.cuh"

namespace rollmark::gpu {

/// The whole mass, in fixed point. A token's share is rounded to 2^-41.
inline constexpr float kWholeMass = 0x1p40F;

/// A logit is kept if those strictly above it amount to at most `most`.
struct Quota {
  Amount most;
  float unit;  ///< The amount for a weight of 1. If it is 0, every token amounts to 1.

  ROLLMARK_DEVICE static Quota top_k(int64_t k) { return {static_cast<Amount>(k - 1), 0}; }
  ROLLMARK_DEVICE static Quota top_p(float p, float sum) {
    return {__float2ull_ru(fmaxf(p * kWholeMass, 1)) - 1, kWholeMass / sum};
  }

  ROLLMARK_DEVICE Amount amount(float weight) const {
    return __float2ull_rn(fmaf(weight, unit, unit == 0));
  }
};

/// Calls visit(tile, index) on this warp's tiles that may reach `low`.
template <class T, bool kCapped, class Visit>
ROLLMARK_DEVICE void each_tile(const ScannedRow<T, kCapped>& in, float low, Visit visit) {
  for (int span = in.team.warp(); span < in.spans.count; span += in.team.warps()) {
    if (span_partials[span].max < low) continue;
    for (int index = in.spans.first_tile(span); index < in.spans.end_tile(span); ++index) {
      visit(in.row.tile(index), index);
    }
  }
}

/// Visits this lane's logits from `low` to `high`. Few are expected, so it marks them with no
/// branch for each logit, and then reads the marked ones again.
template <class T, bool kCapped, class Visit>
ROLLMARK_DEVICE void each_between(const ScannedRow<T, kCapped>& in, float low, float high,
                                  Visit visit) {
  each_tile(in, low, [&](const Tile<T>& tile, int index) {
    unsigned hits = 0;
#pragma unroll
    for (int i = 0; i < Tile<T>::kSize; ++i) {
      hits = pinned(hits | (tile[i] >= low && tile[i] <= high ? 1U << i : 0));
    }
    while (hits != 0) visit(in.row[Tile<T>::column(index, take_lowest(hits))]);
  });
}

/// The lowest logit from `threshold` up that is within the quota. Takes at most three passes with
/// 16-bit logits and five with float32, and usually one or two.
template <class T, bool kCapped>
ROLLMARK_DEVICE_COLD float lowest_within(const ScannedRow<T, kCapped>& in, float threshold,
                                         Quota quota) {
  const float max = in.whole.max;
  if (threshold >= max) return max;
  const Softmax<kCapped> softmax = in.softmax;
  const float origin = in.origin();
  const auto amount = [&](float logit) { return quota.amount(softmax.weight(logit, origin)); };

  // The first pass has bins of equal width in value. With equal numbers of keys, a few bins would
  // take most logits, and additions to one bin wait for each other. The last bin takes every logit
  // that is more than `reach` below the maximum.
  constexpr float kLastBin = Histogram::kBins - 1;
  const float reach = quota.unit > 0 ? fminf(32 / softmax.inverse_temperature, 1e30F) : 32;
  const float density = fminf(kLastBin / fminf(max - threshold, reach), kLargestFloat);
  const auto bin_of = [&](float logit) {
    return nearest_integer((max - logit) * density, kLastBin);
  };
  const auto add = [&](const Tile<T>& tile, int) {
#pragma unroll
    for (const Vector<T>& logits : tile.vector) {
      histogram.add(
          logits,
          [&](float logit) { return logit >= threshold ? bin_of(logit) : Histogram::waste_bin(); },
          amount);
    }
  };
  const auto start_of = [&](int bin) {
    return Keys<T>::first(Keys<T>::of(max),
                          [&](float logit) { return logit >= threshold && bin_of(logit) <= bin; });
  };
  Bracket bracket = histogram_pass(
      in.team, quota.most, [&] { each_tile(in, threshold, add); },
      [&](int bin) -> int2 {
        return {start_of(bin), start_of(bin - 1) - 1};
      });

  while (bracket.low < bracket.high) {
    bracket = narrowed<T>(in.team, bracket, [&](auto bin_by_key) {
      each_between(in, Keys<T>::value(bracket.low), Keys<T>::value(bracket.high),
                   [&](float logit) { histogram.add({bin_by_key(logit)}, {amount(logit)}); });
    });
  }
  return Keys<T>::value(bracket.low);
}

}  // namespace rollmark::gpu
