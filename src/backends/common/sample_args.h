#pragma once

#include "backends/common/logp_args.h"
#include "backends/common/philox.h"
#include "rollmark/sample.h"

namespace rollmark {

/// One row's settings.
struct SampleRow {
  bool valid;
  bool greedy;
  float inverse_temperature;  ///< That of temperature 1 for a greedy row.
  int64_t top_k;              ///< 0 if it cannot drop anything.
  float top_p;
  float min_p;
};

/// A logit and its place in the row.
struct Candidate {
  float logit;
  int column;

  /// The order of the support and of the top n.
  ROLLMARK_PORTABLE bool outranks(const Candidate& other) const {
    return logit > other.logit || (logit == other.logit && column < other.column);
  }
};

/// The outputs that list a row's likeliest tokens. A pair is there if its length is above 0.
struct RankedOutputs {
  int max_support = 0;
  int top_n = 0;
  int32_t* support = nullptr;
  int32_t* support_size = nullptr;
  int64_t* top_tokens = nullptr;
  float* top_logp = nullptr;

  ROLLMARK_PORTABLE bool wanted() const { return max_support > 0 || top_n > 0; }

  ROLLMARK_PORTABLE void store_top(int64_t row, int place, int id, float logp) const {
    top_tokens[row * top_n + place] = id;
    top_logp[row * top_n + place] = id < 0 ? -kInfinity : logp;
  }

  /// Each of `threads` callers fills its share of the places.
  ROLLMARK_PORTABLE void store_failure(int64_t row, int thread = 0, int threads = 1) const {
    if (max_support > 0 && thread == 0) support_size[row] = 0;
    for (int i = thread; i < max_support; i += threads) support[row * max_support + i] = -1;
    for (int i = thread; i < top_n; i += threads) {
      top_tokens[row * top_n + i] = -1;
      top_logp[row * top_n + i] = kNaN;
    }
  }
};

/// The logit of -inf that has `before` others to its left, with column -1 if there is none. These
/// end the top n of a row that has fewer finite logits, so at most n columns are read.
template <class Row>
ROLLMARK_PORTABLE Candidate masked_candidate(const Row& row, int64_t before) {
  for (int column = 0; column < row.columns; ++column) {
    if (row[column] == -kInfinity && before-- == 0) return {-kInfinity, column};
  }
  return {-kInfinity, -1};
}

/// What the fused head learns of each tile of a row's logits while it has them in registers.
///
/// Tile t of a row is in group t % kGroups. Each group has a logit that reaches the least of the
/// groups' maxima, so nothing under that is among the kGroups largest. The head keeps those maxima
/// as it goes, and need not store what lies under them if the row `needs_few`.
struct TileSummaries {
  static constexpr int kColumns = 256;
  static constexpr int kSlices = 32;
  static constexpr int kBytes = 16 + 2 * kSlices;  ///< For each row and tile.
  static constexpr int kGroups = 64;
  static_assert(kMaxTopN <= kGroups);

  int count = 0;             ///< The tiles of a row.
  void* partials = nullptr;  ///< [rows, count] of the sums that linear_logp merges.
  float* maxima = nullptr;   ///< [rows, count], before the soft cap.
  /// [rows, count, kSlices]: coarse maxima of the slices that the sampler's lanes would read. A
  /// tile's even slices come first, then its odd ones.
  int16_t* slice_maxima = nullptr;
  /// [rows, kGroups], for the head's own use. If null, it stores every logit.
  uint32_t* group_maxima = nullptr;

  ROLLMARK_PORTABLE static bool needs_few(const SampleRow& row) {
    return !row.greedy && row.top_k > 0 && row.top_k <= kGroups;
  }

  static int64_t bytes(int64_t rows, int64_t count) {
    return rows * (kGroups * int64_t{sizeof(uint32_t)} + count * kBytes);
  }

  /// Cuts `memory`, which is aligned to 16 bytes, into its parts.
  static TileSummaries in(void* memory, int64_t rows, int64_t count) {
    auto* groups = static_cast<uint32_t*>(memory);
    auto* slices = reinterpret_cast<int16_t*>(groups + rows * kGroups);
    auto* maxima = reinterpret_cast<float*>(slices + rows * count * kSlices);
    // Storing all the logits of so few rows is faster than choosing among them.
    constexpr int64_t kFewRows = 64;
    return {static_cast<int>(count), maxima + rows * count, maxima, slices,
            rows > kFewRows ? groups : nullptr};
  }
};

/// Validated, and never empty of rows or columns.
struct SampleArgs {
  MatrixOperand logits;
  int64_t rows = 0;
  int64_t columns = 0;
  float softcap = 0;
  Temperature temperature;
  IntegerSetting top_k;
  RealSetting top_p;
  RealSetting min_p;
  IntegerSetting seed;
  IntegerSetting offset;        ///< May lie in `token`: read a row's before storing its token.
  bool stream_per_row = false;  ///< The rows share one seed.
  RowOperand random_words;      ///< Optional.
  int64_t* token = nullptr;
  float* logp = nullptr;
  float* unfiltered_logp = nullptr;
  RankedOutputs ranked{};
  /// Where these rows start in the settings. The logits and the outputs start at them.
  int64_t first_row = 0;
  TileSummaries tiles{};  ///< Optional. They save a GPU its first pass over float32 logits.

  ROLLMARK_PORTABLE SampleRow row(int64_t index) const {
    index += first_row;
    const float inverse = temperature.inverse(index);
    const int64_t k = top_k[index];
    const float p = top_p[index];
    const float m = min_p[index];
    const bool valid = !is_nan(inverse) && p >= 0 && p <= 1 && m >= 0 && m <= 1;
    return {valid, temperature.value[index] == 0, inverse, k > 0 && k < columns ? k : 0, p, m};
  }

  ROLLMARK_PORTABLE double uniform(int64_t row) const {
    row += first_row;
    if (random_words) return uniform_of(static_cast<uint64_t>(random_words.integer(row)));
    return uniform_of(random_word(static_cast<uint64_t>(seed[row]),
                                  static_cast<uint64_t>(offset[row]),
                                  stream_per_row ? static_cast<uint64_t>(row) : 0));
  }

  ROLLMARK_PORTABLE void store(int64_t row, int64_t id, float kept, float unfiltered) const {
    token[row] = id;
    logp[row] = kept;
    unfiltered_logp[row] = unfiltered;
  }

  ROLLMARK_PORTABLE void store_failure(int64_t row) const { store(row, -1, kNaN, kNaN); }
};

/// A row's hash stands in for an offset that the caller left out. It is the wrapping sum of
/// hash_term over the row, so every device gets the same one, whatever its order of addition.
struct RowHashArgs {
  MatrixOperand logits;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t* hash = nullptr;
};

/// Depends on the column too, or rows that differ only in the order of their logits would share a
/// draw. It is 0 for -inf, which is what kernels read past the end of a row.
ROLLMARK_PORTABLE uint32_t hash_term(float logit, uint32_t column) {
  const auto bits = bit_copy<uint32_t>(logit);
  uint32_t x = bits + (column + 1) * 0x9E3779B9U;
  x = (x ^ x >> 16) * 0x85EBCA6BU;  // MurmurHash3's finaliser.
  x = (x ^ x >> 13) * 0xC2B2AE35U;
  return bits == bit_copy<uint32_t>(-kInfinity) ? 0 : x ^ x >> 16;
}

/// The lowest logit whose probability is at least `share` of that of the largest logit, `max`.
/// It is finite and at most `max`, so "logit >= result" keeps the largest and drops -inf.
ROLLMARK_PORTABLE_COLD float lowest_logit_with_share(float share, float max,
                                                     float inverse_temperature, float softcap) {
  if (!(share > 0)) return -kLargestFloat;
  if (share >= 1) return max;
  const double drop = log(static_cast<double>(share)) / inverse_temperature;
  double bound = max + drop;
  if (softcap > 0) {
    const double capped = tanh(static_cast<double>(max) / softcap) + drop / softcap;
    bound = capped > -1 ? softcap * atanh(capped) : -kLargestFloat;
  }
  const auto nearest = static_cast<float>(fmax(bound, static_cast<double>(-kLargestFloat)));
  return fminf(nearest < bound ? nextafterf(nearest, kInfinity) : nearest, max);
}

}  // namespace rollmark
