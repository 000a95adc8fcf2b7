#pragma once

#include <vector>

#include "backends/common/backend.h"
#include "backends/sycl/block.h"
#include "rollmark/error.h"

namespace rollmark::xpu {

/// Intel's GPUs, numbered as PyTorch numbers them; or the CPU runtime alone, if that was asked for.
/// Throws Unavailable if there is none.
std::vector<sycl::device> find_devices();

/// A device that has what the kernels need, and our own queue on it.
class OpenDevice {
 public:
  /// Throws Unavailable, with what it lacks.
  explicit OpenDevice(const sycl::device& device);

  const sycl::device& device() const { return device_; }
  sycl::queue& queue() { return queue_; }
  DeviceInfo info() const;
  /// Execution::stream is a sycl::queue*, and null is our own.
  Stream stream(const Execution& execution);

 private:
  sycl::device device_;
  int lanes_;
  sycl::queue queue_;
};

/// Turns SYCL's exceptions into ours.
template <class Call>
auto guarded(const char* action, Call call) {
  try {
    return call();
  } catch (const sycl::exception& error) {
    const std::string message = std::string(action) + ": " + error.what();
    if (error.code() == sycl::errc::memory_allocation) throw OutOfMemory(message);
    throw DeviceError(message);
  }
}

std::unique_ptr<Runtime> open_runtime(OpenDevice& device);

}  // namespace rollmark::xpu
