// The outputs of `score` that have no gradient.
#pragma once

#include "backends/common/portable.h"

namespace rollmark {

/// Of some of a row's columns, with d as in RowSummary.
struct RowStatistics {
  float max = -kInfinity;  ///< The largest capped logit.
  float sum = 0;           ///< Of exp(d).
  float squares = 0;       ///< The sum of exp(d)^2.
  float mean = 0;          ///< The sum of the capped logits, over the length of the whole row.
  float top_logit = -kInfinity;  ///< Before the cap, whose rounding would make ties.
  int top_column = -1;           ///< The first that has `top_logit`, if that is above -inf.

  /// Measures from `to`, which is at least `max`.
  ROLLMARK_PORTABLE void raise_max(float to, float inverse_temperature) {
    // Bounded, since a part that holds nothing but -inf would give NaN.
    const float factor = expf(fmaxf((max - to) * inverse_temperature, -200.0F));
    sum *= factor;
    squares *= factor * factor;
    max = to;
  }

  /// Gives the same bits either way round.
  ROLLMARK_PORTABLE void add(RowStatistics more, float inverse_temperature) {
    raise_max(fmaxf(max, more.max), inverse_temperature);
    more.raise_max(max, inverse_temperature);
    sum += more.sum;
    squares += more.squares;
    mean += more.mean;
    if (more.top_logit > top_logit ||
        (more.top_logit == top_logit && more.top_column < top_column)) {
      top_logit = more.top_logit;
      top_column = more.top_column;
    }
  }
};

/// Each array is optional.
struct StatisticsOutputs {
  float* log_sum_sq_probs = nullptr;
  float* mean_logit = nullptr;
  int64_t* top_token = nullptr;
  int64_t first_id = 0;  ///< That of the call's first column.

  ROLLMARK_PORTABLE bool wanted() const {
    return log_sum_sq_probs != nullptr || mean_logit != nullptr || top_token != nullptr;
  }

  ROLLMARK_PORTABLE void store(int64_t row, const RowStatistics& of,
                               float inverse_temperature) const {
    // Under a cap, a row of nothing but -inf is flat.
    const int64_t top = first_id + (of.top_column < 0 ? 0 : of.top_column);
    write(row, logf(of.squares / of.sum / of.sum), of.mean * inverse_temperature,
          of.sum > 0 ? top : -1);
  }

  ROLLMARK_PORTABLE void store_skipped(int64_t row) const { write(row, 0, 0, -1); }

 private:
  ROLLMARK_PORTABLE void write(int64_t row, float log_squares, float mean, int64_t top) const {
    if (log_sum_sq_probs != nullptr) log_sum_sq_probs[row] = log_squares;
    if (mean_logit != nullptr) mean_logit[row] = mean;
    if (top_token != nullptr) top_token[row] = top;
  }
};

}  // namespace rollmark
