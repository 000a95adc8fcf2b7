#include "report/ratios.h"

namespace rollmark::report {
namespace {

constexpr std::string_view kNative = "native";

bool is_timed(const Record& record) {
  return record.status == Status::kPass && record.latency_ms.value_or(0) > 0;
}

std::string native_key(const Record& record) {
  Case native = record.what;
  native.provider = kNative;
  return record.environment.id + '\n' + native.key();
}

}  // namespace

Baselines::Baselines(std::span<const Record> records) {
  for (const Record& record : records) add(record);
}

void Baselines::add(const Record& record) {
  if (record.what.provider == kNative && is_timed(record)) natives_[native_key(record)] = &record;
}

const Record* Baselines::native_of(const Record& record) const {
  const auto found = natives_.find(native_key(record));
  return found == natives_.end() ? nullptr : found->second;
}

std::optional<double> Baselines::speedup(const Record& record) const {
  const Record* native = is_timed(record) ? native_of(record) : nullptr;
  if (native == nullptr) return {};
  return native->latency_ms.value_or(0) / record.latency_ms.value_or(1);
}

std::optional<double> floor_share(const Record& record) {
  if (!is_timed(record) || !record.floor_ms) return {};
  return *record.floor_ms / record.latency_ms.value_or(1);
}

}  // namespace rollmark::report
