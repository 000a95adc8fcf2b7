// Brings the head into the form that the products read.
#pragma once

#include <cuda.h>

#include "backends/common/fused_head.h"

namespace rollmark::gpu::hopper {

using fused::kBlock;
using fused::kTile;

/// A warp's rows of a tile.
inline constexpr int kWarpRows = 16;

/// Whether the copy engine can take this matrix: 16-bit, with dense rows aligned to 16 bytes.
bool can_copy(const Matrix& matrix);

/// Let the copy engine move boxes of `box_rows` x kBlock. A map's coordinates are the column, the
/// row and the panel.
CUtensorMap box_map(const Matrix& matrix, int box_rows = kBlock);
CUtensorMap box_map(const Chunk& chunk, int64_t rows, int box_rows = kBlock);

/// The weight's rows for the chunk's columns.
Matrix weight_of(const Head& head, const Chunk& chunk);

/// Writes the bias in float32, padded to whole tiles, if there is one.
void widen_bias(const Matrix& bias, float* wide, void* stream);

/// The blocks of rows that a product takes, in order. Only the device knows how many there are.
/// One that lies past the last row follows them, which the copy engine reads as zeros.
struct BlockList {
  int* count;
  int* blocks;
};

/// Lists the blocks in which a row has this bit of its mark set. `marks` is aligned to 16 bytes,
/// and covers whole blocks.
void list_blocks(const uint8_t* marks, int bit, int64_t rows, BlockList list, void* stream);

/// FusedScratch::rows, cut into its parts.
template <class Terms>
struct RowScratch {
  static_assert(kBlock * (sizeof(Terms) + 1) + 6 * sizeof(int) <= kBlock * fused::kRowBytes);

  Terms* terms;
  uint8_t* marks;
  BlockList live;  ///< The blocks that have work.
  BlockList redo;  ///< Those of them whose stored exponentials are of no use.

  RowScratch(void* memory, int64_t rows) {
    const int64_t blocks = ceil_div(rows, kBlock);
    terms = static_cast<Terms*>(memory);
    marks = reinterpret_cast<uint8_t*>(terms + blocks * kBlock);
    int* lists = reinterpret_cast<int*>(marks + blocks * kBlock);
    live = {lists, lists + 2};
    redo = {lists + 1, lists + 3 + blocks};
  }
};

/// The bits of a row's mark.
inline constexpr int kLive = 1;
inline constexpr int kRedo = 2;

}  // namespace rollmark::gpu::hopper
