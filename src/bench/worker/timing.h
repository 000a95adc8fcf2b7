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
  double least_warmup_ms = 0;
};

struct Timing {
  std::vector<double> samples_ms;
  int64_t warmup = 0;
  /// In most samples the device waited for the host, and that time is in them.
  bool includes_host = false;
  /// Just after the last sample.
  ClockState clocks;
};

/// The one timing loop: device time with a cold cache.
Timing time_calls(Rig& rig, const Timed& timed, const Budget& budget);

/// The time of one call among many in a row, as the host sees it.
double time_host_loop(Rig& rig, const std::function<void()>& call, double latency_ms);

/// The method of `time_calls` on this rig, as records name it.
std::string timer_name(const Rig& rig);

/// A hold long enough to queue a call that takes the host this long, within a fixed bound.
double hold_for(double host_ms);

/// How long `work` keeps the host.
double host_ms_of(const std::function<void()>& work);

}  // namespace rollmark::bench
