#include "bench/worker/challenge.h"

#include <algorithm>

#include "reference/convert.h"

namespace rollmark::bench {

void apply(Runtime& runtime, const Patch& patch, std::span<const Buffer> inputs) {
  const TensorView& input = inputs[patch.input].view;
  if (patch.first < 0 || patch.first + std::ssize(patch.values) * patch.copies > input.elements()) {
    throw std::out_of_range("a workload wrote past the end of an input");
  }
  const std::vector<std::byte> once = reference::from_doubles(patch.values, input.dtype);
  const int64_t bytes = std::ssize(once) * patch.copies;
  if (bytes == 0) return;
  std::byte* start = static_cast<std::byte*>(input.data) + patch.first * size_of(input.dtype);
  runtime.copy(start, once.data(), std::ssize(once));
  for (int64_t done = std::ssize(once); done < bytes; done *= 2) {
    runtime.copy(start + done, start, std::min(done, bytes - done));
  }
}

}  // namespace rollmark::bench
