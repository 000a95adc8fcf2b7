#include "backends/sycl/passes.h"

#include "backends/sycl/row.h"

namespace rollmark::xpu {
namespace {

using Chunk = sycl::vec<uint32_t, 4>;

/// Queues visit(index) for each index under `count`.
template <class Visit>
void for_each_index(const Stream& stream, int64_t count, Visit visit) {
  constexpr int64_t kEach = 8;
  launch(stream, ceil_div(count, kEach * kThreads), [=](const Block& block, int64_t number) {
#pragma unroll
    for (int i = 0; i < kEach; ++i) {
      const int64_t index = (number * kEach + i) * kThreads + block.thread();
      if (index < count) visit(index);
    }
  });
}

}  // namespace

void generate(const TensorView& tensor, const Distribution& distribution, const Stream& stream) {
  const int64_t count = tensor.elements();
  void* data = tensor.data;
  const DType dtype = tensor.dtype;
  const auto put = [=](int64_t index, float value) {
    with_element_type(dtype, [&]<class T>(T) {
      if (index < count) static_cast<typename T::Bits*>(data)[index] = T::narrow(value);
    });
  };
  if (distribution.kind != Distribution::Kind::kIds) {
    return for_each_index(stream, ceil_div(count, 2), [=](int64_t pair) {
      float values[2];
      distribution.real_pair(pair, values);
      put(2 * pair, values[0]);
      put(2 * pair + 1, values[1]);
    });
  }
  for_each_index(stream, count, [=](int64_t index) {
    if (dtype == DType::kInt32) {
      static_cast<int32_t*>(data)[index] = static_cast<int32_t>(distribution.id(index));
    } else {
      static_cast<int64_t*>(data)[index] = distribution.id(index);
    }
  });
}

void add_checksum(const void* data, int64_t bytes, uint64_t* word, const Stream& stream) {
  constexpr int64_t kWordsPerBlock = 64 * kThreads;
  const int64_t words = ceil_div(bytes, 8);
  launch(stream, ceil_div(words, kWordsPerBlock), [=](const Block& block, int64_t number) {
    const int64_t end = sycl::min(words, (number + 1) * kWordsPerBlock);
    uint64_t sum = 0;
    for (int64_t i = number * kWordsPerBlock + block.thread(); i < end; i += kThreads) {
      const int64_t left = bytes - 8 * i;
      uint64_t value = left >= 8 ? static_cast<const uint64_t*>(data)[i] : 0;
      for (int byte = 0; left < 8 && byte < left; ++byte) {
        value |= uint64_t{static_cast<const uint8_t*>(data)[8 * i + byte]} << 8 * byte;
      }
      sum += checksum_term(value, i);
    }
    sum = block.sum(sum);
    if (block.thread() > 0) return;
    sycl::atomic_ref<uint64_t, sycl::memory_order::relaxed, sycl::memory_scope::device>{* word} +=
        sum;
  });
}

void read_pass(const void* data, int64_t bytes, uint64_t* word, const Stream& stream) {
  for_each_index(stream, bytes / 16, [=](int64_t index) {
    const Chunk chunk = static_cast<const Chunk*>(data)[index];
    // Next to never true, but the compiler cannot know, so every load stays.
    if ((chunk[0] ^ chunk[1] ^ chunk[2] ^ chunk[3]) == 0x9E3779B9) *word = index;
  });
}

void copy_pass(void* to, const void* from, int64_t bytes, const Stream& stream) {
  for_each_index(stream, ceil_div(bytes, 16), [=](int64_t index) {
    if (16 * index + 16 <= bytes) {
      static_cast<Chunk*>(to)[index] = static_cast<const Chunk*>(from)[index];
      return;
    }
    for (int64_t byte = 16 * index; byte < bytes; ++byte) {
      static_cast<char*>(to)[byte] = static_cast<const char*>(from)[byte];
    }
  });
}

sycl::event spin(int64_t steps, uint64_t* word, sycl::queue& queue) {
  return queue.single_task([=] {
    uint64_t state = *word;
    for (int64_t step = 0; step < steps; ++step) state = checksum_term(state, step);
    *word = state;
  });
}

}  // namespace rollmark::xpu
