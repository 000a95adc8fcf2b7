#include "backends/cpu/blas.h"

#include <dlfcn.h>

#include <cstdlib>

#include "rollmark/error.h"

namespace rollmark::cpu {

Blas::Blas() {
  if (const char* chosen = std::getenv("ROLLMARK_BLAS"); chosen != nullptr && *chosen != '\0') {
    if (open(chosen)) return;
    throw Unavailable(
        "linear_logp on the CPU needs a BLAS, and ROLLMARK_BLAS names no library with sgemm_: "
        "correct it or unset it");
  }
  if (open("libtorch_cpu.so", RTLD_NOLOAD)) return;
  for (const char* file : {"libopenblas.so.0", "libmkl_rt.so.2", "libblas.so.3"}) {
    if (open(file)) return;
  }
  throw Unavailable(
      "linear_logp on the CPU needs a BLAS, and none was found: install OpenBLAS (libopenblas0 on "
      "Debian and Ubuntu), or name a library in ROLLMARK_BLAS");
}

bool Blas::open(const char* file, int flags) {
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL | flags);
  if (library == nullptr) return false;
  sgemm_ = reinterpret_cast<Sgemm>(dlsym(library, "sgemm_"));
  name_ = dlsym(library, "openblas_get_num_threads") != nullptr    ? "openblas"
          : dlsym(library, "MKL_Set_Num_Threads_Local") != nullptr ? "mkl"
                                                                   : "blas";
  if (sgemm_ == nullptr) dlclose(library);
  return sgemm_ != nullptr;
}

// BLAS reads by columns, so it sees each matrix transposed, and computes out^T = right^T * left^T.
void Blas::multiply(const Product& product) const {
  const auto& [left, right, out, accumulates, undoes] = product;
  const auto m = static_cast<int>(out.columns);
  const auto n = static_cast<int>(out.rows);
  const auto k = static_cast<int>(left.transposed ? left.matrix.rows : left.matrix.columns);
  const auto right_stride = static_cast<int>(right.matrix.row_stride);
  const auto left_stride = static_cast<int>(left.matrix.row_stride);
  const auto out_stride = static_cast<int>(out.row_stride);
  const float alpha = 1;
  const float beta = accumulates ? 1 : 0;
  sgemm_(right.transposed ? "T" : "N", left.transposed ? "T" : "N", &m, &n, &k, &alpha,
         right.matrix.data, &right_stride, left.matrix.data, &left_stride, &beta, out.data,
         &out_stride, 1, 1);
}

}  // namespace rollmark::cpu
