#pragma once

#include <algorithm>

#include "backends/gpu/vendor.cuh"
#include "backends/gpu/vendor/device.cuh"
#include "rollmark/error.h"
#include "rollmark/tensor.h"

namespace rollmark::gpu {

inline void check(GPU(Error_t) status, const char* action) {
  if (status == GPU(Success)) return;
  static_cast<void>(GPU(GetLastError)());  // Or the next call would report it again.
  const std::string message = std::string(action) + ": " + GPU(GetErrorString)(status);
  if (status == GPU(ErrorMemoryAllocation)) throw OutOfMemory(message);
  throw DeviceError(message);
}

/// Makes a device the thread's current one for a scope.
class DeviceScope {
 public:
  explicit DeviceScope(int device) {
    // A thread that is bound to no device is on device 0, whichever our runtime chose last.
    if (binding_.exists()) check(GPU(GetDevice)(&before_), "finding the current device");
    moved_ = before_ != device;
    if (moved_ || !binding_.exists()) check(GPU(SetDevice)(device), "choosing the device");
  }
  DeviceScope(const DeviceScope&) = delete;
  ~DeviceScope() {
    if (moved_) binding_.restore(before_);
  }

 private:
  ThreadBinding binding_;
  int before_ = 0;
  bool moved_;
};

/// Runs kernel(arguments..., first) on `count` rows. A grid has a size limit, so a long job takes
/// several, and `first` is the number of the grid's first row.
template <class Kernel, class... Arguments>
void launch(const char* name, Kernel kernel, int64_t count, LaunchShape shape, void* stream,
            const Arguments&... arguments) {
  const int64_t per_grid = ceil_div(int64_t{1} << 21, shape.parts);
  for (int64_t first = 0; first < count; first += per_grid) {
    const int64_t teams = std::min(per_grid, count - first) * shape.parts;
    check(launch_teams(kernel, teams, shape, stream, arguments..., first), name);
  }
}

/// Calls visit(T{}) with the element type of logits.
template <class Visit>
void with_element_type(DType dtype, Visit visit) {
  if (dtype == DType::kFloat16) return visit(Half{});
  if (dtype == DType::kBFloat16) return visit(BFloat{});
  visit(float{});
}

}  // namespace rollmark::gpu
