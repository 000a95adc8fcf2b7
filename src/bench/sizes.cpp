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

std::vector<int64_t> sizes(const Case& of, std::initializer_list<const char*> names) {
  std::vector<int64_t> result;
  for (const char* name : names) result.push_back(of.shape.at(name));
  return result;
}

double product(const Case& of, std::initializer_list<const char*> names) {
  double result = 1;
  for (const int64_t size : sizes(of, names)) result *= static_cast<double>(size);
  return result;
}

double tensor_bytes(const Case& of, std::initializer_list<const char*> names) {
  return product(of, names) * static_cast<double>(size_of(dtype_of(of)));
}

int64_t saturated(double bytes) { return static_cast<int64_t>(std::min(bytes, 0x1p62)); }

}  // namespace rollmark::bench
