#include "ops/batch.h"

#include <algorithm>
#include <sstream>

#include "rollmark/error.h"

namespace rollmark {
namespace {

std::span<const int64_t> shape_of(const TensorView& tensor) {
  return std::span(tensor.shape).first(tensor.rank);
}

std::string describe(std::span<const int64_t> shape) {
  std::string text;
  for (const int64_t size : shape) text += (text.empty() ? "" : ", ") + std::to_string(size);
  return "[" + text + "]";
}

std::string describe(Batch::DTypes dtypes) {
  std::string text;
  for (const DType& dtype : dtypes) {
    if (!text.empty()) text += &dtype + 1 == dtypes.end() ? " or " : ", ";
    text += to_string(dtype);
  }
  return text;
}

std::string describe(double value) { return (std::ostringstream() << value).str(); }

/// A subnormal float would have no finite inverse.
bool is_positive(float value) { return value >= 0x1p-126F; }

}  // namespace

Batch::Batch(std::string_view op, std::string_view name, const TensorView& matrix)
    : op_(op), matrix_(matrix) {
  check(name, matrix, {DType::kFloat16, DType::kBFloat16, DType::kFloat32});
  if (matrix.rank < 1) refuse(name, "have at least one dimension", "a scalar");
  if (width() > kMaxVocab) refuse(name, "have at most 2^30 columns", std::to_string(width()));
  for (const int64_t size : row_shape()) rows_ *= size;
}

MatrixOperand Batch::matrix(std::string_view name, const TensorView& tensor) const {
  check(name, tensor, {matrix_.dtype});
  check_shape(name, tensor, shape_of(matrix_));
  return {flatten(name, tensor), width() > 1 ? tensor.strides[tensor.rank - 1] : 1};
}

RowOperand Batch::reals(std::string_view name, const TensorView& tensor) const {
  return per_row(name, tensor,
                 {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64});
}

RowOperand Batch::integers(std::string_view name, const TensorView& tensor) const {
  return per_row(name, tensor, {DType::kInt32, DType::kInt64});
}

RowOperand Batch::flags(std::string_view name, const TensorView& tensor) const {
  return per_row(name, tensor, {DType::kBool, DType::kInt32, DType::kInt64});
}

MatrixOperand Batch::integer_lists(std::string_view name, const TensorView& tensor,
                                   int64_t most) const {
  check(name, tensor, {DType::kInt32, DType::kInt64});
  if (!has_lists(tensor)) {
    refuse(name, "have one dimension after " + describe(row_shape()), describe(shape_of(tensor)));
  }
  const int64_t length = tensor.shape[tensor.rank - 1];
  const MatrixOperand operand = lists(name, tensor, length);
  if (length < 1 || length > most) {
    refuse(name, "have from 1 to " + std::to_string(most) + " ids a row", std::to_string(length));
  }
  return operand;
}

MatrixOperand Batch::real_lists(std::string_view name, const TensorView& tensor,
                                int64_t length) const {
  check(name, tensor, {DType::kFloat16, DType::kBFloat16, DType::kFloat32, DType::kFloat64});
  return lists(name, tensor, length);
}

bool Batch::has_lists(const TensorView& tensor) const {
  return tensor.rank == matrix_.rank &&
         std::ranges::equal(shape_of(tensor).first(tensor.rank - 1), row_shape());
}

void* Batch::buffer(std::string_view name, const TensorView& tensor, DType dtype,
                    int64_t per_row) const {
  check(name, tensor, {dtype});
  if (tensor.elements() != rows_ * per_row) {
    refuse(name, "hold " + std::to_string(rows_ * per_row) + " values",
           "shape " + describe(shape_of(tensor)));
  }
  if (!tensor.is_dense()) {
    refuse(name, "be dense", "strides " + describe(std::span(tensor.strides).first(tensor.rank)));
  }
  return tensor.data;
}

RealSetting Batch::setting(std::string_view name, const PerRow<double>& value,
                           bool (*accepts)(float), std::string_view range) const {
  if (const auto* tensor = std::get_if<TensorView>(&value)) {
    return {reals(name, for_every_row(*tensor))};
  }
  const double scalar = std::get<double>(value);
  if (!(std::abs(scalar) <= kLargestFloat) || !accepts(static_cast<float>(scalar))) {
    refuse(name, "be " + std::string(range), describe(scalar));
  }
  return {{}, static_cast<float>(scalar)};
}

IntegerSetting Batch::setting(std::string_view name, const PerRow<int64_t>& value) const {
  if (const auto* tensor = std::get_if<TensorView>(&value)) {
    return {integers(name, for_every_row(*tensor))};
  }
  return {{}, std::get<int64_t>(value)};
}

Temperature Batch::temperature(const PerRow<double>& temperature, double scale) const {
  const auto accepts = [](float value) { return value == 0 || is_positive(value); };
  const Temperature checked{setting("temperature", temperature, accepts, "finite and at least 0"),
                            positive("scale", scale)};
  const auto* scalar = std::get_if<double>(&temperature);
  if (scalar != nullptr && is_nan(checked.inverse(0))) {
    refuse("scale / temperature", "fit in float32", describe(scale) + " / " + describe(*scalar));
  }
  return checked;
}

float Batch::softcap(std::optional<double> softcap, double scale) const {
  if (!softcap) return 0;
  return positive("softcap / scale",
                  double{positive("softcap", *softcap)} / positive("scale", scale));
}

int64_t Batch::columns(int64_t available, std::optional<int64_t> vocab_size,
                       std::optional<int64_t> vocab_start) const {
  if (vocab_start) {
    if (*vocab_start < 0) refuse("vocab_start", "be at least 0", std::to_string(*vocab_start));
    if (!vocab_size) return available;
    if (*vocab_size < 1) refuse("vocab_size", "be at least 1", std::to_string(*vocab_size));
    return std::clamp<int64_t>(*vocab_size - *vocab_start, 0, available);
  }
  if (available < 1) refuse("the vocabulary", "have at least one column", "0");
  if (vocab_size && (*vocab_size < 1 || *vocab_size > available)) {
    refuse("vocab_size", "be from 1 to " + std::to_string(available), std::to_string(*vocab_size));
  }
  return vocab_size.value_or(available);
}

void Batch::refuse(std::string_view name, std::string_view expected, std::string_view got) const {
  throw InvalidArgument(
      (std::ostringstream() << op_ << ": " << name << " must " << expected << ", got " << got)
          .str());
}

float Batch::positive(std::string_view name, double value) const {
  return setting(name, value, is_positive, "finite and above 0").scalar;
}

std::span<const int64_t> Batch::row_shape() const {
  return std::span(matrix_.shape).first(matrix_.rank - 1);
}

void Batch::check(std::string_view name, const TensorView& tensor, DTypes dtypes) const {
  if (tensor.rank < 0 || tensor.rank > kMaxRank) {
    refuse(name, "have at most 8 dimensions", std::to_string(tensor.rank));
  }
  if (std::ranges::any_of(shape_of(tensor), [](int64_t size) { return size < 0; })) {
    refuse(name, "have no negative size", describe(shape_of(tensor)));
  }
  if (std::ranges::find(dtypes, tensor.dtype) == dtypes.end()) {
    refuse(name, "be " + describe(dtypes), to_string(tensor.dtype));
  }
  if (tensor.device != matrix_.device) {
    refuse(name, "be on device " + to_string(matrix_.device), to_string(tensor.device));
  }
  if (tensor.data == nullptr && tensor.elements() > 0) refuse(name, "have data", "a null pointer");
  if (reinterpret_cast<uintptr_t>(tensor.data) % size_of(tensor.dtype) != 0) {
    refuse(name, "start at a multiple of its element size", "another address");
  }
}

void Batch::check_shape(std::string_view name, const TensorView& tensor,
                        std::span<const int64_t> shape) const {
  if (!std::ranges::equal(shape_of(tensor), shape)) {
    refuse(name, "have shape " + describe(shape), describe(shape_of(tensor)));
  }
}

RowOperand Batch::per_row(std::string_view name, const TensorView& tensor, DTypes dtypes) const {
  check(name, tensor, dtypes);
  check_shape(name, tensor, row_shape());
  return flatten(name, tensor);
}

MatrixOperand Batch::lists(std::string_view name, const TensorView& tensor, int64_t length) const {
  auto shape = matrix_.shape;
  shape[matrix_.rank - 1] = length;
  check_shape(name, tensor, std::span(shape).first(matrix_.rank));
  return {flatten(name, tensor), tensor.strides[tensor.rank - 1]};
}

RowOperand Batch::flatten(std::string_view name, const TensorView& tensor) const {
  RowOperand operand{tensor.data, tensor.dtype, 0};
  for (int dim = matrix_.rank - 2; dim >= 0 && rows_ > 0; --dim) {
    if (tensor.shape[dim] == 1) continue;
    const int last = operand.dims - 1;
    if (last >= 0 && tensor.strides[dim] == operand.size[last] * operand.stride[last]) {
      operand.size[last] *= tensor.shape[dim];
      continue;
    }
    if (operand.dims == kMaxRowDims) {
      refuse(name, "have at most 4 leading dimensions whose strides do not merge",
             "strides " + describe(std::span(tensor.strides).first(tensor.rank)));
    }
    operand.size[operand.dims] = tensor.shape[dim];
    operand.stride[operand.dims++] = tensor.strides[dim];
  }
  operand.dims = std::max(operand.dims, 1);
  return operand;
}

TensorView Batch::for_every_row(const TensorView& tensor) const {
  if (tensor.rank != 0) return tensor;
  return {tensor.data, tensor.dtype, tensor.device, matrix_.rank - 1, matrix_.shape, {}};
}

}  // namespace rollmark
