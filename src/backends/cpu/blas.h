#pragma once

#include <string>

#include "backends/common/head_args.h"

namespace rollmark::cpu {

/// A BLAS that is opened at run time, so that the other ops work without one.
class Blas {
 public:
  /// The library that ROLLMARK_BLAS names; else the one in a PyTorch that this process has loaded,
  /// whose threads are already there; else the system's. Throws Unavailable.
  Blas();

  /// "openblas", "mkl", or "blas" for any other.
  const std::string& name() const { return name_; }
  /// All in float32, on the library's own threads.
  void multiply(const Product& product) const;

 private:
  /// The Fortran entry, since PyTorch exports no cblas_sgemm. It ends in two string lengths.
  using Sgemm = void (*)(const char*, const char*, const int*, const int*, const int*, const float*,
                         const void*, const int*, const void*, const int*, const float*, void*,
                         const int*, size_t, size_t);

  bool open(const char* file, int flags = 0);

  std::string name_;
  Sgemm sgemm_ = nullptr;
};

}  // namespace rollmark::cpu
