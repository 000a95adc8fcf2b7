#include "bench/worker/backend_rig.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/sizes.h"
#include "bench/worker/host_memory.h"
#include "ops/backends.h"
#include "rollmark/error.h"

namespace rollmark::bench {
namespace {

// For a processor that does not tell the size of its cache.
constexpr int64_t kLeastFlushBytes = int64_t{64} << 20;

}  // namespace

BackendRig::BackendRig(Device device) : BackendRig(device, backend_for(device).runtime()) {}

BackendRig::BackendRig(Device device, Runtime& runtime)
    : device_(device),
      runtime_(runtime),
      flush_bytes_(std::max(2 * runtime_.info().cache_bytes, kLeastFlushBytes)) {
  if (!on_host()) keep_freed_host_memory();
}

void BackendRig::flush_cache() {
  if (!flush_buffer_) {
    flush_buffer_ = raw(flush_bytes_);
    // Host pages that were never written are all one page.
    runtime_.fill(flush_buffer_.get(), 1, flush_bytes_, execution());
  }
  runtime_.read_pass(flush_buffer_.get(), flush_bytes_, execution());
}

Buffer BackendRig::allocate(DType dtype, std::span<const int64_t> shape) {
  auto wanted = static_cast<double>(size_of(dtype));
  for (const int64_t size : shape) wanted *= static_cast<double>(size);
  const int64_t bytes = saturated(wanted);
  // The host would promise more than it has, and kill the process that took it at its word.
  if (bytes > limit_bytes_.value_or(saturated(kInfinity) - 1) - held_bytes_ ||
      (on_host() && bytes > runtime_.free_bytes())) {
    throw OutOfMemory(fmt::format("a tensor of {:.3g} GiB does not fit", wanted / kGiB));
  }
  return adopt(obtain(dtype, shape));
}

Buffer BackendRig::adopt(const Buffer& obtained) {
  const int64_t bytes = obtained.bytes();
  held_bytes_ += bytes;
  const auto release = [this, bytes, owner = obtained.owner](void*) { held_bytes_ -= bytes; };
  return {obtained.view, {obtained.owner.get(), release}};
}

void BackendRig::reset_memory(std::optional<int64_t> limit_bytes) {
  flush_cache();  // Its buffer is no part of a case.
  limit_bytes_ = limit_bytes;
  if (on_host()) cap_host_memory(runtime_.free_bytes(), limit_bytes);
}

int64_t BackendRig::peak_bytes(const std::function<void()>& call) {
  if (on_host()) return held_bytes_ + host_memory_growth(call);
  call();  // Our kernels allocate nothing.
  return held_bytes_;
}

Buffer BackendRig::obtain(DType dtype, std::span<const int64_t> shape) {
  Buffer buffer{TensorView::dense(nullptr, dtype, shape, device_)};
  buffer.owner = raw(buffer.bytes());
  buffer.view.data = buffer.owner.get();
  return buffer;
}

std::shared_ptr<void> BackendRig::raw(int64_t bytes) {
  return {runtime_.allocate(bytes), [&runtime = runtime_](void* data) { runtime.release(data); }};
}

}  // namespace rollmark::bench
