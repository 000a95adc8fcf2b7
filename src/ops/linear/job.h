#pragma once

#include "backends/common/backend.h"
#include "ops/batch.h"
#include "rollmark/linear.h"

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
};

/// The validated inputs of one call, and the path that they take.
class Job {
 public:
  Job(std::string_view op, const LinearInputs& inputs);

  Gradients checked(const LinearGradients& gradients) const;

  std::string path() const;
  /// Whether the library's product can take this matrix as it lies.
  bool can_multiply(const Matrix& matrix) const;
  /// `hidden` as it lies, if the products of this path can read it.
  std::optional<Matrix> hidden_in_place() const;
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
  DType operand_type;
};

}  // namespace rollmark::linear
