#include "bench/worker/timing.h"

#include <algorithm>
#include <chrono>

#include "records/statistics.h"

namespace rollmark::bench {
namespace {

constexpr double kWarmupMs = 20;
constexpr int64_t kMostWarmups = 50;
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

int64_t warm_up(Rig& rig, const Timed& timed, const Budget& budget) {
  const Stopwatch watch;
  int64_t done = 0;
  const auto enough = [&] {
    if (budget.warmup) return done >= *budget.warmup;
    return watch.ms() >= budget.least_warmup_ms &&
           (done >= kMostWarmups || watch.ms() >= kWarmupMs);
  };
  for (; !enough(); ++done) {
    timed.prepare();
    timed.call();
    rig.runtime().synchronize();
  }
  return done;
}

struct Sample {
  double device_ms;
  double host_ms;
};

Sample take_sample(Rig& rig, const Timed& timed, double hold_ms) {
  Runtime& runtime = rig.runtime();
  const Execution execution = rig.execution();
  timed.prepare();
  rig.flush_cache();
  const Stopwatch watch;
  runtime.hold(hold_ms, execution);
  runtime.start_timer(execution);
  timed.call();
  runtime.stop_timer(execution);
  const double host_ms = watch.ms();
  runtime.synchronize();
  return {runtime.elapsed_ms(), host_ms};
}

}  // namespace

Timing time_calls(Rig& rig, const Timed& timed, const Budget& budget) {
  Timing timing{.warmup = warm_up(rig, timed, budget)};
  const Stopwatch watch;
  const auto enough = [&] {
    const int64_t taken = std::ssize(timing.samples_ms);
    if (budget.repeat) return taken >= *budget.repeat;
    return taken >= kMostSamples || (taken >= kFewestSamples && watch.ms() >= budget.sampling_ms);
  };
  double hold_ms = kShortestHoldMs;
  int64_t late = 0;
  while (!enough()) {
    const Sample sample = take_sample(rig, timed, hold_ms);
    if (rig.queues_work() && sample.host_ms > hold_ms) {
      // The hold may have run out before the call was queued. Try a longer one, if there is one.
      if (hold_ms < kLongestHoldMs) {
        hold_ms = hold_for(sample.host_ms);
        continue;
      }
      ++late;
    }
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

std::string timer_name(const Rig& rig) { return rig.clock_name() + "-cold-cache"; }

double hold_for(double host_ms) { return std::min(kShortestHoldMs + 2 * host_ms, kLongestHoldMs); }

double host_ms_of(const std::function<void()>& work) {
  const Stopwatch watch;
  work();
  return watch.ms();
}

}  // namespace rollmark::bench
