// The small kernels around the products of linear_logp.
#include <mutex>

#include "backends/gpu/head.h"
#include "backends/gpu/launch.cuh"
#include "backends/gpu/row.cuh"
#include "backends/gpu/sparse.h"

namespace rollmark::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kValuesPerThread = 8;

template <class From, class To>
__global__ void __launch_bounds__(kThreads)
    convert_kernel(ROLLMARK_ARGUMENT Conversion conversion, int blocks_per_row,
                   int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) / blocks_per_row;
  const int block = first_block + blockIdx.x - row * blocks_per_row;
  const int first = block * kThreads * kValuesPerThread + threadIdx.x;
  const int columns = conversion.to.columns;

  // All the loads come before the first store, so that they are in flight together.
  float values[kValuesPerThread];
#pragma unroll
  for (float& value : values) value = conversion.fill;
  if (conversion.reads(row)) {
    const auto from = Row<From>::of(conversion.from, row, columns);
    const float factor = conversion.applies != nullptr ? conversion.applies->up : 1;
#pragma unroll
    for (int i = 0; i < kValuesPerThread; ++i) {
      values[i] = from[min(first + i * kThreads, columns - 1)] * factor;
    }
  }
  auto* to =
      static_cast<typename Vector<To>::Bits*>(conversion.to.data) + row * conversion.to.row_stride;
#pragma unroll
  for (int i = 0; i < kValuesPerThread; ++i) {
    if (first + i * kThreads < columns) to[first + i * kThreads] = Vector<To>::narrow(values[i]);
  }
}

template <class Step>
__global__ void row_kernel(ROLLMARK_ARGUMENT Step step, int64_t rows, int64_t first_block) {
  const int64_t row = (first_block + blockIdx.x) * kThreads + threadIdx.x;
  if (row < rows) step(row);
}

// One block.
__global__ void __launch_bounds__(kMaxThreads)
    scale_kernel(ROLLMARK_ARGUMENT LogpBackwardArgs args, GradientScale* scale,
                 int64_t /*first_block*/) {
  __shared__ float maxima[kMaxThreads / kLanes];
  float largest = 0;
  for (int64_t row = threadIdx.x; row < args.in.rows; row += kMaxThreads) {
    largest = fmaxf(largest, GradientScale::bound(args, row));
  }
  largest = warp_max(largest);
  if (lane_index() == 0) maxima[warp_index()] = largest;
  __syncthreads();
  if (threadIdx.x > 0) return;
  for (const float max : maxima) largest = fmaxf(largest, max);
  *scale = GradientScale::for_bound(largest);
}

class GpuHead final : public HeadKernels {
 public:
  GpuHead(int device, const Chip& chip) : device_(device) {
    if constexpr (!kPortable) fused_ = open_fused_head(device, chip);
  }

  FusedHead* fused() override { return fused_.get(); }
  ProductLibrary library() override { return blas().describe(); }
  DType operand_type(DType dtype) const override { return dtype; }

  void multiply(const Product& product, Scratch scratch, const Execution& execution) override {
    const DeviceScope scope(device_);
    blas().multiply(product, scratch, execution.stream);
  }

  void convert(const Conversion& conversion, const Execution& execution) override {
    const DeviceScope scope(device_);
    const Matrix& to = conversion.to;
    const auto blocks_per_row = static_cast<int>(ceil_div(to.columns, kThreads * kValuesPerThread));
    with_element_type(conversion.from.rows.dtype, [&]<class From>(From) {
      with_element_type(to.dtype, [&]<class To>(To) {
        launch("converting a matrix", convert_kernel<From, To>, to.rows * blocks_per_row,
               {kThreads / kLanes}, execution.stream, conversion, blocks_per_row);
      });
    });
  }

  void each_row(int64_t rows, const RowStep& step, const Execution& execution) override {
    const DeviceScope scope(device_);
    std::visit(
        [&]<class Step>(const Step& chosen) {
          launch("linear_logp", row_kernel<Step>, ceil_div(rows, kThreads), {kThreads / kLanes},
                 execution.stream, chosen, rows);
        },
        step);
  }

  void choose_scale(const LogpBackwardArgs& args, GradientScale* scale,
                    const Execution& execution) override {
    const DeviceScope scope(device_);
    launch("scaling gradients", scale_kernel, 1, {kMaxThreads / kLanes}, execution.stream, args,
           scale);
  }

  void sparse_logits(const SparseHead& of, float* logits, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::sparse_logits(of, logits, execution.stream);
  }

  void sparse_backward(const SparseBackward& pass, const Execution& execution) override {
    const DeviceScope scope(device_);
    gpu::sparse_backward(pass, execution.stream);
  }

 private:
  const Blas& blas() {
    const std::lock_guard lock(opening_);
    if (!blas_) {
      const DeviceScope scope(device_);
      blas_ = open_blas();
    }
    return *blas_;
  }

  int device_;
  std::unique_ptr<FusedHead> fused_;
  std::mutex opening_;
  std::unique_ptr<Blas> blas_;
};

}  // namespace

std::unique_ptr<HeadKernels> open_head(int device, const Chip& chip) {
  return std::make_unique<GpuHead>(device, chip);
}

}  // namespace rollmark::gpu
