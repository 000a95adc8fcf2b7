#pragma once

#include "backends/common/sparse_head.h"
#include "backends/cpu/kernels.h"

namespace rollmark::cpu {

void sparse_logits(const Kernels& kernels, const SparseHead& of, float* logits, int threads);
void sparse_backward(const Kernels& kernels, const SparseBackward& pass, int threads);

}  // namespace rollmark::cpu
