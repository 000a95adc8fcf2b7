#pragma once

#include "backends/common/logp_args.h"
#include "backends/common/philox.h"

namespace rollmark {

/// One row's settings.
struct SampleRow {
  bool valid;
  bool greedy;
  float inverse_temperature;  ///< 1 for a greedy row.
  int64_t top_k;              ///< 0 if it cannot drop anything.
  float top_p;
  float min_p;
};

/// Validated, and never empty of rows or columns.
struct SampleArgs {
  MatrixOperand logits;
  int64_t rows = 0;
  int64_t columns = 0;
  float softcap = 0;
  RealSetting temperature;
  IntegerSetting top_k;
  RealSetting top_p;
  RealSetting min_p;
  IntegerSetting seed;
  IntegerSetting offset;
  bool stream_per_row = false;  ///< The rows share one seed.
  RowOperand random_words;      ///< Optional.
  int64_t* token = nullptr;
  float* logp = nullptr;
  float* unfiltered_logp = nullptr;

  ROLLMARK_PORTABLE SampleRow row(int64_t index) const {
    const float t = temperature[index];
    const int64_t k = top_k[index];
    const float p = top_p[index];
    const float m = min_p[index];
    const bool valid = (t == 0 || usable_temperature(t)) && p >= 0 && p <= 1 && m >= 0 && m <= 1;
    return {valid, t == 0, t == 0 ? 1 : 1 / t, k > 0 && k < columns ? k : 0, p, m};
  }

  ROLLMARK_PORTABLE double uniform(int64_t row) const {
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
