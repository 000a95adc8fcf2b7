// HeadKernels' two calls for a SparseHead. They are queued on a stream of the current device.
#pragma once

#include "backends/common/sparse_head.h"

namespace rollmark::gpu {

void sparse_logits(const SparseHead& of, float* logits, void* stream);
void sparse_backward(const SparseBackward& pass, void* stream);

}  // namespace rollmark::gpu
