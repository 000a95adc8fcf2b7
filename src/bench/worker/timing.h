#pragma once

#include <vector>

#include "bench/worker/rig.h"

namespace rollmark::bench {

struct Timed {
  std::function<void()> prepare;  ///< Untimed, before each call.
  std::function<void()> call;
};

/// Counts that are not given follow from the time that a call takes.
struct Budget {
  std::optional<int64_t> warmup{};
  std::optional<int64_t> repeat{};
  double sampling_ms = 60;
  double least_warmup_ms = 200;
};

/// Decides when a warm-up may end. It cuts the time into windows, and compares the fastest call of
/// each with that of the one before: noise only ever adds time.
class Settling {
 public:
  explicit Settling(double least_ms) : least_ms_(least_ms) {}

  /// Takes note of a call that took `call_ms`, and ended `now_ms` after the warm-up began.
  void add(double call_ms, double now_ms);
  bool is_settled() const { return settled_; }
  /// Once it is settled, or has been waited for long enough.
  bool is_over() const;

 private:
  double least_ms_;
  double window_start_ms_ = 0;
  std::optional<double> fastest_ms_;  ///< In the window that is open.
  double previous_ms_ = 0;            ///< In the one before.
  int windows_ = 0;
  bool settled_ = false;
};

struct Timing {
  std::vector<double> samples_ms;
  int64_t warmup = 0;
  /// The warm-up reached its bound while the time was still changing.
  bool unsettled = false;
  /// In most samples the device waited for the host, and that time is in them.
  bool includes_host = false;
  /// Just after the last sample.
  ClockState clocks;
};

/// The one timing loop: device time with a cold cache.
Timing time_calls(Rig& rig, const Timed& timed, const Budget& budget);

/// The time of one call among many in a row, as the host sees it.
double time_host_loop(Rig& rig, const std::function<void()>& call, double latency_ms);

/// The same, for a call that cannot be repeated without `prepare`: each is waited for.
double time_host_singly(Rig& rig, const Timed& timed, double latency_ms);

/// The method of `time_calls` on this rig, as records name it.
std::string timer_name(const Rig& rig);

/// A hold long enough to queue a call that takes the host this long, within a fixed bound.
double hold_for(double host_ms);

/// How long `work` keeps the host.
double host_ms_of(const std::function<void()>& work);

}  // namespace rollmark::bench
