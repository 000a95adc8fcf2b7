#include "backends/gpu/hopper/fused_head.h"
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

__global__ void widen_kernel(ROLLMARK_ARGUMENT RowOperand bias, int64_t columns, float* wide,
                             int64_t first_tile) {
  const int64_t column = (first_tile + blockIdx.x) * kTileSize + threadIdx.x;
  wide[column] = column < columns ? bias.real(column) : 0;
}

}  // namespace

bool can_read(const Matrix& operand) {
  return (operand.dtype == DType::kFloat16 || operand.dtype == DType::kBFloat16) &&
         operand.columns > 0 && operand.column_stride == 1 && operand.row_stride % 8 == 0 &&
         operand.row_stride >= operand.columns && operand.rows < int64_t{1} << 30 &&
         reinterpret_cast<uintptr_t>(operand.data) % 16 == 0;
}

CUtensorMap box_map(const Matrix& operand) {
  static const auto encode = map_encoder();
  const cuuint64_t sizes[] = {static_cast<cuuint64_t>(operand.columns),
                              static_cast<cuuint64_t>(operand.rows)};
  const cuuint64_t row_bytes = 2 * operand.row_stride;
  const cuuint32_t box[] = {kBoxDepth, kBoxRows};
  const cuuint32_t steps[] = {1, 1};
  CUtensorMap map;
  const CUresult status =
      encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 2, operand.data, sizes, &row_bytes, box, steps,
             CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
             CU_TENSOR_MAP_L2_PROMOTION_L2_256B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  if (status != CUDA_SUCCESS) {
    throw DeviceError("describing a matrix to the copy engine: error " + std::to_string(status));
  }
  return map;
}

int64_t bias_bytes(int64_t columns) {
  return ceil_div(columns, kTileSize) * kTileSize * sizeof(float);
}

const float* widen_bias(const Matrix& bias, Scratch scratch, void* stream) {
  if (bias.data == nullptr) return nullptr;
  auto* wide = static_cast<float*>(scratch.data);
  launch("widening the bias", widen_kernel, ceil_div(bias.columns, kTileSize), {kTileSize / kLanes},
         stream, RowOperand{bias.data, bias.dtype, 1, {}, {bias.column_stride}}, bias.columns,
         wide);
  return wide;
}

}  // namespace rollmark::gpu::hopper
