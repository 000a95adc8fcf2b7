// Reads and writes a row in vectors of 16 bytes. A vector's columns never depend on where the row
// lies in memory: that is what keeps a result's bits at any alignment or stride.
#pragma once

#include <array>

#include "backends/common/operand.h"
#include "backends/sycl/block.h"

namespace rollmark::xpu {

// The types of logits. The lowest kSpareBits of the widened float are always 0.

struct Float16 {
  using Bits = uint16_t;
  static constexpr int kSpareBits = 13;
  static float widen(Bits bits) { return sycl::bit_cast<sycl::half>(bits); }
  static Bits narrow(float value) { return sycl::bit_cast<Bits>(sycl::half(value)); }
};

struct BFloat16 {
  using Bits = uint16_t;
  static constexpr int kSpareBits = 16;
  static float widen(Bits bits) { return bfloat16_to_float(bits); }
  static Bits narrow(float value) { return float_to_bfloat16(value); }
};

struct Float32 {
  using Bits = uint32_t;
  static constexpr int kSpareBits = 0;
  static float widen(Bits bits) { return bit_copy<float>(bits); }
  static Bits narrow(float value) { return bit_copy<Bits>(value); }
};

template <class Visit>
void with_element_type(DType dtype, Visit visit) {
  if (dtype == DType::kFloat16) return visit(Float16{});
  if (dtype == DType::kBFloat16) return visit(BFloat16{});
  visit(Float32{});
}

/// Columns past the end read as -inf, and no byte outside the row is touched.
template <class T>
struct Row {
  using Bits = typename T::Bits;
  static constexpr int kSize = 16 / sizeof(Bits);
  using Packed = sycl::vec<Bits, kSize>;
  using Vector = std::array<float, kSize>;

  Bits* data;
  int64_t stride;
  int columns;

  Row(const MatrixOperand& matrix, int64_t row, int64_t count)
      : data(matrix.rows.at<Bits>(row)),
        stride(matrix.column_stride),
        columns(static_cast<int>(count)) {}

  float operator[](int column) const {
    return column < columns ? T::widen(data[column * stride]) : -kInfinity;
  }

  /// `first` is a multiple of kSize, here and in `store`.
  Vector load(int first) const {
    Vector values;
    if (is_packed(first)) {
      const Packed packed = *reinterpret_cast<const Packed*>(data + first);
#pragma unroll
      for (int i = 0; i < kSize; ++i) values[i] = T::widen(packed[i]);
    } else {
#pragma unroll
      for (int i = 0; i < kSize; ++i) values[i] = (*this)[first + i];
    }
    return values;
  }

  void store(int first, const Vector& values) const {
    Packed packed;
#pragma unroll
    for (int i = 0; i < kSize; ++i) packed[i] = T::narrow(values[i]);
    if (is_packed(first)) {
      *reinterpret_cast<Packed*>(data + first) = packed;
      return;
    }
#pragma unroll
    for (int i = 0; i < kSize; ++i) {
      if (first + i < columns) data[(first + i) * stride] = packed[i];
    }
  }

  /// Calls visit(first column, vector) on this thread's share. Neighbours read side by side.
  template <class Visit>
  void for_each_vector(const Block& block, Visit visit) const {
    for (int first = block.thread() * kSize; first < columns; first += kThreads * kSize) {
      visit(first, load(first));
    }
  }

 private:
  bool is_packed(int first) const {
    return stride == 1 && reinterpret_cast<uintptr_t>(data) % 16 == 0 && first + kSize <= columns;
  }
};

}  // namespace rollmark::xpu
