#pragma once

#include "backends/common/portable.h"
#include "rollmark/tensor.h"

namespace rollmark {

/// The most leading dimensions that may be left once those with matching strides are merged.
inline constexpr int kMaxRowDims = 4;

/// A tensor addressed by flat row number. Dimension 0 is the innermost.
struct RowOperand {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  int dims = 1;
  int64_t size[kMaxRowDims] = {};
  int64_t stride[kMaxRowDims] = {};

  ROLLMARK_PORTABLE explicit operator bool() const { return data != nullptr; }

  template <class T>
  ROLLMARK_PORTABLE T* at(int64_t row) const {
    return static_cast<T*>(data) + offset(row);
  }

  ROLLMARK_PORTABLE int64_t offset(int64_t row) const {
    return dims == 1 ? row * stride[0] : nested_offset(row);
  }

  ROLLMARK_PORTABLE_COLD int64_t nested_offset(int64_t row) const {
    int64_t offset = 0;
    int dim = 0;
    for (; dim + 1 < dims; ++dim) {
      offset += row % size[dim] * stride[dim];
      row /= size[dim];
    }
    return offset + row * stride[dim];
  }

  /// The value of an integer or boolean operand.
  ROLLMARK_PORTABLE int64_t integer(int64_t row) const { return integer_at(offset(row)); }

  ROLLMARK_PORTABLE int64_t integer_at(int64_t index) const {
    if (dtype == DType::kInt64) return static_cast<const int64_t*>(data)[index];
    if (dtype == DType::kInt32) return static_cast<const int32_t*>(data)[index];
    return static_cast<const uint8_t*>(data)[index];
  }

  /// The value of a floating-point operand.
  ROLLMARK_PORTABLE float real(int64_t row) const { return real_at(offset(row)); }

  ROLLMARK_PORTABLE float real_at(int64_t index) const {
    if (dtype == DType::kFloat32) return static_cast<const float*>(data)[index];
    if (dtype == DType::kFloat64) return static_cast<float>(static_cast<double*>(data)[index]);
    const uint16_t bits = static_cast<const uint16_t*>(data)[index];
    return dtype == DType::kFloat16 ? float16_to_float(bits) : bfloat16_to_float(bits);
  }
};

/// Several values a row: logits, ids, or gradients.
struct MatrixOperand {
  RowOperand rows;
  int64_t column_stride = 1;
};

/// A setting: per row if the operand is there, else the scalar.
struct RealSetting {
  RowOperand rows;
  float scalar = 0;

  ROLLMARK_PORTABLE float operator[](int64_t row) const { return rows ? rows.real(row) : scalar; }
};

struct IntegerSetting {
  RowOperand rows;
  int64_t scalar = 0;

  ROLLMARK_PORTABLE int64_t operator[](int64_t row) const {
    return rows ? rows.integer(row) : scalar;
  }
};

}  // namespace rollmark
