#pragma once

#include <stdexcept>

#include "kernels/device.h"
#include "rollmark/linear.h"

namespace rollmark::test {

/// Full of NaN, starting at an odd address, and followed by bytes that must not change.
class Workspace {
 public:
  Workspace(const LinearPlan& plan, bool least)
      : Workspace(least ? plan.minimum_bytes : plan.recommended_bytes) {}
  explicit Workspace(int64_t bytes) : bytes_(bytes), memory_(allocate(1 + bytes_ + kGuard)) {
    runtime().fill(memory_.get(), 0xFF, 1 + bytes_ + kGuard, {});
  }

  std::span<std::byte> span() const { return {memory_.get() + 1, static_cast<size_t>(bytes_)}; }

  void check_guard() const {
    if (download(memory_.get() + 1 + bytes_, kGuard) != Bytes(kGuard, std::byte{0xFF})) {
      throw std::runtime_error("a write past the end of the workspace");
    }
  }

 private:
  static constexpr int64_t kGuard = 1024;

  int64_t bytes_;
  std::shared_ptr<std::byte> memory_;
};

}  // namespace rollmark::test
