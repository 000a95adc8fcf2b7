#include "report/compare.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "report/format.h"
#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

/// Growth below these is the allocator's rounding, or on a CPU the process's own heap.
constexpr double kGpuMemorySlackGb = 2.0 / 1024;
constexpr double kCpuMemorySlackGb = 16.0 / 1024;

using Records = std::vector<const Record*>;

bool passed(const Record& record) { return record.status == Status::kPass; }

std::string on_device(const Record& record, const std::string& key) {
  return key + '\n' + record.environment.device;
}

/// An imported record knows no more of its case than this.
std::string loose_key(const Case& what) {
  return Case{.workload = what.workload, .provider = what.provider, .shape = what.shape}.key();
}

/// Of two with one date, the one read last.
void keep_later(const Record*& kept, const Record& record) {
  if (kept == nullptr || kept->environment.date <= record.environment.date) kept = &record;
}

Records latest_of(std::span<const Record> records) {
  Records latest;
  std::unordered_map<std::string, size_t> index;
  for (const Record& record : records) {
    const auto [at, added] = index.emplace(on_device(record, record.what.key()), latest.size());
    if (added) latest.push_back(nullptr);
    keep_later(latest[at->second], record);
  }
  return latest;
}

/// Finds the record of NEW that stands for one of BASE.
class Matcher {
 public:
  explicit Matcher(const Records& current) {
    for (const Record* record : current) {
      devices_.insert(record->environment.device);
      add(exact_, record->what.key(), *record);
      add(loose_, loose_key(record->what), *record);
      if (!record->imported_from.empty()) add(imported_, loose_key(record->what), *record);
    }
  }

  const Record* match(const Record& base) const {
    const Record* exact = find(exact_, base.what.key(), base);
    if (exact != nullptr) return exact;
    return find(base.imported_from.empty() ? imported_ : loose_, loose_key(base.what), base);
  }

 private:
  using Index = std::unordered_map<std::string, const Record*>;

  static void add(Index& index, const std::string& key, const Record& record) {
    keep_later(index[key], record);
    keep_later(index[on_device(record, key)], record);
  }

  /// On another device only if NEW has nothing from this one.
  const Record* find(const Index& index, const std::string& key, const Record& base) const {
    const auto found =
        index.find(devices_.contains(base.environment.device) ? on_device(base, key) : key);
    return found == index.end() ? nullptr : found->second;
  }

  std::set<std::string> devices_;
  Index exact_, loose_, imported_;
};

void require_equal(const std::string& base, const std::string& current, std::string_view kind) {
  if (base == current) return;
  const auto name = [](const std::string& text) {
    return text.empty() ? "one that is not recorded" : "'" + on_one_line(text) + "'";
  };
  throw InvalidArgument(
      fmt::format("the {0}s differ: BASE has {1} and NEW has {2}; pass "
                  "--allow-different-{0}s to compare them all the same",
                  kind, name(base), name(current)));
}

/// Sets with no case in common have no pair to show that their devices differ.
void require_a_common_device(const Records& base, const Records& current) {
  const auto devices_of = [](const Records& records) {
    std::set<std::string> devices;
    for (const Record* record : records) {
      if (passed(*record)) devices.insert(record->environment.device);
    }
    return devices;
  };
  const std::set<std::string> before = devices_of(base);
  const std::set<std::string> after = devices_of(current);
  const auto common = [&](const std::string& device) { return after.contains(device); };
  if (before.empty() || after.empty() || std::ranges::any_of(before, common)) return;
  require_equal(*before.begin(), *after.begin(), "device");
}

std::optional<std::string> memory_growth(const Record& base, const Record& current,
                                         double threshold) {
  const double slack =
      base.environment.device_kind == "cpu" ? kCpuMemorySlackGb : kGpuMemorySlackGb;
  // Large inputs would hide a new buffer in the peak, so the part above them is judged too.
  for (const auto& [figure, name] :
       {std::pair(&Record::peak_vram_gb, "peak"), std::pair(&Record::extra_vram_gb, "extra")}) {
    const std::optional<double> before = base.*figure;
    const std::optional<double> after = current.*figure;
    if (before && after && *after - *before > std::max(slack, threshold * *before)) {
      return fmt::format("more memory ({} {} to {} GiB)", name, format_figure(before),
                         format_figure(after));
    }
  }
  return std::nullopt;
}

Comparison judge(const Record& base, const Record* match, const CompareOptions& options) {
  Comparison result{.base = &base, .current = match};
  if (match == nullptr) result.regressions.emplace_back("vanished");
  if (match == nullptr || !passed(base)) return result;
  const Record& current = *match;
  if (!passed(current)) {
    result.regressions.push_back(
        fmt::format("lost pass ({}: {})", to_string(current.status), current.limitation));
    return result;
  }
  if (!options.allow_different_devices) {
    require_equal(base.environment.device, current.environment.device, "device");
  }
  if (!options.allow_different_timers) require_equal(base.timer, current.timer, "timer");

  result.latency = compare_latency(base, current, options.threshold);
  if (result.latency->verdict == Verdict::kSlower) result.regressions.emplace_back("slower");
  if (auto growth = memory_growth(base, current, options.threshold)) {
    result.regressions.push_back(std::move(*growth));
  }
  // Another device has a back end of its own, and an imported record names none.
  if (base.backend != current.backend && base.environment.device == current.environment.device &&
      base.imported_from.empty() && current.imported_from.empty()) {
    result.regressions.push_back(
        fmt::format("changed back end ({} to {})", base.backend, current.backend));
  }
  return result;
}

}  // namespace

std::vector<Comparison> compare(std::span<const Record> base, std::span<const Record> current,
                                const CompareOptions& options) {
  const Records before = latest_of(base);
  const Records after = latest_of(current);
  if (!options.allow_different_devices) require_a_common_device(before, after);

  const Matcher matcher(after);
  std::vector<Comparison> comparisons;
  std::unordered_set<const Record*> matched;
  for (const Record* record : before) {
    comparisons.push_back(judge(*record, matcher.match(*record), options));
    matched.insert(comparisons.back().current);
  }
  for (const Record* record : after) {
    if (!matched.contains(record)) comparisons.push_back({.current = record});
  }
  return comparisons;
}

bool has_regression(std::span<const Comparison> comparisons) {
  return std::ranges::any_of(comparisons, [](const auto& one) { return !one.regressions.empty(); });
}

}  // namespace rollmark::report
