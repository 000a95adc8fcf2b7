#pragma once

#include "bench/worker/rig.h"

namespace rollmark::bench {

/// A rig over one of our back ends. Throws Unavailable if the device has none.
class BackendRig : public Rig {
 public:
  explicit BackendRig(Device device);
  /// Over a runtime that outlives it.
  BackendRig(Device device, Runtime& runtime);

  Device device() const override { return device_; }
  Runtime& runtime() override { return runtime_; }
  Execution execution() const override { return {}; }
  bool queues_work() const override { return !on_host(); }
  void flush_cache() override;

  Buffer allocate(DType dtype, std::span<const int64_t> shape) override;
  /// Counts memory from elsewhere as the case's, for as long as the result lives.
  Buffer adopt(const Buffer& obtained);
  void reset_memory(std::optional<int64_t> limit_bytes) override;
  int64_t peak_bytes(const std::function<void()>& call) override;

 protected:
  bool on_host() const { return device_.kind == DeviceKind::kCpu; }
  /// The memory behind `allocate`, which keeps the accounts.
  virtual Buffer obtain(DType dtype, std::span<const int64_t> shape);

 private:
  std::shared_ptr<void> raw(int64_t bytes);

  Device device_;
  Runtime& runtime_;
  int64_t flush_bytes_;
  std::shared_ptr<void> flush_buffer_;
  int64_t held_bytes_ = 0;
  std::optional<int64_t> limit_bytes_;
};

}  // namespace rollmark::bench
