#include "backends/gpu/hopper/operands.cuh"
#include "backends/gpu/launch.cuh"

namespace rollmark::gpu::hopper {
namespace {

// Asked of the runtime, so that the plug-in loads on a machine with no driver.
auto map_encoder() {
  void* function = nullptr;
  check(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000,
                                         cudaEnableDefault),
        "finding cuTensorMapEncodeTiled");
  if (function == nullptr) throw Unavailable("the driver has no cuTensorMapEncodeTiled: update it");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

/// `panels` matrices of the first one's shape, `panel_rows` rows apart.
CUtensorMap encode_map(const Matrix& first, int64_t panels, int64_t panel_rows, int box_rows) {
  static const auto encode = map_encoder();
  const auto wide = [](int64_t value) { return static_cast<cuuint64_t>(value); };
  const cuuint64_t sizes[] = {wide(first.columns), wide(first.rows), wide(panels)};
  const cuuint64_t bytes[] = {wide(2 * first.row_stride), wide(2 * first.row_stride * panel_rows)};
  const cuuint32_t box[] = {kBlock, static_cast<cuuint32_t>(box_rows), 1};
  const cuuint32_t steps[] = {1, 1, 1};
  CUtensorMap map;
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 3, first.data, sizes, bytes, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceError("describing a matrix to the copy engine: error " + std::to_string(status));
  }
  return map;
}

__global__ void widen_kernel(ROLLMARK_ARGUMENT RowOperand bias, int64_t columns, float* wide,
                             int64_t first_tile) {
  const int64_t column = (first_tile + blockIdx.x) * kTile + threadIdx.x;
  wide[column] = column < columns ? bias.real(column) : 0;
}

// One warp, with a lane for each block.
__global__ void list_kernel(const uint8_t* marks, int bit, int blocks, BlockList list,
                            int64_t /*first_block*/) {
  int count = 0;
  for (int first = 0; first < blocks; first += kLanes) {
    const int block = first + threadIdx.x;
    uint32_t any = 0;
    if (block < blocks) {
#pragma unroll
      for (int i = 0; i < kBlock / 16; ++i) {
        const uint4 words = reinterpret_cast<const uint4*>(marks + block * kBlock)[i];
        any |= words.x | words.y | words.z | words.w;
      }
    }
    const bool marked = (any & bit * 0x01010101U) != 0;
    const uint32_t lanes = __ballot_sync(~0U, marked);
    if (marked) list.blocks[count + __popc(lanes & ((1U << threadIdx.x) - 1))] = block;
    count += __popc(lanes);
  }
  if (threadIdx.x > 0) return;
  *list.count = count;
  list.blocks[count] = blocks;
}

}  // namespace

bool can_copy(const Matrix& matrix) {
  return (matrix.dtype == DType::kFloat16 || matrix.dtype == DType::kBFloat16) &&
         matrix.columns > 0 && matrix.column_stride == 1 && matrix.row_stride % 8 == 0 &&
         matrix.row_stride >= matrix.columns && matrix.rows < int64_t{1} << 30 &&
         reinterpret_cast<uintptr_t>(matrix.data) % 16 == 0;
}

CUtensorMap box_map(const Matrix& matrix, int box_rows) {
  return encode_map(matrix, 1, matrix.rows, box_rows);
}

CUtensorMap box_map(const Chunk& chunk, int64_t rows, int box_rows) {
  return encode_map({.data = chunk.memory, .rows = rows, .columns = kBlock, .row_stride = kBlock},
                    ceil_div(chunk.count, kBlock), chunk.panel_rows, box_rows);
}

Matrix weight_of(const Head& head, const Chunk& chunk) {
  Matrix weight = head.weight;
  weight.data = static_cast<uint16_t*>(weight.data) + chunk.first * weight.row_stride;
  weight.rows = chunk.count;
  return weight;
}

void widen_bias(const Matrix& bias, float* wide, void* stream) {
  if (bias.data == nullptr) return;
  launch("widening the bias", widen_kernel, ceil_div(bias.columns, kTile), {kTile / kLanes}, stream,
         RowOperand{bias.data, bias.dtype, 1, {}, {bias.column_stride}}, bias.columns, wide);
}

void list_blocks(const uint8_t* marks, int bit, int64_t rows, BlockList list, void* stream) {
  launch("listing live rows", list_kernel, 1, {1}, stream, marks, bit,
         static_cast<int>(ceil_div(rows, kBlock)), list);
}

}  // namespace rollmark::gpu::hopper
