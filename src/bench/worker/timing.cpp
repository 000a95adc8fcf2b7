#include "bench/worker/timing.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "records/statistics.h"

namespace rollmark::bench {
namespace {

constexpr double kWindowMs = 40;
constexpr double kSettledWithin = 0.05;
constexpr double kLongestWarmupMs = 1000;
constexpr int kFewestWindows = 4;  // Before giving up, where one call takes most of that time.
constexpr int64_t kFewestSamples = 10;
constexpr int64_t kMostSamples = 100;
constexpr double kShortestHoldMs = 0.1;
constexpr double kLongestHoldMs = 10;
constexpr double kHostLoopMs = 4;
constexpr size_t kHostLoops = 3;
constexpr double kLongestHostLoop = 100;

class Stopwatch {
 public:
  double ms() const {
    return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

struct Sample {
  double device_ms;
  bool late;  ///< The host outlasted even the longest hold.
};

/// Takes samples, with a hold that grows until it hides the launch.
class Sampler {
 public:
  Sampler(Rig& rig, const Timed& timed) : rig_(rig), timed_(timed) {}

  Sample next() {
    Runtime& runtime = rig_.runtime();
    const Execution execution = rig_.execution();
    while (true) {
      timed_.prepare();
      rig_.flush_cache();
      const Stopwatch watch;
      runtime.hold(hold_ms_, execution);
      runtime.start_timer(execution);
      timed_.call();
      runtime.stop_timer(execution);
      const double host_ms = watch.ms();
      runtime.synchronize();
      // The hold may have run out before the call was queued. Try a longer one, if there is one.
      const bool late = rig_.queues_work() && host_ms > hold_ms_;
      if (!late || hold_ms_ >= kLongestHoldMs) return {runtime.elapsed_ms(), late};
      hold_ms_ = hold_for(host_ms);
    }
  }

 private:
  Rig& rig_;
  const Timed& timed_;
  double hold_ms_ = kShortestHoldMs;
};

void warm_up(Rig& rig, const Timed& timed, const Budget& budget, Timing& timing) {
  if (budget.warmup) {
    for (; timing.warmup < *budget.warmup; ++timing.warmup) {
      timed.prepare();
      timed.call();
      rig.runtime().synchronize();
    }
    return;
  }
  const Stopwatch watch;
  Settling settling(budget.least_warmup_ms);
  for (Sampler sampler(rig, timed); !settling.is_over(); ++timing.warmup) {
    const double ms = sampler.next().device_ms;
    settling.add(ms, watch.ms());
  }
  timing.unsettled = !settling.is_settled();
}

}  // namespace

void Settling::add(double call_ms, double now_ms) {
  const double fastest = std::min(call_ms, fastest_ms_.value_or(call_ms));
  fastest_ms_ = fastest;
  if (now_ms < window_start_ms_ + kWindowMs) return;
  settled_ = windows_ > 0 && now_ms >= least_ms_ &&
             std::abs(fastest - previous_ms_) <= kSettledWithin * fastest;
  ++windows_;
  previous_ms_ = fastest;
  fastest_ms_.reset();
  window_start_ms_ = now_ms;
}

bool Settling::is_over() const {
  return settled_ || (window_start_ms_ >= kLongestWarmupMs && windows_ >= kFewestWindows);
}

Timing time_calls(Rig& rig, const Timed& timed, const Budget& budget) {
  Timing timing;
  warm_up(rig, timed, budget, timing);
  const Stopwatch watch;
  const auto enough = [&] {
    const int64_t taken = std::ssize(timing.samples_ms);
    if (budget.repeat) return taken >= *budget.repeat;
    return taken >= kMostSamples || (taken >= kFewestSamples && watch.ms() >= budget.sampling_ms);
  };
  int64_t late = 0;
  for (Sampler sampler(rig, timed); !enough();) {
    const Sample sample = sampler.next();
    late += sample.late ? 1 : 0;
    timing.samples_ms.push_back(sample.device_ms);
  }
  timing.includes_host = 2 * late > std::ssize(timing.samples_ms);
  timing.clocks = rig.runtime().clocks();
  return timing;
}

double time_host_loop(Rig& rig, const std::function<void()>& call, double latency_ms) {
  const auto calls = static_cast<int>(std::clamp(kHostLoopMs / latency_ms, 1.0, kLongestHostLoop));
  std::vector<double> loops(latency_ms < 4 * kHostLoopMs ? kHostLoops : 1);
  rig.runtime().synchronize();
  for (double& per_call : loops) {
    const Stopwatch watch;
    for (int i = 0; i < calls; ++i) call();
    rig.runtime().synchronize();
    per_call = watch.ms() / calls;
  }
  return median(loops);
}

double time_host_singly(Rig& rig, const Timed& timed, double latency_ms) {
  std::vector<double> calls(latency_ms < 4 * kHostLoopMs ? kHostLoops : 1);
  for (double& ms : calls) {
    timed.prepare();
    rig.runtime().synchronize();
    const Stopwatch watch;
    timed.call();
    rig.runtime().synchronize();
    ms = watch.ms();
  }
  return median(calls);
}

std::string timer_name(const Rig& rig) { return rig.clock_name() + "-cold-cache"; }

double hold_for(double host_ms) { return std::min(kShortestHoldMs + 2 * host_ms, kLongestHoldMs); }

double host_ms_of(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.ms();
}

}  // namespace rollmark::bench
