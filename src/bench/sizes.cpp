#include "bench/sizes.h"

#include <algorithm>

#include "rollmark/error.h"

namespace rollmark::bench {

DType dtype_of(const Case& of) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16, DType::kFloat32}) {
    if (of.dtype == to_string(dtype)) return dtype;
  }
  throw InvalidArgument("the dtype must be float16, bfloat16 or float32, got " + of.dtype);
}

double product(const Case& of, std::initializer_list<const char*> sizes) {
  double result = 1;
  for (const char* name : sizes) result *= static_cast<double>(of.shape.at(name));
  return result;
}

double tensor_bytes(const Case& of, std::initializer_list<const char*> sizes) {
  return product(of, sizes) * static_cast<double>(size_of(dtype_of(of)));
}

int64_t saturated(double bytes) { return static_cast<int64_t>(std::min(bytes, 0x1p62)); }

}  // namespace rollmark::bench
