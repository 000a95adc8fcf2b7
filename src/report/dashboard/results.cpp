#include "report/dashboard/results.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "report/format.h"
#include "report/ratios.h"
#include "shapes/ladder.h"
#include "shapes/profile.h"

namespace rollmark::report {
namespace {

/// Follows the name of a user's workload where a built-in one of that name is shown too.
constexpr const char* kCustom = " (custom)";

const Target* target_in(const Environment& environment) {
  return target_of(environment.device, environment.architecture, environment.memory_gb);
}

std::string label_with(const Result& result, std::string_view size, const Params& params) {
  std::vector<std::string_view> order;
  for (const SettingInfo& setting : result.workload->settings) order.push_back(setting.name);
  const Case& what = result.what();
  return join_parts({what.model.value_or(""), size, what.dtype, format_params(params, order)});
}

std::vector<WorkloadInfo> workloads_of(std::span<const Record> records,
                                       std::vector<WorkloadInfo> declared) {
  std::set<std::string> measured;
  std::set<std::string> users;
  for (const Record& record : records) {
    (record.workload_source ? users : measured).insert(record.what.workload);
  }
  std::erase_if(declared, [&](const WorkloadInfo& workload) {
    return measured.erase(workload.name) == 0 && !workload.runs_by_default;
  });
  for (const std::string& name : measured)
    declared.push_back({.name = name, .title = name, .is_declared = false});
  std::vector<WorkloadInfo> all;
  for (std::string name : users) {
    if (std::ranges::count(declared, name, &WorkloadInfo::name) > 0) name += kCustom;
    all.push_back({.name = name, .title = name, .is_declared = false});
  }
  all.insert(all.end(), declared.begin(), declared.end());
  return all;
}

Result examine(const Record& record, const WorkloadInfo* workload) {
  Result result{&record, workload, broken_rules(record)};
  Shape fixed = record.what.shape;
  fixed.erase("batch");
  fixed.erase("seq_len");
  result.series = label_with(result, format_shape(fixed), record.what.params);
  return result;
}

/// An environment goes where its best result puts it: those with a verified time first; among
/// them target devices, other accelerators, then CPUs, the one with more threads first.
auto environment_rank(const Result& result) {
  const Environment& environment = result.environment();
  const Target* target = target_in(environment);
  const bool is_cpu = environment.device_kind == "cpu";
  return std::tuple(!result.may_headline(), !is_timed(*result.record), is_cpu,
                    target != nullptr ? target - targets().data() : std::ssize(targets()),
                    is_cpu ? -int64_t{environment.cpu_threads.value_or(0)} : 0);
}

std::vector<Result> in_reading_order(std::vector<Result> results) {
  std::map<std::string_view, decltype(environment_rank(results[0]))> ranks;
  for (const Result& result : results) {
    const auto rank = environment_rank(result);
    auto& best = ranks.try_emplace(result.environment().id, rank).first->second;
    best = std::min(best, rank);
  }
  const auto place_of = [&](Result& result) {
    using Text = std::string_view;
    const Case& what = result.what();
    const Environment& environment = result.environment();
    return std::tuple(ranks.at(environment.id), Text(environment.id), result.workload,
                      result.distance_from_default(), -result.size("vocab"), Text(result.series),
                      what.tokens(), result.size("batch"), result.size("seq_len"),
                      what.provider != kFused, what.provider != kNative, Text(what.provider),
                      Text(environment.date), &result);
  };
  std::vector<decltype(place_of(results[0]))> places;
  for (Result& result : results) places.push_back(place_of(result));
  std::ranges::sort(places);
  std::vector<Result> ordered;
  for (const auto& place : places) ordered.push_back(std::move(*std::get<Result*>(place)));
  return ordered;
}

/// `runs` are the results of one case, oldest first.
void add_latest(ResultSpan runs, std::vector<Result>& latest) {
  const auto verified =
      std::find_if(runs.rbegin(), runs.rend(), [](const Result& run) { return run.verified(); });
  if (verified != runs.rend()) latest.push_back(*verified);
  if (verified != runs.rbegin()) latest.push_back(runs.back());
}

void add_history(ResultSpan runs, std::vector<Result>& history) {
  if (runs.size() < 2) return;
  std::set<std::string> commits;
  std::vector<Result> newest_first;
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) {
    if (commits.insert(run->commit()).second) newest_first.push_back(*run);
  }
  if (commits.size() > 1) history.insert(history.end(), newest_first.rbegin(), newest_first.rend());
}

void name_environments(std::vector<Result>& results) {
  std::map<std::string_view, std::string> names;
  std::map<std::string, int> uses;
  for (const ResultSpan members : split(results, Same::kEnvironment)) {
    const Environment& environment = members[0].environment();
    const Target* target = target_in(environment);
    ++uses[names[environment.id] =
               target ? target->name : environment_id({.device = environment.device})];
  }
  for (Result& result : results) {
    const Environment& environment = result.environment();
    const std::string& name = names[environment.id];
    const bool tells_it_apart = !name.empty() && !environment.device.empty() && uses[name] == 1;
    result.environment_name = tells_it_apart ? name : environment.id;
  }
}

/// A verified result is never measured against an unverified one.
const Result* native_for(const Result& result, ResultSpan problem) {
  const Result* native = nullptr;
  for (const Result& other : problem) {
    if (other.what().provider != kFused && other.what().provider != kNative) break;
    if (other.what().provider == kNative && (other.verified() || !result.verified())) {
      native = &other;
    }
  }
  return native;
}

}  // namespace

bool Result::may_headline() const { return verified() && is_timed(*record); }

std::string_view Result::state() const {
  return passed(*record) && !verified() ? "unverified" : to_string(record->status);
}

std::string Result::reason() const {
  if (verified()) return record->limitation;
  std::string rules;
  std::set<std::string_view> named;
  for (const Violation& violation : violations) {
    if (named.insert(violation.rule).second) add_part(rules, violation.rule);
  }
  return join_parts({record->limitation, "Breaks " + rules + "."},
                    record->limitation.ends_with('.') ? " " : ". ");
}

std::string Result::commit() const {
  const std::string sources = format_sources(*record);
  return sources.empty() ? format_commit(environment()) : sources;
}

std::optional<double> Result::speedup() const {
  return baseline == nullptr ? std::nullopt : speedup_over(*baseline->record, *record);
}

int Result::changed_settings() const {
  int changed = 0;
  for (const auto& [name, value] : what().params) {
    const auto setting = std::ranges::find(workload->settings, name, &SettingInfo::name);
    if (setting == workload->settings.end() || setting->default_value != value) ++changed;
  }
  return changed;
}

int Result::distance_from_default() const {
  int distance = what().dtype == "bfloat16" ? 0 : 100;
  if (what().model != kDefaultModel) distance += what().model ? 1000 : 2000;
  return distance + changed_settings();
}

std::string Result::label() const {
  return label_with(*this, format_shape(what().shape), what().params);
}

std::string Result::short_label() const {
  Params params = what().params;
  for (const SettingInfo& setting : workload->settings) {
    const auto found = params.find(setting.name);
    if (found == params.end() || setting.always_named) continue;
    if (found->second == setting.default_value) params.erase(found);
  }
  // A model's name stands for its sizes, and a token count for its usual split into sequences.
  std::string rows = format_shape(what().shape);
  if (const int64_t tokens = what().tokens(); what().model && tokens > 0) {
    if (!what().shape.contains("seq_len")) rows = "batch " + format_count(tokens);
    if (size("seq_len") == split_tokens(tokens).seq_len) rows = format_count(tokens, "token");
  }
  return label_with(*this, rows, params);
}

Results::Results(std::span<const Record> records, std::vector<WorkloadInfo> declared,
                 std::span<const std::string> shown)
    : workloads(workloads_of(records, std::move(declared))) {
  std::map<std::string_view, const WorkloadInfo*> by_name;
  for (const WorkloadInfo& workload : workloads) by_name[workload.name] = &workload;
  std::vector<Result> all;
  for (const Record& record : records) {
    const std::string& name = record.what.workload;
    const bool is_renamed = record.workload_source && by_name.contains(name + kCustom);
    all.push_back(examine(record, by_name.at(is_renamed ? name + kCustom : name)));
  }
  all = in_reading_order(std::move(all));
  name_environments(all);
  for (const ResultSpan runs : split(all, Same::kCase)) {
    add_latest(runs, latest);
    add_history(runs, history);
  }
  add_pending(shown);
  link_baselines();
}

void Results::add_pending(std::span<const std::string> shown) {
  std::set<std::pair<const Target*, const WorkloadInfo*>> measured;
  for (const ResultSpan results : split(latest, Same::kWorkload)) {
    measured.emplace(target_in(results[0].environment()), results[0].workload);
  }
  for (const Target& target : targets()) {
    if (!shown.empty() && std::ranges::count(shown, target.name) == 0) continue;
    bool has_results = false;
    for (const WorkloadInfo& workload : workloads) {
      const bool is_measured = measured.contains({&target, &workload});
      has_results |= is_measured;
      if (is_measured || !workload.is_declared) continue;
      placeholders_.push_back({.what = {.workload = workload.name},
                               .status = Status::kPending,
                               .command = command_for(target, workload.name),
                               .environment = {.id = target.name,
                                               .device = target.device,
                                               .architecture = target.architecture,
                                               .runtime = target.runtime}});
      pending.push_back({.record = &placeholders_.back(),
                         .workload = &workload,
                         .environment_name = target.name});
    }
    if (!has_results) absent_targets.push_back(&target);
  }
}

void Results::link_baselines() {
  auto next = latest.begin();
  for (const ResultSpan problem : split(latest, Same::kProblem)) {
    for (const Result& result : problem) (next++)->baseline = native_for(result, problem);
  }
  for (size_t i = 1; i < history.size(); ++i) {
    const Result& before = history[i - 1];
    if (!have(Same::kCase, before, history[i])) continue;
    history[i].baseline = before.may_headline() ? &before : before.baseline;
  }
}

std::string command_for(const Target& target, std::string_view workload) {
  return fmt::format("rollmark run --device {}{}{} --output-dir results/{}", target.device_kind,
                     workload.empty() ? "" : " --workloads ", workload, target.name);
}

const Result* fastest_except(ResultSpan results, std::string_view provider) {
  const Result* fastest = nullptr;
  for (const Result& result : results) {
    if (!result.may_headline() || result.what().provider == provider) continue;
    if (fastest == nullptr || result.record->latency_ms < fastest->record->latency_ms) {
      fastest = &result;
    }
  }
  return fastest;
}

bool have(Same same, const Result& a, const Result& b) {
  return a.environment().id == b.environment().id &&
         (same < Same::kWorkload || a.workload == b.workload) &&
         (same < Same::kProblem || (a.series == b.series && a.what().shape == b.what().shape)) &&
         (same < Same::kCase || a.what().provider == b.what().provider);
}

std::vector<ResultSpan> split(ResultSpan results, Same same) {
  std::vector<ResultSpan> parts;
  size_t begin = 0;
  for (size_t end = 1; end <= results.size(); ++end) {
    if (end < results.size() && have(same, results[end - 1], results[end])) continue;
    parts.push_back(results.subspan(begin, end - begin));
    begin = end;
  }
  return parts;
}

}  // namespace rollmark::report
