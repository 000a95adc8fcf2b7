#pragma once

#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

void logp_forward(const Kernels& kernels, const LogpArgs& args, int threads);
void logp_backward(const Kernels& kernels, const LogpBackwardArgs& args, int threads);
void statistics(const Kernels& kernels, const StatisticsArgs& args, int threads);

}  // namespace rollmark::cpu
