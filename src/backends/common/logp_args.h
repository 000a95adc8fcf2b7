#pragma once

#include "backends/common/operand.h"
#include "backends/common/statistics.h"
#include "rollmark/logp.h"

namespace rollmark {

/// How a logit becomes the softmax's argument. No kernel multiplies by the scale itself, since
/// cap * tanh(scale * x / cap) / T = c * tanh(x / c) * (scale / T), with c = cap / scale. So a
/// kernel's `softcap` is c, and its `inverse_temperature` is scale / T.
struct Temperature {
  RealSetting value;
  float scale = 1;

  /// A temperature of 0 counts as 1. NaN for one that is negative, not finite, or too extreme.
  ROLLMARK_PORTABLE float inverse(int64_t row) const {
    const float temperature = value[row];
    const float factor = scale / (temperature == 0 ? 1 : temperature);
    return factor > 0 && factor <= 0x1p126F ? factor : kNaN;
  }
};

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

ROLLMARK_PORTABLE float logsumexp_of(const RowSummary& row, float inverse_temperature) {
  return is_nan(row.selected) ? kNaN : fmaf(row.max, inverse_temperature, logf(row.sum));
}

/// What the forward and the backward kernel both read. Validated, and never empty of rows.
struct LogpInputs {
  MatrixOperand logits;
  int64_t rows = 0;
  int64_t columns = 0;  ///< Those that count. Zero for a shard that is all padding.
  RowOperand token_ids;
  RowOperand mask;
  Temperature temperature;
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
    const bool here = id >= vocab_start && id - vocab_start < columns;
    return {unmasked && id != ignore_index, here ? id - vocab_start : -1,
            temperature.inverse(index)};
  }
};

struct LogpArgs {
  LogpInputs in;
  float* logp = nullptr;
  float* entropy = nullptr;        ///< Optional.
  RowSummary* summary = nullptr;   ///< Optional.
  float* logsumexp = nullptr;      ///< Optional.
  StatisticsOutputs statistics{};  ///< `store` and Backend::selected_logp leave these alone.

  ROLLMARK_PORTABLE void store(int64_t row, const RowSummary& of, float inverse_temperature) const {
    logp[row] = logp_of(of, inverse_temperature);
    if (entropy != nullptr) entropy[row] = entropy_of(of);
    if (summary != nullptr) summary[row] = of;
    if (logsumexp != nullptr) logsumexp[row] = logsumexp_of(of, inverse_temperature);
  }

  /// A row that does not count reads as a vocabulary of one: its outputs are 0.
  ROLLMARK_PORTABLE void store_skipped(int64_t row) const { store(row, {0, 1, 0, 0}, 1); }
};

/// The statistics of stored logits, or of one chunk after another.
struct StatisticsArgs {
  LogpInputs in;
  StatisticsOutputs out;
  int64_t first_column = 0;         ///< Of `in`, among the call's columns.
  int64_t all_columns = 0;          ///< The call's.
  RowStatistics* so_far = nullptr;  ///< Carries each row to the next chunk, if there are several.

  /// Each logit's part in the mean.
  ROLLMARK_PORTABLE float share() const { return 1 / static_cast<float>(all_columns); }

  /// `own` is of the columns of `in`, and counts them from there.
  ROLLMARK_PORTABLE void store(int64_t row, RowStatistics own, float inverse_temperature) const {
    if (own.top_column >= 0) own.top_column += static_cast<int>(first_column);
    if (first_column > 0) own.add(so_far[row], inverse_temperature);
    if (so_far != nullptr) so_far[row] = own;
    out.store(row, own, inverse_temperature);
  }
};

struct LogpBackwardArgs {
  LogpInputs in;
  const RowSummary* summary = nullptr;
  RowOperand grad_logp;       ///< Optional.
  RowOperand grad_entropy;    ///< Optional.
  RowOperand grad_logsumexp;  ///< Optional.
  MatrixOperand grad_logits;
  int64_t padded_columns = 0;  ///< Columns from `in.columns` up to here get a zero gradient.

  /// Without one the gradient is all zeros, and `summary` may be null.
  ROLLMARK_PORTABLE bool has_upstream() const {
    return grad_logp || grad_entropy || grad_logsumexp;
  }

  /// Whether the loss depends on the row: it counts, and an upstream gradient is not zero. Any
  /// other row has a gradient of exactly zero. Its logits, id or temperature may be bad, and 0 *
  /// NaN is NaN, so a kernel must skip it and not multiply by its terms.
  ROLLMARK_PORTABLE bool contributes(int64_t row) const {
    // All are read before any is tested, so that a GPU waits for memory only once.
    const bool counts = in.row(row).counts;
    const float by_logp = upstream(grad_logp, row);
    const float by_entropy = upstream(grad_entropy, row);
    const float by_logsumexp = upstream(grad_logsumexp, row);
    return counts && (by_logp != 0 || by_entropy != 0 || by_logsumexp != 0);
  }

  ROLLMARK_PORTABLE static float upstream(const RowOperand& gradient, int64_t row) {
    return gradient ? gradient.real(row) : 0;
  }

  /// With d = (capped logit - max) / temperature, the gradient by a capped logit is
  /// exp(d) * (constant + slope * d), plus `selected` in the id's column.
  struct Terms {
    float max;
    float constant;
    float slope;
    float selected;
  };

  /// All zero if the row's upstream gradients are.
  ROLLMARK_PORTABLE Terms terms(int64_t row, float inverse_temperature) const {
    if (!has_upstream()) return {};
    const RowSummary of = summary[row];
    const float given[3] = {upstream(grad_logp, row), upstream(grad_entropy, row),
                            upstream(grad_logsumexp, row)};
    if (given[0] == 0 && given[1] == 0 && given[2] == 0) return {};
    const float by_logp = given[0] * inverse_temperature;
    const float by_entropy = given[1] * inverse_temperature;
    const float by_sum = (given[0] - given[2]) * inverse_temperature;
    // A row whose id is outside the vocabulary gave NaN, and so does its gradient.
    const float share = is_nan(of.selected) ? kNaN : 1 / of.sum;
    return {of.max, (by_entropy * of.weighted * share - by_sum) * share, -by_entropy * share,
            by_logp};
  }
};

}  // namespace rollmark
