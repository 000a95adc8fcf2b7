#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "records/record.h"

// The figures that are worked out from records. Each is absent unless its records passed.
namespace rollmark::report {

inline constexpr std::string_view kNative = "native";
inline constexpr std::string_view kFused = "fused";

inline bool passed(const Record& record) { return record.status == Status::kPass; }

inline bool is_timed(const Record& record) { return passed(record) && record.latency_ms > 0; }

/// Equal for records of one case. A user's workload is not the built-in one of the same name.
using CaseKey = std::pair<const Case&, bool>;
inline CaseKey case_key(const Record& record) {
  return {record.what, record.workload_source.has_value()};
}

inline std::optional<double> speedup_over(const Record& baseline, const Record& record) {
  if (!is_timed(baseline) || !is_timed(record)) return {};
  return *baseline.latency_ms / *record.latency_ms;
}

/// Absent if the row beat it. The first release then stored the row's own time, and a limitation.
inline std::optional<double> floor_of(const Record& record) {
  const bool beaten = record.floor_ms == record.latency_ms && !record.limitation.empty();
  return beaten ? std::nullopt : record.floor_ms;
}

/// The floor over the latency: 1 is the physical limit.
inline std::optional<double> floor_share(const Record& record) {
  if (!is_timed(record) || !floor_of(record)) return {};
  return *record.floor_ms / *record.latency_ms;
}

}  // namespace rollmark::report
