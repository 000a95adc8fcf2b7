#pragma once

#include <cstdint>

#include "rollmark/tensor.h"

namespace rollmark {

/// Two dimensions of memory. Strides count elements.
struct Matrix {
  void* data = nullptr;
  DType dtype = DType::kFloat32;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

/// The product whose result is the logits: hidden * weight^T + bias.
struct Head {
  Matrix hidden;  ///< [tokens, hidden]
  Matrix weight;  ///< [the columns that count, hidden]
  Matrix bias;    ///< [1, the columns that count] in any type of logits, or without data.
};

/// Device memory that a call may overwrite, aligned to 256 bytes.
struct Scratch {
  void* data = nullptr;
  int64_t bytes = 0;
};

}  // namespace rollmark
