// Reads and writes the elements of a Matrix, for the head's small kernels.
#pragma once

#include "backends/common/head.h"
#include "backends/gpu/row.cuh"

namespace rollmark::gpu {

template <class T>
ROLLMARK_DEVICE auto* address_in(const Matrix& matrix, int64_t row, int64_t column) {
  return static_cast<typename Vector<T>::Bits*>(matrix.data) + row * matrix.row_stride +
         column * matrix.column_stride;
}

template <class T>
ROLLMARK_DEVICE float read(const Matrix& matrix, int64_t row, int64_t column) {
  return Vector<T>::widen(*address_in<T>(matrix, row, column));
}

/// In whichever type the matrix has.
ROLLMARK_DEVICE float read(const Matrix& matrix, int64_t row, int64_t column) {
  if (matrix.dtype == DType::kFloat32) return read<float>(matrix, row, column);
  return matrix.dtype == DType::kFloat16 ? read<Half>(matrix, row, column)
                                         : read<BFloat>(matrix, row, column);
}

ROLLMARK_DEVICE void write(const Matrix& out, int64_t row, int64_t column, float value) {
  if (out.dtype == DType::kFloat32) {
    *address_in<float>(out, row, column) = __float_as_uint(value);
  } else {
    *address_in<Half>(out, row, column) =
        out.dtype == DType::kFloat16 ? pack(Half{}, value, 0) : pack(BFloat{}, value, 0);
  }
}

/// Whether each row is made of whole Vectors at multiples of 16 bytes, and 32 bits hold its stride.
inline bool has_whole_vectors(const Matrix& matrix) {
  const int64_t size = 16 / size_of(matrix.dtype);
  return matrix.column_stride == 1 && matrix.columns % size == 0 && matrix.row_stride % size == 0 &&
         matrix.row_stride >= 0 && matrix.row_stride < 1 << 30 &&
         reinterpret_cast<uintptr_t>(matrix.data) % 16 == 0;
}

/// The vector that starts at column `first`, with zeros past the row's end. With kWhole, the matrix
/// has_whole_vectors.
template <class T, bool kWhole>
ROLLMARK_DEVICE Vector<T> vector_at(const Matrix& matrix, unsigned row, int first) {
  Vector<T> vector{};
  if constexpr (kWhole) {
    const auto* start = static_cast<const char*>(matrix.data) + first * sizeof(T) +
                        uint64_t{row} * static_cast<unsigned>(matrix.row_stride * sizeof(T));
    if (first < matrix.columns) {
      vector = bit_copy<Vector<T>>(__ldg(reinterpret_cast<const uint4*>(start)));
    }
  } else {
#pragma unroll
    for (int i = 0; i < Vector<T>::kSize; ++i) {
      const uint32_t bits = first + i < matrix.columns ? *address_in<T>(matrix, row, first + i) : 0;
      vector.word[i * sizeof(T) / 4] |= bits << i * sizeof(T) % 4 * 8;
    }
  }
  return vector;
}

}  // namespace rollmark::gpu
