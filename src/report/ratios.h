#pragma once

#include <optional>
#include <string_view>
#include <tuple>

#include "records/record.h"

// The figures that are worked out from records. Each is absent unless its records passed.
namespace rollmark::report {

inline constexpr std::string_view kNative = "native";
inline constexpr std::string_view kFused = "fused";

inline bool passed(const Record& record) { return record.status == Status::kPass; }

inline bool is_timed(const Record& record) { return passed(record) && record.latency_ms > 0; }

/// Equal for records of one case. A user's workload is not the built-in one of the same name. The
/// hash comes first, so that a search among many seldom reads a case.
using CaseKey = std::tuple<size_t, const Case&, bool>;
inline CaseKey case_key(const Record& record) {
  const std::hash<std::optional<std::string>> hash_of;
  size_t hash = hash_of(record.what.provider) ^ hash_of(record.what.model);
  for (const auto& [name, size] : record.what.shape) hash = hash * 1'000'003 + size;
  return {hash, record.what, record.workload_source.has_value()};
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
