// Which tiles of a product each pair of blocks takes. The device works it out, since only the
// device knows how many rows are live.
#pragma once

#include "backends/gpu/hopper/operands.cuh"
#include "backends/gpu/vendor.cuh"

namespace rollmark::gpu::hopper {

inline constexpr int kTileBlocks = kTile / kBlock;

/// A tile, or a part of its sum.
struct Work {
  int top;  ///< The first of its blocks of rows, counted among those that the product takes.
  int column;
  int first_step;
  int end_step;
  int part;  ///< Its place among the split sums; -1 for a whole tile.
};

struct Schedule {
  static constexpr int kBand = 8;

  int blocks;
  int across;     ///< Tiles.
  int steps;      ///< Boxes along the sum.
  int whole = 0;  ///< Tiles that are not split.
  int split = 0;  ///< Those that are, each into `ways` parts.
  int ways = 1;

  /// Tiles that would leave most `pairs` idle in the last round are split. 0 splits none.
  ROLLMARK_DEVICE Schedule(int blocks, int across, int steps, int pairs)
      : blocks(blocks), across(across), steps(steps), whole(down() * across) {
    constexpr int kFewestSteps = 4;
    const int rest = pairs > 0 ? whole % pairs : 0;
    if (rest == 0) return;
    const int in_one_round = min(pairs, fused::kMostParts) / rest;
    const int in_two_rounds = min(2 * pairs, fused::kMostParts) / rest;
    // A second round pays only if it shortens each part by more than half.
    const int best = 4 * in_two_rounds > 9 * in_one_round ? in_two_rounds : in_one_round;
    ways = max(min(best, steps / kFewestSteps), 1);
    split = ways > 1 ? rest : 0;
    whole -= split;
  }

  ROLLMARK_DEVICE int down() const { return (blocks + kTileBlocks - 1) / kTileBlocks; }
  ROLLMARK_DEVICE int count() const { return whole + split * ways; }

  /// Goes down a band of rows before it moves right, so that the tiles in work at one time share
  /// their operands in the L2 cache.
  ROLLMARK_DEVICE Work operator[](int index) const {
    Work work{0, 0, 0, steps, -1};
    if (index >= whole) {
      work.part = index - whole;
      work.first_step = steps * (work.part / split) / ways;
      work.end_step = steps * (work.part / split + 1) / ways;
      index = whole + work.part % split;
    }
    const int top = index / (kBand * across) * kBand;
    const int height = min(kBand, down() - top);
    const int within = index - top * across;
    work.top = (top + within % height) * kTileBlocks;
    work.column = within / height * kTile;
    return work;
  }
};

}  // namespace rollmark::gpu::hopper
