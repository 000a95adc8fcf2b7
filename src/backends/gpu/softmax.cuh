// The one reduction tree of selected_logp and sample. A row is cut into spans by its length alone;
// a warp reduces each span to a Partial, and the partials are merged in order. So any number of
// warps and blocks can share a row, and the bits stay the same.
#pragma once

#include "backends/common/logp_args.h"
#include "backends/gpu/row.cuh"

namespace rollmark::gpu {

inline constexpr int kMaxSpans = 256;

/// A span is one tile, unless the row has more tiles than kMaxSpans.
template <class T>
struct Spans {
  int tiles;
  int tiles_each;
  int count;

  Spans() = default;
  ROLLMARK_PORTABLE explicit Spans(int columns)
      : tiles((columns + Tile<T>::kColumns - 1) / Tile<T>::kColumns),
        tiles_each((tiles + kMaxSpans - 1) / kMaxSpans),
        count(tiles_each > 1 ? (tiles + tiles_each - 1) / tiles_each : tiles) {}

  ROLLMARK_DEVICE int first_tile(int span) const { return span * tiles_each; }
  ROLLMARK_DEVICE int end_tile(int span) const { return min(tiles, (span + 1) * tiles_each); }
};

/// With e the exponent of a logit relative to `max`: the sums of 2^e and of e * 2^e.
struct Partial {
  float max;  ///< Before the soft cap.
  float sum;
  float weighted;
};

/// Turns logits into base-2 exponents.
template <bool kCapped>
struct Softmax {
  float inverse_temperature;
  float softcap;

  ROLLMARK_DEVICE float tanh(float logit) const { return tanhf(logit * (1 / softcap)); }
  ROLLMARK_DEVICE float capped(float logit) const {
    return kCapped ? softcap * tanh(logit) : logit;
  }

  /// What exponents are relative to. Finite, so that logits of -inf alone sum to 0 and not to NaN.
  ROLLMARK_DEVICE float origin(float max) const { return fmaxf(capped(max), -kLargestFloat); }

  /// Subtracting first keeps the largest logit's exponent at exactly 0, however large it is.
  ROLLMARK_DEVICE float capped_exponent(float capped, float origin) const {
    return (capped - origin) * (inverse_temperature * kLog2E);
  }
  ROLLMARK_DEVICE float exponent(float logit, float origin) const {
    return capped_exponent(capped(logit), origin);
  }

  ROLLMARK_DEVICE float weight(float logit, float origin) const {
    return fast_exp2(exponent(logit, origin));
  }

  /// Stands in for an exponent in a product with its weight, where -inf * 0 would be NaN.
  ROLLMARK_DEVICE static float bounded(float exponent) { return fmaxf(exponent, -200.0F); }

  /// The same sums, relative to a larger maximum.
  ROLLMARK_DEVICE Partial raised(const Partial& part, float max) const {
    const float shift = exponent(part.max, origin(max));
    const float factor = fast_exp2(shift);
    return {max, part.sum * factor, fmaf(bounded(shift), part.sum, part.weighted) * factor};
  }

  ROLLMARK_DEVICE RowSummary summary(const Partial& row, float selected) const {
    return {capped(row.max), row.sum, row.weighted * kLn2, capped(selected)};
  }
};

enum class Sums { kPlain, kWithEntropy, kFromThreshold };

struct SpanResult {
  Partial partial;
  float lane_max;  ///< Of the columns that this lane read.
};

/// Exponents under a soft cap, relative to one maximum, with no tanh for each logit. With b the
/// maximum over the cap, a the logit over the cap, B = e^(2b) and w = e^(2(a - b)):
///   tanh(a) - tanh(b) = (w - 1) / ((B * w + 1) * (B + 1) / (2 * B)).
struct CappedExponents {
  float max;
  float slope;  ///< From a difference of logits to the base-2 exponent of w.
  float per_w;  ///< The denominator is per_w * w + constant, the temperature included.
  float constant;

  /// The last bit of w is worth up to 2^-24 * cap / temperature, so a steeper softmax needs the
  /// tanh itself. The other bounds keep a product of two denominators a normal number.
  ROLLMARK_DEVICE static bool suffice(const Softmax<true>& softmax, float max) {
    const float steepness = softmax.softcap * softmax.inverse_temperature;
    return steepness <= 128 && steepness >= 0x1p-10F && fabsf(max) <= 8 * softmax.softcap;
  }

  ROLLMARK_DEVICE CappedExponents(const Softmax<true>& softmax, float max)
      : max(max), slope(2 * kLog2E / softmax.softcap) {
    const float b = fast_exp2(max * slope);
    per_w = (b + 1) * fast_reciprocal(2 * kLog2E * softmax.softcap * softmax.inverse_temperature);
    constant = per_w * fast_reciprocal(b);
  }

  struct Pair {
    float2 exponent;
    float2 derivative;  ///< Of the cap: 1 - tanh(a)^2.
  };

  /// Two share one reciprocal, since the special-function unit sets the pace.
  ROLLMARK_DEVICE Pair operator()(float first, float second) const {
    const float2 w{fast_exp2((first - max) * slope), fast_exp2((second - max) * slope)};
    const float2 below{fmaf(w.x, per_w, constant), fmaf(w.y, per_w, constant)};
    const float shared = fast_reciprocal(below.x * below.y);
    const float2 inverse{shared * below.y, shared * below.x};
    const float factor = 4 * per_w * constant;
    return {{fmaf(w.x, inverse.x, -inverse.x), fmaf(w.y, inverse.y, -inverse.y)},
            {w.x * inverse.x * (inverse.x * factor), w.y * inverse.y * (inverse.y * factor)}};
  }
};

/// `exponents` takes two logits, and `dropped` a logit and its place in the lane's tile.
template <Sums kSums, class T, class Exponents, class Dropped>
ROLLMARK_DEVICE Partial sum_tile(const Tile<T>& tile, float max, Exponents exponents,
                                 Dropped dropped) {
  float sum[2] = {};
  float weighted[2] = {};
#pragma unroll
  for (int first = 0; first < Tile<T>::kSize; first += 2) {
    const float2 pair = exponents(tile[first], tile[first + 1]);
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      const float exponent = i == 0 ? pair.x : pair.y;
      const float weight = dropped(tile[first + i], first + i) ? 0 : fast_exp2(exponent);
      sum[i] += weight;
      if (kSums == Sums::kWithEntropy) {
        weighted[i] = fmaf(Softmax<false>::bounded(exponent), weight, weighted[i]);
      }
    }
  }
  const float entropy = kSums == Sums::kWithEntropy ? warp_sum(weighted[0] + weighted[1]) : 0;
  return {max, warp_sum(sum[0] + sum[1]), entropy};
}

template <Sums kSums, class T, bool kCapped>
ROLLMARK_DEVICE SpanResult reduce_tile(const Tile<T>& tile, int index, int columns,
                                       const Softmax<kCapped>& softmax, float threshold = 0) {
  const float lane_max = tile.max();
  const float max = warp_max(lane_max);
  const auto filtered = [&](float logit, int) {
    return kSums == Sums::kFromThreshold && logit < threshold;
  };
  if constexpr (kCapped) {
    if (CappedExponents::suffice(softmax, max) && index < columns / Tile<T>::kColumns) {
      const CappedExponents capped(softmax, max);
      const auto exponents = [&](float first, float second) {
        return capped(first, second).exponent;
      };
      return {sum_tile<kSums>(tile, max, exponents, filtered), lane_max};
    }
  }
  const float origin = softmax.origin(max);
  const auto exponents = [&](float first, float second) {
    return float2{softmax.exponent(first, origin), softmax.exponent(second, origin)};
  };
  // A soft cap would turn the -inf of a column past the end into a number.
  const auto dropped = [&](float logit, int i) {
    return kCapped && kSums != Sums::kFromThreshold ? Tile<T>::column(index, i) >= columns
                                                    : filtered(logit, i);
  };
  return {sum_tile<kSums>(tile, max, exponents, dropped), lane_max};
}

/// Called by a whole warp. With Sums::kFromThreshold, logits under the finite `threshold` do not
/// count.
template <Sums kSums, class T, bool kCapped>
ROLLMARK_DEVICE SpanResult reduce_span(const Row<T>& row, const Spans<T>& spans, int span,
                                       const Softmax<kCapped>& softmax, float threshold = 0) {
  if (spans.tiles_each == 1)
    return reduce_tile<kSums>(row.tile(span), span, row.columns, softmax, threshold);
  SpanResult result{{-kInfinity, 0, 0}, -kInfinity};
  for (int index = spans.first_tile(span); index < spans.end_tile(span); ++index) {
    const SpanResult next =
        reduce_tile<kSums>(row.tile(index), index, row.columns, softmax, threshold);
    const float max = fmaxf(result.partial.max, next.partial.max);
    const Partial a = softmax.raised(result.partial, max);
    const Partial b = softmax.raised(next.partial, max);
    result = {{max, a.sum + b.sum, a.weighted + b.weighted}, fmaxf(result.lane_max, next.lane_max)};
  }
  return result;
}

/// What merge gives for a few partials, one in each of the first lanes and {-inf, 0, 0} in the
/// rest.
template <int kCount, bool kCapped>
ROLLMARK_DEVICE Partial merge_lanes(const Partial& own, const Softmax<kCapped>& softmax) {
  const Partial part = softmax.raised(own, warp_max(own.max));
  return {part.max, warp_sum<kCount>(part.sum), warp_sum<kCount>(part.weighted)};
}

/// Called by a whole warp. A NaN or +inf anywhere in the row makes the sum NaN.
template <bool kCapped>
ROLLMARK_DEVICE Partial merge(const Partial* partials, int count, const Softmax<kCapped>& softmax) {
  constexpr int kAtOnce = 4;
  const auto each = [&](auto visit) {
#pragma unroll 1
    for (int first = lane_index(); first < count; first += kAtOnce * kLanes) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
        const int at = first + i * kLanes;
        visit(at < count ? partials[at] : Partial{-kInfinity, 0, 0});
      }
    }
  };
  float max = -kInfinity;
  each([&](const Partial& part) { max = fmaxf(max, part.max); });
  Partial total{warp_max(max), 0, 0};
  each([&](const Partial& own) {
    const Partial part = softmax.raised(own, total.max);
    total.sum += part.sum;
    total.weighted += part.weighted;
  });
  return {total.max, warp_sum(total.sum), warp_sum(total.weighted)};
}

}  // namespace rollmark::gpu
