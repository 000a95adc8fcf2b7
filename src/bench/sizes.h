#pragma once

#include "records/record.h"
#include "rollmark/tensor.h"

namespace rollmark::bench {

/// Throws InvalidArgument unless the case is in float16, bfloat16 or float32.
DType dtype_of(const Case& of);

/// The product of the named sizes. A double, so that no shape overflows it.
double product(const Case& of, std::initializer_list<const char*> sizes);

/// The bytes of a tensor of the case's type with those sizes.
double tensor_bytes(const Case& of, std::initializer_list<const char*> sizes);

/// `bytes` as an integer, held at 2^62.
int64_t saturated(double bytes);

}  // namespace rollmark::bench
