#pragma once

#include <optional>
#include <span>
#include <string>
#include <unordered_map>

#include "records/record.h"

// The figures that are worked out from records. Each is absent unless its records passed.
namespace rollmark::report {

inline constexpr std::string_view kNative = "native";
inline constexpr std::string_view kFused = "fused";

inline bool passed(const Record& record) { return record.status == Status::kPass; }

inline bool is_timed(const Record& record) { return passed(record) && record.latency_ms > 0; }

/// Equal for records of one case. A user's workload is not the built-in one of the same name.
inline std::string case_key(const Record& record) {
  return record.what.key() + (record.workload_source ? "*" : "");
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

/// Gives a record's speed-up over the last `native` pass of the same environment and case. It
/// points into the records, which must outlive it.
class Baselines {
 public:
  explicit Baselines(std::span<const Record> records) {
    for (const Record& record : records) {
      if (record.what.provider == kNative && is_timed(record)) natives_[key_of(record)] = &record;
    }
  }

  std::optional<double> speedup(const Record& record) const {
    const auto native = natives_.find(key_of(record));
    return native == natives_.end() ? std::nullopt : speedup_over(*native->second, record);
  }

 private:
  static std::string key_of(const Record& record) {
    Case native = record.what;
    native.provider = kNative;
    return record.environment.id + '\n' + native.key();
  }

  std::unordered_map<std::string, const Record*> natives_;
};

}  // namespace rollmark::report
