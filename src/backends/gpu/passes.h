#pragma once

#include "backends/common/distribution.h"
#include "rollmark/tensor.h"

// The kernels behind Runtime. Each is queued on a stream of the current device.
namespace rollmark::gpu {

void generate(const TensorView& tensor, const Distribution& distribution, void* stream);
void add_checksum(const void* data, int64_t bytes, unsigned long long* sum, void* stream);
void read_pass(const void* data, int64_t bytes, void* stream);
void copy_pass(void* to, const void* from, int64_t bytes, void* stream);
void spin(int64_t cycles, void* stream);

}  // namespace rollmark::gpu
