#include "backends/cpu/head.h"

#include "backends/cpu/blas.h"
#include "backends/cpu/host.h"
#include "backends/cpu/kernels.h"
#include "backends/cpu/pool.h"
#include "backends/cpu/sparse.h"

namespace rollmark::cpu {
namespace {

const Blas& blas() {
  static const Blas library;
  return library;
}

class CpuHead final : public HeadKernels {
 public:
  ProductLibrary library() override { return {blas().name(), 0, host_chunk_bytes(usable_cores())}; }
  DType operand_type(DType /*dtype*/) const override { return DType::kFloat32; }

  void multiply(const Product& product, Scratch /*scratch*/,
                const Execution& /*execution*/) override {
    blas().multiply(product);
  }

  void convert(const Conversion& conversion, const Execution& execution) override {
    const Kernels& kernels = active_kernels();
    const Matrix& to = conversion.to;
    if (to.columns == 0) return;
    const Row first{to.data, to.dtype, to.columns};
    float fill = conversion.fill;
    parallel_for(to.rows, threads_for(to.rows * first.bytes(), execution.threads), [&](int64_t i) {
      kernels.convert(conversion.reads(i) ? Row::of(conversion.from, i, to.columns)
                                          : Row{&fill, DType::kFloat32, to.columns, 0},
                      {first.address(i * to.row_stride), to.dtype, to.columns});
    });
  }

  void each_row(int64_t rows, const RowStep& step, const Execution& /*execution*/) override {
    std::visit([&](const auto& chosen) { parallel_for(rows, 1, chosen); }, step);
  }

  void sparse_logits(const SparseHead& of, float* logits, const Execution& execution) override {
    cpu::sparse_logits(active_kernels(), of, logits, execution.threads);
  }

  void sparse_backward(const SparseBackward& pass, const Execution& execution) override {
    cpu::sparse_backward(active_kernels(), pass, execution.threads);
  }
};

}  // namespace

std::unique_ptr<HeadKernels> open_head() { return std::make_unique<CpuHead>(); }

}  // namespace rollmark::cpu
