#pragma once

#include "backends/common/places.h"
#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

void each_row(const Kernels& kernels, int64_t rows, const PlaceStep& step, int threads);

}  // namespace rollmark::cpu
