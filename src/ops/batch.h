#pragma once

#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "backends/common/logp_args.h"

namespace rollmark {

inline constexpr int64_t kMaxVocab = int64_t{1} << 30;

/// The rows of one call. Checks each argument against them, and turns it into what kernels take.
/// Every refusal is an InvalidArgument that names the op, the argument and the value received.
class Batch {
 public:
  using DTypes = std::initializer_list<DType>;

  /// `matrix` is [..., columns], and gives the call its rows and its device.
  Batch(std::string_view op, std::string_view name, const TensorView& matrix);

  int64_t rows() const { return rows_; }
  int64_t width() const { return matrix_.shape[matrix_.rank - 1]; }

  /// A tensor of the first one's shape and type.
  MatrixOperand matrix(std::string_view name, const TensorView& tensor) const;
  RowOperand reals(std::string_view name, const TensorView& tensor) const;
  RowOperand integers(std::string_view name, const TensorView& tensor) const;
  RowOperand flags(std::string_view name, const TensorView& tensor) const;
  /// Integers [..., length], where the length is from 1 to `most`.
  MatrixOperand integer_lists(std::string_view name, const TensorView& tensor, int64_t most) const;
  MatrixOperand real_lists(std::string_view name, const TensorView& tensor, int64_t length) const;
  /// Whether the tensor has the rows' dimensions, and one more.
  bool has_lists(const TensorView& tensor) const;
  /// A dense buffer with `per_row` values for each row.
  void* buffer(std::string_view name, const TensorView& tensor, DType dtype,
               int64_t per_row = 1) const;

  /// A scalar must satisfy `accepts`, which `range` puts into words. A tensor of rank 0 serves
  /// every row.
  RealSetting setting(std::string_view name, const PerRow<double>& value, bool (*accepts)(float),
                      std::string_view range) const;
  IntegerSetting setting(std::string_view name, const PerRow<int64_t>& value) const;

  /// These two fold the scale in, as Temperature explains. The cap is 0 if there is none.
  Temperature temperature(const PerRow<double>& temperature, double scale) const;
  float softcap(std::optional<double> softcap, double scale) const;
  /// How many of `available` columns count.
  int64_t columns(int64_t available, std::optional<int64_t> vocab_size,
                  std::optional<int64_t> vocab_start = {}) const;

  [[noreturn]] void refuse(std::string_view name, std::string_view expected,
                           std::string_view got) const;

 private:
  float positive(std::string_view name, double value) const;
  std::span<const int64_t> row_shape() const;
  void check(std::string_view name, const TensorView& tensor, DTypes dtypes) const;
  void check_shape(std::string_view name, const TensorView& tensor,
                   std::span<const int64_t> shape) const;
  RowOperand per_row(std::string_view name, const TensorView& tensor, DTypes dtypes) const;
  MatrixOperand lists(std::string_view name, const TensorView& tensor, int64_t length) const;
  RowOperand flatten(std::string_view name, const TensorView& tensor) const;
  TensorView for_every_row(const TensorView& tensor) const;

  std::string_view op_;
  const TensorView& matrix_;
  int64_t rows_ = 1;
};

}  // namespace rollmark
