#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/sweep/ranks.h"
#include "bench/sweep/remote_worker.h"

namespace rollmark::sweep {

/// This program again, as the worker that runs our kernels.
WorkerKind fused_worker(Device device);

/// The two workers of one device. All that is known of the device comes from them, so that this
/// process never opens a driver.
class Workers {
 public:
  /// Starts both at once and waits for them. With `echo`, their output goes to stderr.
  Workers(Device device, bool echo);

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
  void stop_unneeded(const std::vector<PlannedCase>& cases);

  /// The finished record: measured, or saying why not. Throws Interrupted.
  Record measure(const PlannedCase& planned, const Request& request, const Notify& notify);

  void shut_down();

 private:
  RemoteWorker& worker_for(std::string_view provider);
  Record outcome(const PlannedCase& planned, double timeout_seconds, const Notify& notify);

  Device device_;
  RemoteWorker python_;
  RemoteWorker fused_;
  Environment environment_;
  std::string device_uuid_;
  int device_count_ = 0;
  std::optional<int64_t> free_bytes_;
};

/// The workers for --device, else for the best device that works. Under a launcher that is this
/// rank's own device, unless --device gives an index.
Workers start_workers(const Request& request, const Notify& notify);

}  // namespace rollmark::sweep
