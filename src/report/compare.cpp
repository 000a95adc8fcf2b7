#include "report/compare.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_set>

#include "report/format.h"
#include "report/ratios.h"
#include "report/table.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

/// Growth below these is the allocator's rounding, or on a CPU the process's own heap.
constexpr double kGpuMemorySlackGb = 2.0 / 1024;
constexpr double kCpuMemorySlackGb = 16.0 / 1024;

using Records = std::vector<const Record*>;

bool imported(const Record* record) { return record != nullptr && !record->imported_from.empty(); }

/// Of two with one date, the one read last.
void keep_later(const Record*& kept, const Record& record) {
  const auto order = [](const Record* of) {
    return std::pair<std::string_view, const Record*>(of->environment.date, of);
  };
  if (kept == nullptr || order(kept) < order(&record)) kept = &record;
}

/// Of each case on each device, in the order that they were read.
Records latest_of(std::span<const Record> records) {
  std::map<std::pair<CaseKey, std::string_view>, const Record*> latest;
  for (const Record& one : records)
    keep_later(latest[{case_key(one), one.environment.device}], one);
  Records list;
  for (const auto& entry : latest) list.push_back(entry.second);
  std::ranges::sort(list);
  return list;
}

std::set<std::string> devices_with_a_pass(const Records& records) {
  std::set<std::string> devices;
  for (const Record* record : records) {
    if (passed(*record)) devices.insert(record->environment.device);
  }
  return devices;
}

/// Finds the record of NEW that stands for one of BASE.
class Matcher {
 public:
  Matcher(const Records& base, const Records& current) {
    std::string_view base_date;
    for (const Record* record : base) {
      base_date = std::max<std::string_view>(base_date, record->environment.date);
    }
    const bool base_has_imports = std::ranges::any_of(base, imported);
    const std::set<std::string> working = devices_with_a_pass(current);
    for (const Record* record : current) {
      const Environment& now = record->environment;
      devices_.insert(now.device);
      by_case_[case_key(*record)].add(*record);
      if (base_has_imports) by_shape_[shape_key(*record)].add(*record);
      if (imported(record)) imports_by_shape_[shape_key(*record)].add(*record);
      // A runner that has lost its GPU records another device name. Older passes that are still in
      // NEW must not hide that.
      if (record->status == Status::kBlocked && !working.contains(now.device) &&
          now.date > base_date) {
        keep_later(lost_[{case_key(*record), now.device_kind}], *record);
      }
    }
  }

  const Record* match(const Record& base) {
    const Record* found = on_device_of(base, by_case_[case_key(base)]);
    const auto lost = lost_.find({case_key(base), base.environment.device_kind});
    if (lost != lost_.end()) keep_later(found, *lost->second);
    if (found != nullptr) return found;
    return on_device_of(base, (imported(&base) ? by_shape_ : imports_by_shape_)[shape_key(base)]);
  }

 private:
  /// The latest of a group of records.
  struct Latest {
    const Record* anywhere = nullptr;
    std::map<std::string_view, const Record*> by_device;

    void add(const Record& record) {
      keep_later(anywhere, record);
      keep_later(by_device[record.environment.device], record);
    }
  };

  /// An imported record knows no more of its case than this.
  using ShapeKey = std::tuple<const std::string&, const std::string&, const Shape&>;
  static ShapeKey shape_key(const Record& of) {
    return {of.what.workload, of.what.provider, of.what.shape};
  }

  /// Any device will do if NEW has nothing from that of `base`.
  const Record* on_device_of(const Record& base, Latest& latest) const {
    const std::string& device = base.environment.device;
    return devices_.contains(device) ? latest.by_device[device] : latest.anywhere;
  }

  std::set<std::string_view> devices_;
  std::map<CaseKey, Latest> by_case_;
  std::map<ShapeKey, Latest> by_shape_, imports_by_shape_;
  std::map<std::pair<CaseKey, std::string_view>, const Record*> lost_;  ///< By kind of device.
};

void require_equal(const std::string& base, const std::string& current, std::string_view kind) {
  if (base == current) return;
  const auto name = [](const std::string& text) {
    return text.empty() ? "one that is not recorded" : "'" + on_one_line(text) + "'";
  };
  reject(
      "the {0}s differ: BASE has {1} and NEW has {2}; pass "
      "--allow-different-{0}s to compare them all the same",
      kind, name(base), name(current));
}

/// Sets with no case in common have no pair to show that their devices differ.
void require_a_common_device(const Records& base, const Records& current) {
  const std::set<std::string> before = devices_with_a_pass(base);
  const std::set<std::string> after = devices_with_a_pass(current);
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
  if (match == nullptr) return result;
  const Record& current = *match;
  if (!passed(base)) {
    if (current.status == Status::kFail && base.status != Status::kFail) {
      result.regressions.push_back(fmt::format("now fails ({})", current.limitation));
    }
    return result;
  }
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
      !imported(&base) && !imported(match)) {
    result.regressions.push_back(
        fmt::format("changed back end ({} to {})", base.backend, current.backend));
  }
  return result;
}

bool regressed(const Comparison& one) { return !one.regressions.empty(); }

bool inconclusive(const Comparison& one) {
  return one.latency && one.latency->verdict == Verdict::kInconclusive;
}

bool fails(const Comparison& one) { return regressed(one) || inconclusive(one); }

bool judged(const Comparison& one) {
  return one.latency && one.latency->verdict != Verdict::kTooNoisy && !inconclusive(one);
}

/// What became of a case, in a word or two that the summary can count.
std::string outcome(const Comparison& one) {
  if (regressed(one)) return one.regressions[0].substr(0, one.regressions[0].find(" ("));
  if (one.latency) return std::string(to_string(one.latency->verdict));
  const std::string_view status = to_string(one.current->status);
  if (one.base == nullptr) return passed(*one.current) ? "new" : fmt::format("new and {}", status);
  return fmt::format("{} {}", one.base->status == one.current->status ? "still" : "now", status);
}

std::string headline(std::span<const Comparison> comparisons) {
  const std::string cases = format_count(std::ssize(comparisons), "case");
  if (const auto count = std::ranges::count_if(comparisons, regressed)) {
    return fmt::format("{} of {} regressed", count, cases);
  }
  if (const auto count = std::ranges::count_if(comparisons, inconclusive)) {
    return fmt::format("Inconclusive: {} of {} may have regressed", count, cases);
  }
  if (passes_gate(comparisons)) return fmt::format("None of {} regressed", cases);
  return "Inconclusive: no case could be judged";
}

/// Which versions of a user's code one side ran, as a sentence. Empty if it ran none.
std::string code_of(std::span<const Comparison> comparisons, const Record* Comparison::*side,
                    std::string_view name) {
  std::set<std::string> sources;
  for (const Comparison& one : comparisons) {
    if (one.*side != nullptr) sources.insert(format_sources(*(one.*side)));
  }
  std::string list;
  for (const std::string& source : sources) add_part(list, source);
  return list.empty() ? "" : fmt::format(" {} ran {}.", name, to_markdown(list));
}

Cell verdict_cell(const Comparison& one) {
  std::string failures;
  for (const std::string& regression : one.regressions) add_part(failures, regression, "; ");
  if (inconclusive(one)) add_part(failures, "inconclusive", "; ");
  const char* caveat = imported(one.base) || imported(one.current) ? "unverified (imported)" : "";
  if (failures.empty()) return join_parts({outcome(one), caveat}, "; ");
  return {failures, Style::kStrong, caveat};
}

Cell latency_cell(const Record* record) {
  if (record == nullptr) return kAbsent;
  return passed(*record) ? Cell(format_figure(record->latency_ms)) : to_string(record->status);
}

}  // namespace

std::vector<Comparison> compare(std::span<const Record> base, std::span<const Record> current,
                                const CompareOptions& options) {
  const Records before = latest_of(base);
  const Records after = latest_of(current);
  if (!options.allow_different_devices) require_a_common_device(before, after);

  Matcher matcher(before, after);
  std::vector<Comparison> comparisons;
  std::unordered_set<const Record*> matched(before.size());
  for (const Record* record : before) {
    comparisons.push_back(judge(*record, matcher.match(*record), options));
    matched.insert(comparisons.back().current);
  }
  for (const Record* record : after) {
    if (matched.contains(record)) continue;
    comparisons.push_back({.current = record});
    if (record->status != Status::kFail) continue;
    comparisons.back().regressions.push_back(fmt::format("new and fails ({})", record->limitation));
  }
  return comparisons;
}

bool passes_gate(std::span<const Comparison> comparisons) {
  return std::ranges::none_of(comparisons, fails) && std::ranges::any_of(comparisons, judged);
}

std::string comparison_markdown(std::span<const Comparison> comparisons, double threshold) {
  const auto either = [](const Comparison& one) { return one.base ? one.base : one.current; };
  std::set<std::string_view> devices;
  std::map<std::string, int64_t> counts;
  for (const Comparison& one : comparisons) {
    devices.insert(either(one)->environment.device);
    ++counts[outcome(one)];
  }
  std::string tally;
  for (const auto& [name, count] : counts) add_part(tally, fmt::format("{} {}", count, name));

  std::vector<Comparison> ordered(comparisons.begin(), comparisons.end());
  std::ranges::stable_partition(ordered, fails);
  Table table;
  for (const Comparison& one : ordered) {
    const Record& record = *either(one);
    const std::string device = devices.size() > 1 ? record.environment.device : "";
    const LatencyChange change = one.latency.value_or(LatencyChange{NAN, NAN, NAN, {}});
    const double noise = 100 * change.noise_ms / change.base_ms;
    table.add({{"Case", join_parts({record.what.describe(), device}, " on ")},
               {"Base (ms)", latency_cell(one.base), Align::kRight},
               {"New (ms)", latency_cell(one.current), Align::kRight},
               {"Change", format_change(change.current_ms / change.base_ms - 1), Align::kRight},
               {"Noise", std::isfinite(noise) ? fmt::format("{:.1f}%", noise) : "-", Align::kRight},
               {"Verdict", verdict_cell(one)}});
  }
  return fmt::format("**{}** at a threshold of {:g}%: {}.{}{}\n\n{}", headline(comparisons),
                     100 * threshold, tally, code_of(comparisons, &Comparison::base, "BASE"),
                     code_of(comparisons, &Comparison::current, "NEW"),
                     to_markdown(table, /*padded=*/true));
}

}  // namespace rollmark::report
