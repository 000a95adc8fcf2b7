#include "backends/cpu/threshold.h"

#include <bit>
#include <optional>

namespace rollmark::cpu {
namespace {

constexpr int kMaxBinBits = 11;

int bit_width(int64_t value) {
  return static_cast<int>(std::bit_width(static_cast<uint64_t>(value)));
}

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

enum class Measure : uint8_t { kCount, kMass };

/// The measure of the candidates from rank `high` down to `low`, in bins of 2^shift ranks.
class Histogram {
 public:
  Histogram(const Candidates& candidates, Measure measure, int64_t low, int64_t high, int shift)
      : size_(((high - low) >> shift) + 1) {
    const Ranks ranks(candidates.origin);
    ChunkBuffer<float> values;
    ChunkBuffer<float> weights;
    ChunkBuffer<uint32_t> places;
    // A bin that holds one value needs only a count, and one weight at the end.
    const bool weighs_each = measure == Measure::kMass && shift > 0;
    std::fill_n(bins_.begin(), size_, 0);
    for (int64_t begin = 0; begin < candidates.logits.columns; begin += kChunk) {
      const int64_t count =
          candidates.kernels->collect(candidates.logits.part(begin, kChunk), ranks.value(low),
                                      ranks.value(high), values.data(), nullptr);
      if (weighs_each) candidates.weigh(Row::of(values.data(), count), weights.data());
      // Two loops, so that the compiler can vectorise the first.
      for (int64_t i = 0; i < count; ++i) places[i] = ranks.below(high, values[i]) >> shift;
      for (int64_t i = 0; i < count; ++i) bins_[places[i]] += weighs_each ? weights[i] : 1;
    }
    if (measure == Measure::kCount || weighs_each) return;
    for (int64_t bin = 0; bin < size_; ++bin) values[bin] = ranks.value(high - bin);
    candidates.weigh(Row::of(values.data(), size_), weights.data());
    for (int64_t bin = 0; bin < size_; ++bin) bins_[bin] *= weights[bin];
  }

  /// The first bin at which the running sum reaches `wanted`. Takes the earlier ones off that.
  std::optional<int64_t> reach(double& wanted) const {
    for (int64_t bin = 0; bin < size_; ++bin) {
      if (bins_[bin] >= wanted) return bin;
      wanted -= bins_[bin];
    }
    return std::nullopt;
  }

 private:
  static_assert(1 << kMaxBinBits <= kChunk);

  std::array<double, 1 << kMaxBinBits> bins_;
  int64_t size_;
};

/// The highest value from `lowest` to `highest` at which the measure from `highest` down reaches
/// `wanted`, if it does. Each pass sorts a range of values into bins, and narrows the range to the
/// bin where that happens. The type's width bounds the passes, whatever the values and their ties.
std::optional<float> radix_select(const Candidates& candidates, Measure measure, double wanted,
                                  float lowest, float highest) {
  const Ranks ranks(candidates.origin);
  const int bin_bits = std::clamp(bit_width(candidates.logits.columns), 6, kMaxBinBits);
  int64_t low = ranks.at_least(lowest);
  int64_t high = ranks.of(highest);
  if (low > high) return std::nullopt;
  for (bool first = true; first || low < high; first = false) {
    const int shift = std::max(bit_width(high - low) - bin_bits, 0);
    const auto bin = Histogram(candidates, measure, low, high, shift).reach(wanted);
    // A later pass falls short only by rounding, and then keeps its whole range.
    if (!bin) return first ? std::nullopt : std::optional(ranks.value(low));
    high -= *bin << shift;
    low = std::max(low, high - (int64_t{1} << shift) + 1);
  }
  return ranks.value(low);
}

float select(const Candidates& candidates, Measure measure, double wanted) {
  return radix_select(candidates, measure, wanted, candidates.threshold, candidates.max)
      .value_or(candidates.threshold);
}

/// Evenly spaced candidates of a long row. They tell roughly where a threshold lies, so that few
/// values need sorting into bins. A wrong guess is noticed, and costs only time.
class Subsample {
 public:
  static bool pays(const Candidates& row) { return row.logits.columns >= 2 * kChunk; }

  explicit Subsample(const Candidates& row)
      : spacing(std::max<int64_t>(ceil_div(row.logits.columns, kChunk), 8) | 1), candidates(row) {
    const Row& all = row.logits;
    const Row spaced{all.data, all.dtype, ceil_div(all.columns, spacing), all.stride * spacing};
    candidates.logits = Row::of(values_.data(), row.kernels->collect(spaced, row.threshold, row.max,
                                                                     values_.data(), nullptr));
  }

  int64_t spacing;  ///< Odd, so as not to fall in step with a pattern of even period.
  Candidates candidates;

 private:
  ChunkBuffer<float> values_;
};

std::optional<float> select_count_near_guess(const Candidates& candidates, double k) {
  const Subsample subsample(candidates);
  const double expected = k / static_cast<double>(subsample.spacing);
  const float lowest =
      select(subsample.candidates, Measure::kCount, expected + 4 * std::sqrt(expected) + 4);
  return radix_select(candidates, Measure::kCount, k, lowest, candidates.max);
}

/// The guess goes by the mass that is dropped: many light logits hold it, so a sample tells it
/// well.
std::optional<float> select_mass_near_guess(const Candidates& candidates, double kept,
                                            double dropped) {
  const Subsample subsample(candidates);
  if (subsample.candidates.logits.columns < kChunk / 4)
    return std::nullopt;  // Too few to gain from it.
  const double sampled = subsample.candidates.mass(subsample.candidates.logits);
  const double expected = dropped / static_cast<double>(subsample.spacing);
  const float lowest = select(subsample.candidates, Measure::kMass, sampled - 0.85 * expected);
  const float highest = select(subsample.candidates, Measure::kMass, sampled - 1.15 * expected);

  Candidates above = candidates;
  above.threshold = std::nextafter(highest, kInfinity);
  const double wanted = kept - above.mass(above.logits);
  if (wanted <= 0) return std::nullopt;
  return radix_select(candidates, Measure::kMass, wanted, lowest, highest);
}

}  // namespace

float threshold_by_count(const Candidates& candidates, int64_t k) {
  const auto wanted = static_cast<double>(k);
  const auto near =
      Subsample::pays(candidates) ? select_count_near_guess(candidates, wanted) : std::nullopt;
  return near ? *near : select(candidates, Measure::kCount, wanted);
}

float threshold_by_mass(const Candidates& candidates, double kept, double dropped) {
  const auto near = Subsample::pays(candidates) ? select_mass_near_guess(candidates, kept, dropped)
                                                : std::nullopt;
  return near ? *near : select(candidates, Measure::kMass, kept);
}

}  // namespace rollmark::cpu
