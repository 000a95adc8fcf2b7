#pragma once

#include "backends/common/distribution.h"
#include "backends/sycl/block.h"
#include "rollmark/tensor.h"

// The kernels behind Runtime. `word` is device memory.
namespace rollmark::xpu {

void generate(const TensorView& tensor, const Distribution& distribution, const Stream& stream);
void add_checksum(const void* data, int64_t bytes, uint64_t* word, const Stream& stream);
void read_pass(const void* data, int64_t bytes, uint64_t* word, const Stream& stream);
void copy_pass(void* to, const void* from, int64_t bytes, const Stream& stream);
/// Takes a time in proportion to `steps`.
sycl::event spin(int64_t steps, uint64_t* word, sycl::queue& queue);

}  // namespace rollmark::xpu
