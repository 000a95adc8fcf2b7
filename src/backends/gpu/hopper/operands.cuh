// Brings the head into the form that the product reads.
#pragma once

#include <cuda.h>

#include "backends/common/head.h"

namespace rollmark::gpu::hopper {

inline constexpr int kTileSize = 256;
inline constexpr int kBoxRows = 128;  // A block's rows, and its half of the pair's columns.
inline constexpr int kBoxDepth = 64;

/// Lets the copy engine fetch boxes of the operand.
CUtensorMap box_map(const Matrix& operand);

/// The start of the scratch that widen_bias takes.
int64_t bias_bytes(int64_t columns);

/// The bias in float32, padded to whole tiles; null if there is none.
const float* widen_bias(const Matrix& bias, Scratch scratch, void* stream);

}  // namespace rollmark::gpu::hopper
