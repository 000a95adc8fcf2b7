#include "kernels/device.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <stdexcept>

#include "backends/common/switches.h"
#include "ops/backends.h"

namespace rollmark::test {
namespace {

constexpr int64_t kGuardBytes = 256;

std::string listed(std::span<const int64_t> values) {
  std::string text;
  for (const int64_t value : values) text += (text.empty() ? "" : ", ") + std::to_string(value);
  return "[" + text + "]";
}

// Calls visit(offset in memory, offset in a dense row, bytes) for each unbroken run of a row.
template <class Visit>
void for_each_run(const TensorView& view, int64_t row_start, Visit visit) {
  const int64_t size = size_of(view.dtype);
  const int64_t columns = view.shape[view.rank - 1];
  const int64_t stride = view.strides[view.rank - 1];
  if (stride == 1) return visit(row_start, 0, columns * size);
  for (int64_t i = 0; i < columns; ++i) visit(row_start + i * stride * size, i * size, size);
}

int64_t row_bytes(const TensorView& view) {
  return view.shape[view.rank - 1] * size_of(view.dtype);
}

}  // namespace

Device& device() {
  static Device under_test;
  return under_test;
}

Runtime& runtime() { return backend_for(device()).runtime(); }

bool on_gpu() {
  if (device().kind == DeviceKind::kXpu) return !is_on(kSyclCpuSwitch);
  return device().kind != DeviceKind::kCpu;
}

std::shared_ptr<std::byte> allocate(int64_t bytes) {
  Runtime* owner = &runtime();
  return {static_cast<std::byte*>(owner->allocate(bytes)),
          [owner](std::byte* data) { owner->release(data); }};
}

Bytes download(const void* data, int64_t bytes) {
  Bytes host(bytes);
  runtime().copy(host.data(), data, bytes);
  return host;
}

std::string describe(const TensorView& view) {
  return fmt::format("{} {} strides {} at byte {} of 16", to_string(view.dtype),
                     listed(std::span(view.shape).first(view.rank)),
                     listed(std::span(view.strides).first(view.rank)),
                     reinterpret_cast<uintptr_t>(view.data) % 16);
}

DeviceTensor::DeviceTensor(DType dtype, const Layout& layout, std::byte poison, int64_t guard)
    : poison_(poison), view_(TensorView::dense(nullptr, dtype, layout.shape, device())) {
  int64_t first = layout.misalignment;
  int64_t extent = layout.misalignment + 1;
  for (int dim = 0; dim < view_.rank; ++dim) {
    view_.strides[dim] = layout.strides.at(dim);
    const int64_t reach = std::max<int64_t>(layout.shape[dim] - 1, 0) * layout.strides[dim];
    extent += std::abs(reach);
    if (reach < 0) first -= reach;
  }
  bytes_ = (extent * size_of(dtype) + 15) / 16 * 16 + 2 * guard;
  memory_ = allocate(bytes_);
  view_.data = memory_.get() + guard + first * size_of(dtype);
}

DeviceTensor DeviceTensor::input(DType dtype, const Layout& layout,
                                 std::span<const std::byte> elements) {
  DeviceTensor tensor(dtype, layout, std::byte{0xFF}, 0);
  Bytes image(tensor.bytes_, tensor.poison_);
  int64_t previous = -1;
  for (int64_t row = 0; row < tensor.row_count(); ++row) {
    const int64_t start = tensor.row_start(row);
    if (start == previous) continue;
    previous = start;
    const std::byte* source = &elements[row * row_bytes(tensor.view_) % elements.size()];
    for_each_run(tensor.view_, start, [&](int64_t at, int64_t dense, int64_t bytes) {
      std::memcpy(&image[at], source + dense, bytes);
    });
  }
  runtime().copy(tensor.memory_.get(), image.data(), tensor.bytes_);
  return tensor;
}

DeviceTensor DeviceTensor::output(DType dtype, const Layout& layout) {
  DeviceTensor tensor(dtype, layout, std::byte{0x7B}, kGuardBytes);
  runtime().fill(tensor.memory_.get(), static_cast<uint8_t>(tensor.poison_), tensor.bytes_, {});
  return tensor;
}

Bytes DeviceTensor::read() const {
  Bytes image = download(memory_.get(), bytes_);
  Bytes elements(view_.elements() * size_of(view_.dtype));
  for (int64_t row = 0; row < row_count(); ++row) {
    std::byte* target = &elements[row * row_bytes(view_)];
    for_each_run(view_, row_start(row), [&](int64_t at, int64_t dense, int64_t bytes) {
      std::memcpy(target + dense, &image[at], bytes);
      std::memset(&image[at], static_cast<int>(poison_), bytes);
    });
  }
  const auto stray = std::ranges::find_if(image, [&](std::byte byte) { return byte != poison_; });
  if (stray != image.end()) {
    throw std::runtime_error(fmt::format("a stray write at byte {} from the first element of {}",
                                         stray - image.begin() - row_start(0), describe(view_)));
  }
  return elements;
}

int64_t DeviceTensor::row_count() const {
  return view_.elements() == 0 ? 0 : view_.elements() / view_.shape[view_.rank - 1];
}

int64_t DeviceTensor::row_start(int64_t row) const {
  int64_t offset = 0;
  for (int dim = view_.rank - 2; dim >= 0 && row > 0; --dim) {
    offset += row % view_.shape[dim] * view_.strides[dim];
    row /= view_.shape[dim];
  }
  return static_cast<std::byte*>(view_.data) - memory_.get() + offset * size_of(view_.dtype);
}

}  // namespace rollmark::test
