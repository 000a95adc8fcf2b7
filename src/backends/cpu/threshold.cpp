#include "backends/cpu/threshold.h"

#include <bit>

namespace rollmark::cpu {
namespace {

constexpr int kMaxBinBits = 11;

/// Numbers the values of a type in their order, with +0 and -0 alike.
class Ranks {
 public:
  explicit Ranks(DType dtype)
      : zeros_(dtype == DType::kBFloat16 ? 16 : (dtype == DType::kFloat16 ? 13 : 0)) {}

  /// Of the first value that is at least `value`.
  int64_t at_least(float value) const { return -(-key(value) >> zeros_); }
  /// Of a value that the type holds.
  int64_t of(float value) const { return key(value) >> zeros_; }
  /// How many ranks such a value lies below `rank`.
  uint32_t below(int64_t rank, float value) const {
    return static_cast<uint32_t>(rank) - static_cast<uint32_t>(of(value));
  }

  float value(int64_t rank) const {
    const auto magnitude = bit_copy<float>(static_cast<uint32_t>(std::abs(rank) << zeros_));
    return rank < 0 ? -magnitude : magnitude;
  }

 private:
  static int32_t key(float value) {
    const int32_t magnitude = bit_copy<int32_t>(value) & 0x7FFFFFFF;
    const int32_t negative = bit_copy<int32_t>(value) >> 31;
    return (magnitude ^ negative) - negative;
  }

  int zeros_;  ///< Low bits that are zero in every value of the type, as a float.
};

/// Radix selection: each pass sorts the weight of a range of values into bins, and narrows the
/// range to the bin in which the weight from the top reaches `wanted`. The number of passes is
/// fixed by the width of the type, whatever the values and their ties.
template <class Weigh>
float select(const Candidates& candidates, double wanted, const Weigh& weigh) {
  const Row& logits = candidates.logits;
  const Ranks ranks(candidates.origin);
  const int bin_bits =
      std::clamp<int>(std::bit_width(static_cast<uint64_t>(logits.columns)), 6, kMaxBinBits);
  std::array<double, 1 << kMaxBinBits> bins;
  ChunkBuffer<float> values;
  ChunkBuffer<float> weights;
  ChunkBuffer<uint32_t> places;

  int64_t low = ranks.at_least(candidates.floor);
  int64_t high = ranks.of(candidates.max);
  while (low < high) {
    const int shift =
        std::max<int>(std::bit_width(static_cast<uint64_t>(high - low)), bin_bits) - bin_bits;
    const int64_t last = (high - low) >> shift;
    std::fill_n(bins.begin(), last + 1, 0);
    for (int64_t begin = 0; begin < logits.columns; begin += kChunk) {
      const int64_t count = candidates.kernels->collect(
          logits.part(begin, kChunk), ranks.value(low), ranks.value(high), values.data(), nullptr);
      weigh(Row{values.data(), DType::kFloat32, count}, weights.data());
      // Two loops, so that the compiler can vectorise the first.
      for (int64_t i = 0; i < count; ++i) places[i] = ranks.below(high, values[i]) >> shift;
      for (int64_t i = 0; i < count; ++i) bins[places[i]] += weights[i];
    }

    int64_t bin = 0;
    while (bin <= last && bins[bin] < wanted) wanted -= bins[bin++];
    if (bin > last) break;
    high -= bin << shift;
    low = std::max(low, high - (int64_t{1} << shift) + 1);
  }
  return ranks.value(low);
}

}  // namespace

float threshold_by_count(const Candidates& candidates, int64_t k) {
  return select(candidates, static_cast<double>(k), [](const Row& values, float* weights) {
    std::fill_n(weights, values.columns, 1.0F);
  });
}

float threshold_by_mass(const Candidates& candidates, double mass) {
  return select(candidates, mass, [&](const Row& values, float* weights) {
    candidates.kernels->weigh(values, candidates.scaling, candidates.capped_max, candidates.floor,
                              weights);
  });
}

}  // namespace rollmark::cpu
