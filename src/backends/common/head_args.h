#pragma once

#include "backends/common/head.h"
#include "backends/common/logp_args.h"

namespace rollmark {

/// The power of two that keeps logit gradients inside float16's range. It lies in device memory, so
/// nothing waits for it; a library that reads one factor from there wants the other there too.
struct GradientScale {
  float up = 1;
  float down = 1;
  float zero = 0;
  float one = 1;

  /// No logit gradient of the row is larger. Zero if it does not count, or is not finite.
  ROLLMARK_PORTABLE static float bound(const LogpBackwardArgs& args, int64_t row) {
    // The entropy's gradient is p * (log p + entropy), and neither term reaches log(2^30) + 1.
    constexpr float kEntropyBound = 22;
    const LogpInputs::Row settings = args.in.row(row);
    const float by_logp = args.grad_logp ? fabsf(args.grad_logp.real(row)) : 0;
    const float by_entropy = args.grad_entropy ? fabsf(args.grad_entropy.real(row)) : 0;
    const float sum = (by_logp + kEntropyBound * by_entropy) * settings.inverse_temperature;
    return settings.counts && sum <= kLargestFloat ? sum : 0;
  }

  /// Brings the largest bound to between 2^14 and 2^15.
  ROLLMARK_PORTABLE static GradientScale for_bound(float largest) {
    int exponent = 0;
    frexpf(largest, &exponent);
    const int shift = exponent < -85 ? 100 : 15 - exponent;
    return {ldexpf(1, shift), ldexpf(1, -shift)};
  }
};

/// out = left * right, summed in float32. Every matrix has dense rows and no size of zero.
struct Product {
  struct Operand {
    Matrix matrix;  ///< In the back end's operand type.
    bool transposed = false;
  };

  Operand left;
  Operand right;
  Matrix out;  ///< In the operands' type, or float32.
  bool accumulates = false;
  const GradientScale* undoes = nullptr;  ///< Multiplies the product by `down`.
};

/// A copy between any two types of logits.
struct Conversion {
  MatrixOperand from;  ///< Without data, every value is `fill`.
  Matrix to;           ///< Has dense rows.
  float fill = 0;
  const GradientScale* applies = nullptr;  ///< Multiplies each value by `up`.
  LogpInputs only_rows_of{};               ///< If it has rows, those that do not count get `fill`.

  ROLLMARK_PORTABLE bool reads(int64_t row) const {
    return from.rows && (only_rows_of.rows == 0 || only_rows_of.row(row).counts);
  }
};

/// Adds a chunk of columns to `args.summary`, and writes the outputs for the columns so far.
struct SummaryMerge {
  LogpArgs args;
  const RowSummary* chunk = nullptr;

  ROLLMARK_PORTABLE void operator()(int64_t row) const {
    const LogpInputs::Row settings = args.in.row(row);
    if (!settings.counts) return args.store_skipped(row);
    const RowSummary parts[2] = {args.summary[row], chunk[row]};
    RowSummary all{fmaxf(parts[0].max, parts[1].max), 0, 0, kNaN};
    for (const RowSummary& part : parts) {
      // Bounded, since a part that holds nothing but -inf would give -inf * 0.
      const float drop = fmaxf((part.max - all.max) * settings.inverse_temperature, -200.0F);
      const float factor = expf(drop);
      all.sum += part.sum * factor;
      all.weighted += (part.weighted + drop * part.sum) * factor;
      if (!is_nan(part.selected)) all.selected = part.selected;
    }
    if (args.entropy == nullptr) all.weighted = 0;
    args.store(row, all, settings.inverse_temperature);
  }
};

}  // namespace rollmark
