// The steps of common/places.h. A block of one warp takes a row.
#include "backends/common/place_steps.h"
#include "backends/gpu/kernels.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/row.cuh"

namespace rollmark::gpu {
namespace {

/// The Group of place_steps.h.
struct Warp {
  static constexpr int kLanes = gpu::kLanes;

  int* table;

  ROLLMARK_DEVICE static int lane() { return threadIdx.x; }
  ROLLMARK_DEVICE static void sync() { __syncthreads(); }
  ROLLMARK_DEVICE static float sum(float value) { return warp_sum(value); }
  ROLLMARK_DEVICE static float max(float value) { return warp_max(value); }
  ROLLMARK_DEVICE static int max(int value) { return warp_max(value); }

  ROLLMARK_DEVICE static int claim(int& slot, int value) { return atomicCAS(&slot, -1, value); }
  ROLLMARK_DEVICE static void lower(int& slot, int value) { atomicMin(&slot, value); }
  ROLLMARK_DEVICE static void raise(int& slot, int value) { atomicMax(&slot, value); }

  ROLLMARK_DEVICE static float capped(float logit, float softcap) {
    return soft_capped(logit, softcap);
  }

  ROLLMARK_DEVICE static void store(const MatrixOperand& matrix, int64_t row, int64_t column,
                                    float value) {
    const RowOperand& rows = matrix.rows;
    const int64_t at = rows.offset(row) + column * matrix.column_stride;
    if (rows.dtype == DType::kFloat32) {
      static_cast<float*>(rows.data)[at] = value;
    } else {
      static_cast<uint16_t*>(rows.data)[at] = rows.dtype == DType::kFloat16
                                                  ? Vector<Half>::narrow(value)
                                                  : Vector<BFloat>::narrow(value);
    }
  }
};

template <class Step>
__global__ void __launch_bounds__(kLanes)
    places_kernel(ROLLMARK_ARGUMENT Step step, int64_t first_row) {
  __shared__ int table[kPlaceTable];
  run(step, first_row + blockIdx.x, Warp{table});
}

}  // namespace

void each_row(int64_t rows, const PlaceStep& step, void* stream) {
  std::visit(
      [&]<class Step>(const Step& chosen) {
        launch("score", places_kernel<Step>, rows, {1}, stream, chosen);
      },
      step);
}

}  // namespace rollmark::gpu
