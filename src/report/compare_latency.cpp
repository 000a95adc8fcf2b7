#include <algorithm>
#include <array>
#include <cmath>

#include "records/json.h"
#include "records/statistics.h"
#include "report/compare.h"
#include "report/ratios.h"

namespace rollmark::report {
namespace {

/// Medians of a GPU's event timer move by this much between runs, however steady each run is.
constexpr double kTimerJitterMs = 0.0003;
/// Noise excuses a slowdown only this far past the threshold. A larger one fails the gate even if
/// it cannot be proved.
constexpr double kMostExcusedByNoise = 0.05;
constexpr double kStandardErrors = 2.5;
constexpr double kQuartileRangeInSigmas = 1.349;
constexpr double kMedianErrorOverMeanError = 1.253;

struct Estimate {
  double ms;         ///< NaN if the record has no time, or contradicts itself.
  double margin_ms;  ///< Of sampling error alone.
  double spread_ms;  ///< Between the quartiles of the samples.
};

Estimate estimate(const Record& record) {
  const std::vector<double>& samples = record.samples_ms;
  const bool raw = !samples.empty();
  const double ms = raw ? median(samples) : record.latency_ms.value_or(NAN);
  if (!(ms > 0) || std::abs(record.latency_ms.value_or(ms) / ms - 1) > 0.01) return {NAN, NAN, 0};
  const double count =
      raw ? static_cast<double>(samples.size()) : reported(record, "repeat_iterations").value_or(0);
  if (count < 2) return {ms, INFINITY, 0};
  // Quartiles, so that a few interrupted samples widen nothing.
  const double spread = raw ? quantile(samples, 0.75) - quantile(samples, 0.25) : 0;
  const double sigma =
      raw ? spread / kQuartileRangeInSigmas : reported(record, "latency_std_ms").value_or(INFINITY);
  const double error = kMedianErrorOverMeanError * sigma / std::sqrt(count);
  const double few_samples = 1 + 3 / (count - 1);  // Close to Student's t over the normal.
  return {ms, kStandardErrors * few_samples * error, spread};
}

/// The share by which the machine itself was slower, or faster: the floor runs no kernel under
/// test.
double machine_drift(const Record& base, const Record& current, bool slower) {
  if (!(floor_of(base) > 0 && floor_of(current) > 0)) return 0;
  if (base.environment.device != current.environment.device) return 0;
  const double moved = *current.floor_ms - *base.floor_ms;
  // A CPU is shared with other work, so a move either way shows that it was not steady.
  if ((moved > 0) != slower && base.environment.device_kind != "cpu") return 0;
  return (std::abs(moved) - kTimerJitterMs) / *base.floor_ms;
}

}  // namespace

std::string_view to_string(Verdict verdict) {
  constexpr std::array<std::string_view, 5> kNames{"slower", "faster", "same", "too noisy",
                                                   "inconclusive"};
  return kNames.at(static_cast<size_t>(verdict));
}

LatencyChange compare_latency(const Record& base, const Record& current, double threshold) {
  const Estimate before = estimate(base);
  const Estimate after = estimate(current);
  // What no number of samples averages away. A machine that wanders within a run wanders as far
  // between runs.
  const double drift =
      std::max({kTimerJitterMs, threshold / 2 * before.ms, (before.spread_ms + after.spread_ms) / 2,
                machine_drift(base, current, after.ms > before.ms) * before.ms});
  LatencyChange change{before.ms, after.ms, std::hypot(before.margin_ms, after.margin_ms) + drift,
                       Verdict::kTooNoisy};
  const double distance = std::abs(after.ms - before.ms);
  const double allowed = threshold * before.ms;
  if (distance > allowed && distance > change.noise_ms) {
    change.verdict = after.ms > before.ms ? Verdict::kSlower : Verdict::kFaster;
  } else if (distance <= allowed && change.noise_ms < 2 * allowed) {
    change.verdict = Verdict::kSame;
  } else if (!(after.ms <= (1 + threshold + kMostExcusedByNoise) * before.ms + kTimerJitterMs)) {
    change.verdict = Verdict::kInconclusive;
  }
  return change;
}

}  // namespace rollmark::report
