#include "report/compare_latency.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "records/profiler_row.h"
#include "records/statistics.h"

namespace rollmark::report {
namespace {

/// Medians of a GPU's event timer move by this much between runs, however steady each run is.
constexpr double kTimerJitterMs = 0.0003;
constexpr double kStandardErrors = 2.5;
constexpr double kQuartileRangeInSigmas = 1.349;
constexpr double kMedianErrorOverMeanError = 1.253;

struct Estimate {
  double ms;
  double margin_ms;  ///< Of sampling error alone.
};

Estimate estimate(const Record& record) {
  const std::vector<double>& samples = record.samples_ms;
  const bool raw = !samples.empty();
  const double ms = raw ? median(samples) : record.latency_ms.value_or(NAN);
  const double count =
      raw ? static_cast<double>(samples.size()) : reported(record, "repeat_iterations").value_or(0);
  if (count < 2) return {ms, INFINITY};
  // Quartiles, so that a few interrupted samples widen nothing.
  const double sigma =
      raw ? (quantile(samples, 0.75) - quantile(samples, 0.25)) / kQuartileRangeInSigmas
          : reported(record, "latency_std_ms").value_or(INFINITY);
  const double error = kMedianErrorOverMeanError * sigma / std::sqrt(count);
  const double few_samples = 1 + 3 / (count - 1);  // Close to Student's t over the normal.
  return {ms, kStandardErrors * few_samples * error};
}

/// What no number of samples averages away: the timer, and the state of the machine.
double drift_ms(const Record& base, const Record& current, const LatencyChange& change,
                double threshold) {
  double drift = std::max(kTimerJitterMs, threshold / 2 * change.base_ms);
  // The floor runs no kernel under test, so if it moved the same way, the machine did.
  if (base.floor_ms > 0 && current.floor_ms > 0 &&
      base.environment.device == current.environment.device) {
    const double moved = (*current.floor_ms / *base.floor_ms - 1) * change.base_ms;
    drift = std::max(drift, change.current_ms > change.base_ms ? moved : -moved);
  }
  return drift;
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 4> kNames{"slower", "faster", "same", "too noisy"};
  return kNames.at(static_cast<size_t>(verdict));
}

LatencyChange compare_latency(const Record& base, const Record& current, double threshold) {
  const Estimate before = estimate(base);
  const Estimate after = estimate(current);
  LatencyChange change{before.ms, after.ms, 0, Verdict::kTooNoisy};
  change.noise_ms =
      std::hypot(before.margin_ms, after.margin_ms) + drift_ms(base, current, change, threshold);
  const double distance = std::abs(after.ms - before.ms);
  const double allowed = threshold * before.ms;
  if (distance > allowed && distance > change.noise_ms) {
    change.verdict = after.ms > before.ms ? Verdict::kSlower : Verdict::kFaster;
  } else if (distance <= allowed && change.noise_ms < 2 * allowed) {
    change.verdict = Verdict::kSame;
  }
  return change;
}

}  // namespace rollmark::report
