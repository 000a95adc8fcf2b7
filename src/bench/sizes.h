#pragma once

#include "base/units.h"
#include "records/record.h"
#include "rollmark/tensor.h"

namespace rollmark::bench {

/// Throws InvalidArgument unless the case is in float16, bfloat16 or float32.
DType dtype_of(const Case& of);

/// The named sizes of the case, in this order.
std::vector<int64_t> sizes(const Case& of, std::initializer_list<const char*> names);

/// The product of the named sizes. A double, so that no shape overflows it.
double product(const Case& of, std::initializer_list<const char*> names);

/// The bytes of a tensor of the case's type with the named sizes.
double tensor_bytes(const Case& of, std::initializer_list<const char*> names);

/// `bytes` as an integer, held at 2^62.
int64_t saturated(double bytes);

}  // namespace rollmark::bench
