// cuBLASLt is opened at run time, so that the other ops work without it, and so that a process
// with PyTorch in it keeps to the one copy.
#include <cublasLt.h>
#include <dlfcn.h>

#include <cstdlib>

#include "backends/gpu/head.h"
#include "backends/gpu/launch.cuh"

/// Declares a member that holds the library's function cublasLt<name>.
#define CUBLASLT_FUNCTION(member, name) \
  decltype(&cublasLt##name) member = reinterpret_cast<decltype(member)>(find("cublasLt" #name))

namespace rollmark::gpu {
namespace {

void* open_library() {
  const std::string file = "libcublasLt.so." + std::to_string(CUBLAS_VER_MAJOR);
  const char* home = std::getenv("CUDA_HOME");
  const std::string toolkit = home != nullptr && *home != '\0' ? home : "/usr/local/cuda";
  for (const std::string& path : {file, toolkit + "/lib64/" + file, toolkit + "/lib/" + file}) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw Unavailable("linear_logp needs " + file +
                    ", which was not found: install cuBLAS, and put its folder in LD_LIBRARY_PATH");
}

cudaDataType type_of(const Matrix& matrix) {
  if (matrix.dtype == DType::kFloat32) return CUDA_R_32F;
  return matrix.dtype == DType::kFloat16 ? CUDA_R_16F : CUDA_R_16BF;
}

/// What every row is aligned to, up to 256 bytes.
uint32_t alignment_of(const Matrix& matrix) {
  const uint64_t row_bytes = matrix.row_stride * size_of(matrix.dtype);
  return 1U << std::countr_zero(reinterpret_cast<uintptr_t>(matrix.data) | row_bytes | 256);
}

template <class Descriptor>
using Owned = std::unique_ptr<Descriptor, cublasStatus_t (*)(Descriptor*)>;

class CublasLt final : public Blas {
 public:
  CublasLt() { require(create_(&handle_), "starting"); }

  ProductLibrary describe() const override {
    return {"cublaslt", kGpuLibraryBytes, kGpuChunkBytes};
  }

  // The library reads by columns, so it sees each matrix transposed, and computes
  // out^T = right^T * left^T. It keeps its own cache of the kernels that it has chosen.
  void multiply(const Product& product, Scratch scratch, void* stream) const override {
    const auto operation = operation_of(product);
    const auto a = layout_of(product.right.matrix);
    const auto b = layout_of(product.left.matrix);
    const auto c = layout_of(product.out);
    cublasLtMatmulHeuristicResult_t choice{};
    int found = 0;
    const auto as_chosen = [&](Matrix matrix) {
      if (gives_logits(product)) matrix.rows = std::max(matrix.rows, kFewestRows);
      return layout_of(matrix);
    };
    const auto chosen_c = as_chosen(product.out);
    require(choose_(handle_, operation.get(), a.get(), as_chosen(product.left.matrix).get(),
                    chosen_c.get(), chosen_c.get(), limits_of(product, scratch).get(), 1, &choice,
                    &found),
            "choosing a kernel");
    if (found == 0) require(CUBLAS_STATUS_NOT_SUPPORTED, "choosing a kernel");

    const GradientScale unscaled;
    const GradientScale* factors = product.undoes != nullptr ? product.undoes : &unscaled;
    require(multiply_(handle_, operation.get(), &factors->down, product.right.matrix.data, a.get(),
                      product.left.matrix.data, b.get(),
                      product.accumulates ? &factors->one : &factors->zero, product.out.data,
                      c.get(), product.out.data, c.get(), &choice.algo, scratch.data, scratch.bytes,
                      static_cast<cudaStream_t>(stream)),
            "multiplying");
  }

 private:
  // A rollout's logits should be the trainer's. So their sums are never split, and their kernel is
  // one for at least so many rows: those for fewer add in another order.
  static constexpr int64_t kFewestRows = 64;
  static bool gives_logits(const Product& product) { return product.right.transposed; }

  // CUBLAS_COMPUTE_32F never rounds float32 operands to TF32.
  Owned<cublasLtMatmulDescOpaque_t> operation_of(const Product& product) const {
    auto operation = make(make_operation_, drop_operation_, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const auto set = [&](cublasLtMatmulDescAttributes_t attribute, int32_t value) {
      require(set_operation_(operation.get(), attribute, &value, sizeof(value)),
              "describing a product");
    };
    set(CUBLASLT_MATMUL_DESC_TRANSA, product.right.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_TRANSB, product.left.transposed ? CUBLAS_OP_T : CUBLAS_OP_N);
    set(CUBLASLT_MATMUL_DESC_POINTER_MODE,
        product.undoes != nullptr ? CUBLASLT_POINTER_MODE_DEVICE : CUBLASLT_POINTER_MODE_HOST);
    return operation;
  }

  Owned<cublasLtMatmulPreferenceOpaque_t> limits_of(const Product& product, Scratch scratch) const {
    auto limits = make(make_limits_, drop_limits_);
    const auto set = [&](cublasLtMatmulPreferenceAttributes_t attribute, auto value) {
      require(set_limit_(limits.get(), attribute, &value, sizeof(value)), "limiting its choice");
    };
    set(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, static_cast<uint64_t>(scratch.bytes));
    // The other schemes add the parts of a split sum in the output's type.
    set(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
        static_cast<uint32_t>(gives_logits(product) ? CUBLASLT_REDUCTION_SCHEME_NONE
                                                    : CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(product.right.matrix));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(product.left.matrix));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(product.out));
    set(CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(product.out));
    return limits;
  }

  Owned<cublasLtMatrixLayoutOpaque_t> layout_of(const Matrix& matrix) const {
    return make(make_layout_, drop_layout_, type_of(matrix), matrix.columns, matrix.rows,
                matrix.row_stride);
  }

  template <class Create, class Descriptor, class... Arguments>
  Owned<Descriptor> make(Create create, cublasStatus_t (*destroy)(Descriptor*),
                         Arguments... arguments) const {
    Descriptor* made = nullptr;
    require(create(&made, arguments...), "describing a product");
    return {made, destroy};
  }

  void require(cublasStatus_t status, const char* action) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    const std::string message = std::string("cuBLASLt, ") + action + ": " + explain_(status);
    if (status == CUBLAS_STATUS_ALLOC_FAILED) throw OutOfMemory(message);
    throw DeviceError(message);
  }

  void* find(const char* name) const {
    void* function = dlsym(library_, name);
    if (function == nullptr)
      throw Unavailable("cuBLASLt has no " + std::string(name) + ": update it");
    return function;
  }

  void* library_ = open_library();
  CUBLASLT_FUNCTION(create_, Create);
  CUBLASLT_FUNCTION(explain_, GetStatusString);
  CUBLASLT_FUNCTION(make_operation_, MatmulDescCreate);
  CUBLASLT_FUNCTION(set_operation_, MatmulDescSetAttribute);
  CUBLASLT_FUNCTION(drop_operation_, MatmulDescDestroy);
  CUBLASLT_FUNCTION(make_limits_, MatmulPreferenceCreate);
  CUBLASLT_FUNCTION(set_limit_, MatmulPreferenceSetAttribute);
  CUBLASLT_FUNCTION(drop_limits_, MatmulPreferenceDestroy);
  CUBLASLT_FUNCTION(make_layout_, MatrixLayoutCreate);
  CUBLASLT_FUNCTION(drop_layout_, MatrixLayoutDestroy);
  CUBLASLT_FUNCTION(choose_, MatmulAlgoGetHeuristic);
  CUBLASLT_FUNCTION(multiply_, Matmul);
  cublasLtHandle_t handle_ = nullptr;  // Lives as long as the process.
};

}  // namespace

std::unique_ptr<Blas> open_blas() { return std::make_unique<CublasLt>(); }

}  // namespace rollmark::gpu
