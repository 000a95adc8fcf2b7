#pragma once

#include "backends/common/operand.h"
#include "rollmark/logp.h"

namespace rollmark {

/// Temperatures are normal floats, so that their inverse is finite.
ROLLMARK_PORTABLE bool usable_temperature(float temperature) {
  return temperature >= 0x1p-126F && temperature <= kLargestFloat;
}

/// `softcap` 0 is off.
ROLLMARK_PORTABLE float soft_capped(float logit, float softcap) {
  return softcap > 0 ? softcap * tanhf(logit * (1 / softcap)) : logit;
}

ROLLMARK_PORTABLE float logp_of(const RowSummary& row, float inverse_temperature) {
  return fmaf(row.selected - row.max, inverse_temperature, -logf(row.sum));
}

ROLLMARK_PORTABLE float entropy_of(const RowSummary& row) {
  return is_nan(row.selected) ? kNaN : logf(row.sum) - row.weighted / row.sum;
}

/// What the forward and the backward kernel both read. Validated, and never empty of rows.
struct LogpInputs {
  MatrixOperand logits;
  int64_t rows = 0;
  int64_t columns = 0;  ///< Those that count. Zero for a shard that is all padding.
  RowOperand token_ids;
  RowOperand mask;
  RealSetting temperature;
  int64_t ignore_index = 0;
  int64_t vocab_start = 0;
  float softcap = 0;

  struct Row {
    bool counts;
    int64_t column;             ///< -1 if the id is not among these columns.
    float inverse_temperature;  ///< NaN for a bad temperature.
  };

  ROLLMARK_PORTABLE Row row(int64_t index) const {
    const int64_t id = token_ids.integer(index);
    const bool unmasked = !mask || mask.integer(index) != 0;
    const float t = temperature[index];
    const bool here = id >= vocab_start && id - vocab_start < columns;
    return {unmasked && id != ignore_index, here ? id - vocab_start : -1,
            usable_temperature(t) ? 1 / t : kNaN};
  }
};

struct LogpArgs {
  LogpInputs in;
  float* logp = nullptr;
  float* entropy = nullptr;       ///< Optional.
  RowSummary* summary = nullptr;  ///< Optional.

  ROLLMARK_PORTABLE void store(int64_t row, const RowSummary& of, float inverse_temperature) const {
    logp[row] = logp_of(of, inverse_temperature);
    if (entropy != nullptr) entropy[row] = entropy_of(of);
    if (summary != nullptr) summary[row] = of;
  }

  /// A row that does not count reads as a vocabulary of one: log-probability and entropy are 0.
  ROLLMARK_PORTABLE void store_skipped(int64_t row) const { store(row, {0, 1, 0, 0}, 1); }
};

struct LogpBackwardArgs {
  LogpInputs in;
  const RowSummary* summary = nullptr;
  RowOperand grad_logp;     ///< Optional.
  RowOperand grad_entropy;  ///< Optional.
  MatrixOperand grad_logits;
  int64_t padded_columns = 0;  ///< Columns from `in.columns` up to here get a zero gradient.

  /// With d = (capped logit - max) / temperature, the gradient by a capped logit is
  /// exp(d) * (constant + slope * d), plus `selected` in the id's column.
  struct Terms {
    float max;
    float constant;
    float slope;
    float selected;
  };

  ROLLMARK_PORTABLE Terms terms(int64_t row, float inverse_temperature) const {
    const RowSummary of = summary[row];
    const float by_logp = grad_logp ? grad_logp.real(row) * inverse_temperature : 0;
    const float by_entropy = grad_entropy ? grad_entropy.real(row) * inverse_temperature : 0;
    // A row whose id is outside the vocabulary gave NaN, and so does its gradient.
    const float share = is_nan(of.selected) ? kNaN : 1 / of.sum;
    return {of.max, (by_entropy * of.weighted * share - by_logp) * share, -by_entropy * share,
            by_logp};
  }
};

}  // namespace rollmark
