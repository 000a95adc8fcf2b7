#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "backends/common/backend.h"
#include "ops/backends.h"
#include "rollmark/tensor.h"

namespace rollmark::bench {

/// A dense tensor, and what keeps its memory alive.
struct Buffer {
  TensorView view;
  std::shared_ptr<void> owner;

  int64_t bytes() const { return view.elements() * size_of(view.dtype); }
};

/// The device as the harness sees it. It never loops or computes statistics.
class Rig {
 public:
  virtual ~Rig() = default;

  virtual Device device() const = 0;
  /// The clock, the waits, and the passes over memory.
  virtual Runtime& runtime() = 0;
  /// The stream that providers are expected to work on.
  virtual Execution execution() const = 0;
  /// Whether a call returns before its work is done.
  virtual bool queues_work() const = 0;
  /// Leaves nothing of a case in the cache, and nothing there to be written back.
  virtual void flush_cache() = 0;

  /// How many of this kind the machine has.
  virtual int device_count() const { return rollmark::device_count(device().kind); }
  /// The start of a record's `timer`.
  virtual std::string clock_name() const { return queues_work() ? "device-events" : "host-clock"; }
  /// By how much a real kernel may beat this rig's plain passes.
  virtual double floor_tolerance_ms(double /*floor_ms*/) const { return 0; }
  /// Calls `reading`, which may use only the runtime's `copy`, from any thread, and `checksum`.
  virtual void read_from_threads(const std::function<void()>& reading) { reading(); }

  /// Throws OutOfMemory. The buffer must not outlive the rig.
  virtual Buffer allocate(DType dtype, std::span<const int64_t> shape) = 0;
  /// Forgets what earlier cases left. From here on, going past `limit_bytes` or the device's own
  /// memory is an error that can be caught.
  virtual void reset_memory(std::optional<int64_t> limit_bytes) = 0;
  /// The most memory in use during `call`, counting live buffers and not the rig's own.
  virtual int64_t peak_bytes(const std::function<void()>& call) = 0;
};

}  // namespace rollmark::bench
