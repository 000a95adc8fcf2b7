#pragma once

#include "backends/common/sample_args.h"
#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

void sample_rows(const Kernels& kernels, const SampleArgs& args, int threads);
void hash_rows(const Kernels& kernels, const RowHashArgs& args, int threads);

}  // namespace rollmark::cpu
