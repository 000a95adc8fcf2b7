#include "backends/gpu/launch.cuh"
#include "backends/gpu/passes.h"
#include "backends/gpu/row.cuh"

namespace rollmark::gpu {
namespace {

constexpr int kThreads = 256;
constexpr int kEach = 4;

/// The i-th of a thread's kEach items.
ROLLMARK_DEVICE int64_t item(int64_t first_block, int i) {
  return ((first_block + blockIdx.x) * kEach + i) * kThreads + threadIdx.x;
}

template <class Kernel, class... Arguments>
void launch_items(const char* name, Kernel kernel, int64_t items, void* stream,
                  const Arguments&... arguments) {
  launch(name, kernel, std::max<int64_t>(ceil_div(items, kEach * kThreads), 1), {kThreads / kLanes},
         stream, arguments...);
}

template <class T>
__global__ void generate_reals(void* data, int64_t count, Distribution from, int64_t first_block) {
  auto* out = static_cast<typename Vector<T>::Bits*>(data);
  for (int i = 0; i < kEach; ++i) {
    const int64_t pair = item(first_block, i);
    float values[2];
    from.real_pair(pair, values);
    if (2 * pair < count) out[2 * pair] = Vector<T>::narrow(values[0]);
    if (2 * pair + 1 < count) out[2 * pair + 1] = Vector<T>::narrow(values[1]);
  }
}

template <class Id>
__global__ void generate_ids(void* data, int64_t count, Distribution from, int64_t first_block) {
  for (int i = 0; i < kEach; ++i) {
    const int64_t index = item(first_block, i);
    if (index < count) static_cast<Id*>(data)[index] = static_cast<Id>(from.id(index));
  }
}

__global__ void checksum_kernel(const void* data, int64_t bytes, unsigned long long* total,
                                int64_t first_block) {
  unsigned long long sum = 0;
  for (int i = 0; i < kEach; ++i) {
    const int64_t index = item(first_block, i);
    const int64_t left = bytes - 8 * index;
    uint64_t word = left >= 8 ? static_cast<const uint64_t*>(data)[index] : 0;
    for (int byte = 0; left < 8 && byte < left; ++byte) {
      word |= uint64_t{static_cast<const uint8_t*>(data)[8 * index + byte]} << 8 * byte;
    }
    if (left > 0) sum += checksum_term(word, index);
  }
  sum = warp_sum(sum);
  if (lane_index() == 0) atomicAdd(total, sum);
}

__device__ uint32_t sink;

// Plain loads, since this pass is also the flush. Streaming loads are the first to leave the L2
// cache, and would push nothing else out.
__global__ void read_kernel(const uint4* data, int64_t count, int64_t first_block) {
  uint4 loaded[kEach] = {};
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    if (item(first_block, i) < count) loaded[i] = data[item(first_block, i)];
  }
  uint32_t mixed = 0;
#pragma unroll
  for (const uint4& v : loaded) mixed ^= v.x ^ v.y ^ v.z ^ v.w;
  // Next to never true, but the compiler cannot know, so every load stays.
  if (mixed == 0x9E3779B9) sink = mixed;
}

__global__ void copy_kernel(uint4* to, const uint4* from, int64_t bytes, int64_t first_block) {
  const int64_t count = bytes / 16;
  uint4 loaded[kEach];
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    if (item(first_block, i) < count) loaded[i] = from[item(first_block, i)];
  }
#pragma unroll
  for (int i = 0; i < kEach; ++i) {
    if (item(first_block, i) < count) to[item(first_block, i)] = loaded[i];
  }
  if (const int64_t byte = item(first_block, 0); byte < bytes % 16) {
    reinterpret_cast<char*>(to + count)[byte] = reinterpret_cast<const char*>(from + count)[byte];
  }
}

__global__ void spin_kernel(int64_t cycles, int64_t /*first_block*/) {
  const int64_t start = clock64();
  while (clock64() - start < cycles) {
  }
}

}  // namespace

void generate(const TensorView& tensor, const Distribution& distribution, void* stream) {
  const int64_t count = tensor.elements();
  if (distribution.kind == Distribution::Kind::kIds) {
    const auto kernel =
        tensor.dtype == DType::kInt32 ? generate_ids<int32_t> : generate_ids<int64_t>;
    return launch_items("making ids", kernel, count, stream, tensor.data, count, distribution);
  }
  with_element_type(tensor.dtype, [&]<class T>(T) {
    launch_items("making inputs", generate_reals<T>, ceil_div(count, 2), stream, tensor.data, count,
                 distribution);
  });
}

void add_checksum(const void* data, int64_t bytes, unsigned long long* sum, void* stream) {
  launch_items("checksum", checksum_kernel, ceil_div(bytes, 8), stream, data, bytes, sum);
}

void read_pass(const void* data, int64_t bytes, void* stream) {
  launch_items("read pass", read_kernel, bytes / 16, stream, static_cast<const uint4*>(data),
               bytes / 16);
}

void copy_pass(void* to, const void* from, int64_t bytes, void* stream) {
  launch_items("copy pass", copy_kernel, bytes / 16, stream, static_cast<uint4*>(to),
               static_cast<const uint4*>(from), bytes);
}

void spin(int64_t cycles, void* stream) {
  launch("holding the stream", spin_kernel, 1, {1}, stream, cycles);
}

}  // namespace rollmark::gpu
