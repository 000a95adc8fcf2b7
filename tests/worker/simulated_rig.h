#pragma once

#include <utility>
#include <vector>

#include "bench/worker/backend_rig.h"
#include "ops/backends.h"

namespace rollmark::bench {

/// The CPU, behaving as a GPU does: work is queued, and runs when somebody waits for it. Its timer
/// counts only what `advance` and `copy_ms` add, and a nanosecond for each byte of a floor.
class QueuedRuntime : public Runtime {
 public:
  using Step = std::function<void()>;

  void queue(Step step) { stream_.push_back(std::move(step)); }
  /// As on a stream that waits for the timed one, and that nothing but the device waits for.
  void queue_aside(Step step) { side_stream_.push_back(std::move(step)); }
  void advance(double ms) {
    queue([this, ms] { now_ms_ += ms; });
  }

  std::vector<double> holds;
  ClockState clock_state;
  int64_t bytes_copied = 0;
  double copy_ms = 0;

  DeviceInfo info() override { return cpu_.info(); }
  ClockState clocks() override { return clock_state; }
  int64_t free_bytes() override { return cpu_.free_bytes(); }
  void* allocate(int64_t bytes) override { return cpu_.allocate(bytes); }
  void release(void* data) noexcept override { cpu_.release(data); }

  void copy(void* to, const void* from, int64_t bytes) override {
    synchronize();
    bytes_copied += bytes;
    now_ms_ += copy_ms;
    cpu_.copy(to, from, bytes);
  }
  uint64_t checksum(const void* data, int64_t bytes) override {
    synchronize();
    return cpu_.checksum(data, bytes);
  }
  void synchronize() override {
    for (const Step& step : std::exchange(stream_, {})) step();
    for (const Step& step : std::exchange(side_stream_, {})) step();
  }

  void fill(void* data, uint8_t byte, int64_t bytes, const Execution& /*execution*/) override {
    queue([=, this] { cpu_.fill(data, byte, bytes, {}); });
  }
  void generate(const TensorView& tensor, const Distribution& distribution,
                const Execution& /*execution*/) override {
    queue([=, this] { cpu_.generate(tensor, distribution, {}); });
  }
  void read_pass(const void* /*data*/, int64_t bytes, const Execution& /*execution*/) override {
    advance(1e-6 * static_cast<double>(bytes));
  }
  void copy_pass(void* /*to*/, const void* /*from*/, int64_t bytes,
                 const Execution& /*execution*/) override {
    advance(2e-6 * static_cast<double>(bytes));
  }

  void hold(double ms, const Execution& /*execution*/) override { holds.push_back(ms); }
  void start_timer(const Execution& /*execution*/) override {
    queue([this] { now_ms_ = 0; });
  }
  void stop_timer(const Execution& /*execution*/) override {
    queue([this] { elapsed_ms_ = now_ms_; });
  }
  double elapsed_ms() override { return elapsed_ms_; }

 private:
  Runtime& cpu_ = backend_for({}).runtime();
  std::vector<Step> stream_;
  std::vector<Step> side_stream_;
  double now_ms_ = 0;
  double elapsed_ms_ = 0;
};

class SimulatedRig : public BackendRig {
 public:
  SimulatedRig() : BackendRig({}) {}

  QueuedRuntime& runtime() override { return runtime_; }
  bool queues_work() const override { return true; }
  void flush_cache() override { ++flushes; }
  double floor_tolerance_ms(double /*floor_ms*/) const override { return floor_tolerance; }

  int flushes = 0;
  double floor_tolerance = 0;

 private:
  QueuedRuntime runtime_;
};

}  // namespace rollmark::bench
