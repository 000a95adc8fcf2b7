#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/sweep/plan.h"
#include "bench/sweep/remote_worker.h"

namespace rollmark::sweep {

/// The two workers of one device. All that is known of the device comes from them, so that this
/// process never opens a driver.
class Crew {
 public:
  /// Starts both at once and waits for them. With `echo`, their output goes to stderr.
  Crew(Device device, bool echo);

  /// Not always the one asked for: to a ROCm PyTorch, `cuda` is the AMD card.
  Device device() const { return device_; }
  const Environment& environment() const { return environment_; }
  int device_count() const { return device_count_; }
  /// Absent if no worker can tell.
  std::optional<int64_t> free_bytes() const { return free_bytes_; }

  /// Whether either worker can use the device.
  bool has_device() { return fused_obstacle().empty() || python_obstacle().empty(); }
  /// Why that worker cannot use the device; empty if it can.
  const std::string& fused_obstacle() { return fused_.greeting().obstacle; }
  const std::string& python_obstacle() { return python_.greeting().obstacle; }
  /// Why this provider cannot run, and the remedy; empty if it can.
  std::string obstacle(const Choice& choice);

  /// Stops a worker that none of these cases needs, which frees its memory.
  void keep_for(const std::vector<PlannedCase>& cases);

  /// The finished record: measured, or saying why not. Throws Interrupted.
  Record settle(const PlannedCase& planned, const Request& request);

  void dismiss();

 private:
  RemoteWorker& worker_for(std::string_view provider);
  Record outcome(const PlannedCase& planned, double timeout_seconds);

  Device device_;
  RemoteWorker python_;
  RemoteWorker fused_;
  Environment environment_;
  int device_count_ = 0;
  std::optional<int64_t> free_bytes_;
};

}  // namespace rollmark::sweep
