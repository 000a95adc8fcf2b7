// The two products that take a chunk's panels: by the weight for the hidden gradient, and by the
// hidden states for the weight's.
#include "backends/gpu/hopper/product.cuh"
#include "backends/gpu/hopper/steps.cuh"

namespace rollmark::gpu::hopper {
namespace {

/// Calls visit(element, value) over the part of the fragment that lies inside the matrix.
template <class Element, class Visit>
ROLLMARK_DEVICE void each_inside(Fragment& tile, const Matrix& matrix, Visit visit) {
  const int inside = static_cast<int>(matrix.columns) - tile.column(0);
#pragma unroll
  for (int h = 0; h < 2; ++h) {
    if (tile.row(h) >= matrix.rows) continue;
    Element* row =
        static_cast<Element*>(matrix.data) + tile.row(h) * matrix.row_stride + tile.column(0);
    tile.each(h, [&](float value, int at) {
      if (at < inside) visit(row + at, value);
    });
  }
}

/// Adds a tile to a float32 sum. Each element has one writer in a launch, so the atomic additions,
/// which need not wait for the old value, give the same bits on every run.
struct AddToSum {
  static constexpr Form kForm = Form::kByWeight;

  Matrix sum;
  float* parts;  ///< [kMostParts, kTile, kTile]
  bool starts;
  bool paired;  ///< Rows are made of aligned pairs.

  ROLLMARK_DEVICE float* part_row(int part, int row) const {
    return parts + (part * kTile + row) * kTile;
  }

  /// This thread's first value in the tile's part, or null for a whole tile.
  ROLLMARK_DEVICE float* terms(const Fragment& tile, int part, int place) const {
    if (part < 0) return nullptr;
    return part_row(part, place * kBlock + tile.row(0) % kBlock) + tile.column(0) % kTile;
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& tile, float* part, Outbox) const {
    if (part == nullptr && !paired) {
      return each_inside<float>(tile, sum, [&](float* to, float value) {
        starts ? void(*to = value) : void(atomicAdd(to, value));
      });
    }
    const int inside = static_cast<int>(sum.columns) - tile.column(0);
#pragma unroll
    for (int h = 0; h < 2; ++h) {
      if (tile.row(h) >= sum.rows) continue;
      float* row = part != nullptr ? part + 8 * h * kTile
                                   : static_cast<float*>(sum.data) + tile.row(h) * sum.row_stride +
                                         tile.column(0);
#pragma unroll
      for (int j = 0; j < Fragment::kPairs; ++j) {
        if (8 * j >= inside) break;
        auto* to = reinterpret_cast<float2*>(row + 8 * j);
        const float2 pair{tile.value[4 * j + 2 * h], tile.value[4 * j + 2 * h + 1]};
        starts || part != nullptr ? void(*to = pair) : void(atomicAdd(to, pair));
      }
    }
  }
};

constexpr int kFoldRows = 8;

// Adds up the parts of the split tiles, in order. A block takes kFoldRows rows of one.
__global__ void __launch_bounds__(kTile)
    fold_kernel(ROLLMARK_ARGUMENT Operands operands, ROLLMARK_ARGUMENT AddToSum to, int pairs,
                int64_t /*first_block*/) {
  const Schedule schedule = operands.schedule(AddToSum::kForm, pairs);
  const int tile = blockIdx.x / (kTile / kFoldRows);
  const int tile_row = blockIdx.x % (kTile / kFoldRows) * kFoldRows;
  if (tile >= schedule.split) return;
  const Work work = schedule[schedule.whole + tile];
  const int down = work.top + tile_row / kBlock;
  const int column = work.column + threadIdx.x;
  if (down >= schedule.blocks || column >= to.sum.columns) return;

  const int64_t first_row = operands.tokens.blocks[down] * kBlock + tile_row % kBlock;
  float* out = static_cast<float*>(to.sum.data) + first_row * to.sum.row_stride + column;
  const int64_t rows = to.sum.rows - first_row;
  float sums[kFoldRows];
#pragma unroll
  for (int i = 0; i < kFoldRows; ++i) {
    sums[i] = i < rows && !to.starts ? out[i * to.sum.row_stride] : 0;
  }
#pragma unroll 4
  for (int way = 0; way < schedule.ways; ++way) {
    const float* part = to.part_row(way * schedule.split + tile, tile_row) + threadIdx.x;
#pragma unroll
    for (int i = 0; i < kFoldRows; ++i) sums[i] += i < rows ? part[i * kTile] : 0;
  }
#pragma unroll
  for (int i = 0; i < kFoldRows; ++i) {
    if (i < rows) out[i * to.sum.row_stride] = sums[i];
  }
}

/// Rounds a finished tile into its matrix.
struct WriteOut {
  static constexpr Form kForm = Form::kByHidden;

  CUtensorMap map;
  Matrix out;
  const GradientScale* scale;
  bool copies;  ///< The copy engine can write `out`, and `map` is there.

  ROLLMARK_DEVICE float terms(const Fragment&, int, int) const {
    return scale != nullptr ? scale->down : 1;
  }

  template <class T>
  ROLLMARK_DEVICE void finish(Fragment& tile, float factor, Outbox outbox) const {
    if (scale != nullptr) {
#pragma unroll
      for (float& value : tile.value) value *= factor;
    }
    if (copies) {
#pragma unroll
      for (int box = 0; box < Fragment::kBoxes; ++box) {
        outbox.send<T>(tile, box, map, {tile.tile_column + box * kBlock, tile.warp_row, 0});
      }
    } else if (out.dtype == DType::kFloat32) {
      each_inside<float>(tile, out, [](float* to, float value) { *to = value; });
    } else {
      each_inside<uint16_t>(tile, out,
                            [](uint16_t* to, float value) { *to = pack(T{}, value, 0); });
    }
  }
};

}  // namespace

void multiply_by_weight(const Head& head, const Chunk& chunk, BlockList tokens, const Matrix& sum,
                        float* parts, void* stream) {
  const Operands operands{box_map(chunk, sum.rows),
                          box_map(weight_of(head, chunk)),
                          tokens,
                          static_cast<int>(ceil_div(chunk.count, kBlock)),
                          static_cast<int>(ceil_div(sum.columns, kTile)),
                          parts != nullptr};
  const bool paired =
      (reinterpret_cast<uintptr_t>(sum.data) / sizeof(float) | sum.columns | sum.row_stride) % 2 ==
      0;
  const AddToSum epilogue{sum, parts, chunk.first == 0, paired};
  const int pairs = launch_product(head.weight.dtype, operands, epilogue, stream);
  if (!operands.splits) return;
  launch("linear_logp", fold_kernel, fused::kMostParts / 2 * (kTile / kFoldRows), {kTile / kLanes},
         stream, operands, epilogue, pairs);
}

void multiply_by_hidden(const Matrix& hidden, const Chunk& chunk, BlockList tokens,
                        const GradientScale* scale, const Matrix& out, void* stream) {
  const Operands operands{box_map(chunk, hidden.rows), box_map(hidden), tokens,
                          static_cast<int>(ceil_div(chunk.count, kBlock)),
                          static_cast<int>(ceil_div(hidden.columns, kTile))};
  const bool copies = can_copy(out);
  const WriteOut epilogue{copies ? box_map(out, kWarpRows) : CUtensorMap{}, out, scale, copies};
  launch_product(hidden.dtype, operands, epilogue, stream);
}

}  // namespace rollmark::gpu::hopper
