// A thread's share of a product's tile, and its way out to memory.
#pragma once

#include "backends/gpu/hopper/instructions.cuh"
#include "backends/gpu/hopper/operands.cuh"
#include "backends/gpu/team.cuh"

namespace rollmark::gpu::hopper {

/// value[4 * j + 2 * h + e] is in row(h) and column(j) + e. Four lanes, a quad, share each row.
struct Fragment {
  static constexpr int kPairs = kTile / 8;
  static constexpr int kBoxes = kTile / kBlock;

  float value[128];
  int warp_row;
  int tile_column;

  ROLLMARK_DEVICE int row(int h) const { return warp_row + lane_index() / 4 + 8 * h; }
  ROLLMARK_DEVICE int column(int j) const { return tile_column + 8 * j + 2 * (threadIdx.x % 4); }

  /// Whether this thread has the column that lies so far past column(0).
  ROLLMARK_DEVICE static bool holds(int offset) { return (offset & ~0xF9) == 0; }

  /// Calls visit(value, column - column(0)) over one row of one box of kBlock columns.
  template <class Visit>
  ROLLMARK_DEVICE void each(int h, int box, Visit visit) {
    constexpr int kValues = 2 * kPairs / kBoxes;
#pragma unroll
    for (int i = box * kValues; i < (box + 1) * kValues; ++i) {
      visit(value[i / 2 * 4 + 2 * h + i % 2], i / 2 * 8 + i % 2);
    }
  }

  template <class Visit>
  ROLLMARK_DEVICE void each(int h, Visit visit) {
#pragma unroll
    for (int box = 0; box < kBoxes; ++box) each(h, box, visit);
  }

  /// Puts -inf in the columns from `columns` on.
  ROLLMARK_DEVICE void end_at(int columns) {
    if (tile_column + kTile <= columns) return;
    const int inside = columns - column(0);
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      each(h, [&](float& logit, int at) { logit = at < inside ? logit : -kInfinity; });
    }
  }

  /// `bias` is from widen_bias, or null.
  ROLLMARK_DEVICE void add(const float* bias) {
    if (bias == nullptr) return;
#pragma unroll
    for (int j = 0; j < kPairs; ++j) {
      const float2 pair = __ldg(reinterpret_cast<const float2*>(bias + column(j)));
#pragma unroll
      for (int i = 0; i < 4; ++i) value[4 * j + i] += i % 2 == 0 ? pair.x : pair.y;
    }
  }
};

/// A warp's two boxes of shared memory. It fills one while the copy engine drains the other.
struct Outbox {
  static constexpr int kBoxBytes = kWarpRows * kBlock * 2;
  static constexpr int kBytes = 2 * kBoxBytes;

  uint32_t address;

  /// Rounds one box of the fragment to T, and sends it to `at`. Called by the whole warp, for each
  /// of a tile's boxes in order.
  template <class T>
  ROLLMARK_DEVICE void send(const Fragment& from, int box, const CUtensorMap& map, int3 at) const {
    const uint32_t start = open(box);
    const int row = lane_index() % kWarpRows;
#pragma unroll
    for (int vector = 0; vector < 8; vector += 2) {
      uint32_t words[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        const int first = 4 * (8 * box + vector) + 2 * i;
        words[i] = pack(T{}, from.value[first], from.value[first + 1]);
      }
      write_matrices(start + place(row, vector + lane_index() / kWarpRows), words);
    }
    close(start, map, at);
  }

  /// The same, into a chunk's panels.
  template <class T>
  ROLLMARK_DEVICE void send_to_panel(const Fragment& from, int box, const CUtensorMap& map) const {
    send<T>(from, box, map, {0, from.warp_row, from.tile_column / kBlock + box});
  }

  /// Sends the whole fragment unrounded, to a matrix whose map counts each float as two columns.
  ROLLMARK_DEVICE void send_floats(const Fragment& from, const CUtensorMap& map) const {
#pragma unroll
    for (int box = 0; box < 2 * Fragment::kBoxes; ++box) {
      const uint32_t start = open(box) + threadIdx.x % 2 * sizeof(float2);
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int first = 16 * box + 2 * i;
        write_pair(start + place(lane_index() / 4 + i % 2 * 8, i / 2 * 2 + threadIdx.x % 4 / 2),
                   from.value[first], from.value[first + 1]);
      }
      close(start, map, {2 * from.tile_column + box * kBlock, from.warp_row, 0});
    }
  }

 private:
  /// Where a row's 16-byte vector lies in a box, under the copy engine's swizzle.
  ROLLMARK_DEVICE static int place(int row, int vector) {
    return row * 128 + (vector ^ row % 8) * 16;
  }

  ROLLMARK_DEVICE uint32_t open(int box) const {
    if (lane_index() == 0) await_stores<1>();
    __syncwarp();
    return address + box % 2 * kBoxBytes;
  }

  ROLLMARK_DEVICE static void close(uint32_t start, const CUtensorMap& map, int3 at) {
    publish_writes();
    __syncwarp();
    if (lane_index() == 0) store_box(map, at, start);
  }
};

}  // namespace rollmark::gpu::hopper
