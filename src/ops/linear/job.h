#pragma once

#include "backends/common/backend.h"
#include "ops/batch.h"
#include "ops/linear/sizes.h"

namespace rollmark::linear {

inline constexpr int64_t kMaxTokens = (int64_t{1} << 30) - 1;

/// The rows or columns from `first` on.
Matrix rows_of(const Matrix& matrix, int64_t first, int64_t count);
Matrix columns_of(const Matrix& matrix, int64_t first, int64_t count);
MatrixOperand operand_of(const Matrix& matrix);

/// Those that are wanted, each dense.
struct Gradients {
  std::optional<Matrix> hidden;
  std::optional<Matrix> weight;
  std::optional<Matrix> bias;  ///< One row.

  Wanted wanted() const {
    return {hidden ? std::optional(hidden->dtype) : std::nullopt, weight.has_value(),
            bias.has_value()};
  }
};

/// The validated inputs of one call, and the path that they take.
class Job {
 public:
  /// Opens the library of products, if the call has a `dense` pass that needs it.
  Job(std::string_view op, const LinearInputs& inputs, bool dense = true);

  Gradients checked(const LinearGradients& gradients) const;

  /// The plan, with the path's name.
  LinearPlan named(LinearPlan plan) const;
  /// `hidden` as it lies, unless `sizes.packs_hidden`.
  Matrix hidden_in_place() const;
  /// The product for the `count` columns of the vocabulary from `first` on.
  Head head(const Matrix& hidden_matrix, int64_t first, int64_t count) const;

  Batch tokens;
  Batch vocabulary;
  MatrixOperand hidden;
  Matrix weight;  ///< Padding included.
  Matrix bias;    ///< One row, or without data.

  Backend& backend;
  HeadKernels& kernels;
  FusedHead* fused;  ///< Null on the general path.
  Sizes sizes;
};

}  // namespace rollmark::linear
