#include "ops/linear/job.h"

#include <climits>

#include "ops/backends.h"

namespace rollmark::linear {
namespace {

void* advanced(const Matrix& matrix, int64_t elements) {
  if (matrix.data == nullptr) return nullptr;
  return static_cast<std::byte*>(matrix.data) + elements * size_of(matrix.dtype);
}

/// `operand` has one row stride. That of a lone row means nothing, so it gets one that all accept.
Matrix matrix_of(const MatrixOperand& operand, int64_t rows, int64_t columns) {
  const int64_t row_stride = rows > 1 ? operand.rows.stride[0] : (columns + 7) / 8 * 8;
  return {operand.rows.data, operand.rows.dtype, rows, columns, row_stride, operand.column_stride};
}

Matrix checked_weight(const Batch& tokens, const Batch& vocabulary, const LinearInputs& inputs) {
  const TensorView& weight = inputs.weight;
  if (tokens.width() < 1) tokens.refuse("hidden", "have at least one column", "0");
  if (tokens.rows() > kMaxTokens) {
    tokens.refuse("hidden", "have fewer than 2^30 rows", std::to_string(tokens.rows()));
  }
  if (weight.rank != 2) tokens.refuse("weight", "have 2 dimensions", std::to_string(weight.rank));
  if (vocabulary.width() != tokens.width()) {
    tokens.refuse("weight", "have " + std::to_string(tokens.width()) + " columns, as hidden has",
                  std::to_string(vocabulary.width()));
  }
  if (vocabulary.rows() > kMaxVocab) {
    tokens.refuse("weight", "have at most 2^30 rows", std::to_string(vocabulary.rows()));
  }
  if (weight.device != inputs.hidden.device) {
    tokens.refuse("weight", "be on device " + to_string(inputs.hidden.device),
                  to_string(weight.device));
  }
  return matrix_of(vocabulary.matrix("weight", weight), vocabulary.rows(), vocabulary.width());
}

void check_bias_type(const Batch& batch, std::string_view name, DType dtype) {
  if (dtype != DType::kFloat16 && dtype != DType::kBFloat16 && dtype != DType::kFloat32) {
    batch.refuse(name, "be float16, bfloat16 or float32", to_string(dtype));
  }
}

Matrix checked_bias(const Batch& vocabulary, const std::optional<TensorView>& bias) {
  if (!bias) return {};
  check_bias_type(vocabulary, "bias", bias->dtype);
  const RowOperand values = vocabulary.reals("bias", *bias);
  return {values.data, values.dtype, 1, vocabulary.rows(), 0, values.stride[0]};
}

}  // namespace

Matrix rows_of(const Matrix& matrix, int64_t first, int64_t count) {
  Matrix part = matrix;
  part.data = advanced(matrix, first * matrix.row_stride);
  part.rows = count;
  return part;
}

Matrix columns_of(const Matrix& matrix, int64_t first, int64_t count) {
  Matrix part = matrix;
  part.data = advanced(matrix, first * matrix.column_stride);
  part.columns = count;
  return part;
}

MatrixOperand operand_of(const Matrix& matrix) {
  return {{matrix.data, matrix.dtype, 1, {matrix.rows}, {matrix.row_stride}}, matrix.column_stride};
}

Job::Job(std::string_view op, const LinearInputs& inputs, bool dense)
    : tokens(op, "hidden", inputs.hidden),
      vocabulary(op, "weight", inputs.weight),
      hidden(tokens.matrix("hidden", inputs.hidden)),
      weight(checked_weight(tokens, vocabulary, inputs)),
      bias(checked_bias(vocabulary, inputs.bias)),
      backend(backend_for(inputs.hidden.device)),
      kernels(backend.head()),
      fused(kernels.fused()) {
  const bool mixed = hidden.rows.dtype != weight.dtype;
  if (fused != nullptr && (mixed || !fused->can_read(weight))) fused = nullptr;
  const DType operand_type = kernels.operand_type(mixed ? DType::kFloat32 : weight.dtype);
  const auto readable = [&](const Matrix& matrix) {
    if (fused != nullptr) return fused->can_read(matrix);
    return matrix.dtype == operand_type && matrix.column_stride == 1 &&
           matrix.row_stride >= matrix.columns && matrix.row_stride <= INT_MAX;
  };
  sizes = {.tokens = tokens.rows(),
           .hidden = tokens.width(),
           .vocab = weight.rows,
           .dtype = weight.dtype,
           .operand_type = operand_type,
           .fused = fused != nullptr,
           .library = fused != nullptr ? ProductLibrary{fused->name(), 0, kGpuChunkBytes}
                      : dense          ? kernels.library()
                                       : ProductLibrary{},
           .has_bias = bias.data != nullptr,
           .packs_hidden = hidden.rows.dims > 1 || !readable(hidden_in_place()),
           .stages_weight = !readable(weight)};
  // They read any matrix, but give the fused path's bits only from operands that it could read.
  if (hidden.rows.dims > 1 || (sizes.fused && sizes.packs_hidden)) {
    sizes.sparse_copy = hidden.rows.dtype;
  }
}

Gradients Job::checked(const LinearGradients& gradients) const {
  const auto dense = [&](const Batch& batch, std::string_view name, const TensorView& tensor,
                         DType input) {
    const DType dtype = tensor.dtype == DType::kFloat32 ? DType::kFloat32 : input;
    return Matrix{batch.buffer(name, tensor, dtype, batch.width()), dtype, batch.rows(),
                  batch.width(), batch.width()};
  };
  Gradients out;
  if (gradients.hidden)
    out.hidden = dense(tokens, "grad_hidden", *gradients.hidden, hidden.rows.dtype);
  if (gradients.weight)
    out.weight = dense(vocabulary, "grad_weight", *gradients.weight, weight.dtype);
  if (gradients.bias) {
    const DType dtype = gradients.bias->dtype;
    check_bias_type(vocabulary, "grad_bias", dtype);
    out.bias = {vocabulary.buffer("grad_bias", *gradients.bias, dtype), dtype, 1, weight.rows,
                weight.rows};
  }
  return out;
}

LinearPlan Job::named(LinearPlan plan) const {
  plan.path = backend.name() + "-" + sizes.library.name;
  return plan;
}

Matrix Job::hidden_in_place() const { return matrix_of(hidden, tokens.rows(), tokens.width()); }

Head Job::head(const Matrix& hidden_matrix, int64_t first, int64_t count) const {
  return {hidden_matrix, rows_of(weight, first, count), columns_of(bias, first, count)};
}

}  // namespace rollmark::linear
