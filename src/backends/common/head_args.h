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
    const float by_logsumexp = args.grad_logsumexp ? fabsf(args.grad_logsumexp.real(row)) : 0;
    const float sum =
        (by_logp + by_logsumexp + kEntropyBound * by_entropy) * settings.inverse_temperature;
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
  LogpBackwardArgs only_rows_of{};  ///< If it has rows, those that do not contribute get `fill`.

  ROLLMARK_PORTABLE bool reads(int64_t row) const {
    return from.rows && (only_rows_of.in.rows == 0 || only_rows_of.contributes(row));
  }
};

}  // namespace rollmark
