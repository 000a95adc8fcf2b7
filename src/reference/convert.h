#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "rollmark/tensor.h"

namespace rollmark::reference {

/// Element `index` of a host array of any type.
double load(const void* data, DType dtype, int64_t index);

/// Writes element `index` of a host array. Floating-point types round once, to nearest even, and
/// overflow to infinity. For the other types `value` must be one that they hold.
void store(void* data, DType dtype, int64_t index, double value);

/// `value` as `dtype` would hold it.
double round_to(DType dtype, double value);

/// The first `count` elements of a dense host array.
std::vector<double> to_doubles(const void* data, DType dtype, int64_t count);

/// A dense host array of `dtype`.
std::vector<std::byte> from_doubles(std::span<const double> values, DType dtype);

}  // namespace rollmark::reference
