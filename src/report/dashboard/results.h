#pragma once

#include <algorithm>
#include <deque>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "records/record.h"
#include "report/check.h"
#include "shapes/target.h"

namespace rollmark::report {

struct SettingInfo {
  std::string name;
  Params::mapped_type default_value;
  bool always_named = false;  ///< Otherwise a short label leaves it out at its default.
};

/// What a workload declares and its records do not say. One that has no such entry is shown under
/// its name, with every setting that its records have.
struct WorkloadInfo {
  std::string name;
  std::string title;
  std::string description;  ///< Our own words, with `code` in backticks.
  bool runs_by_default = false;
  std::vector<SettingInfo> settings;  ///< In the order to show them.
  bool is_declared = true;            ///< False if its name is not enough to run it.
};

/// A record, with what a dashboard knows about it from the rules and from its neighbours.
struct Result {
  const Record* record;
  const WorkloadInfo* workload;
  std::vector<Violation> violations;
  /// All of its case but the provider and the token count: what one chart shows.
  std::string series;
  /// What its speed-up is over: `native` for a latest result, the commit before in a history.
  const Result* baseline = nullptr;
  /// "h100", "amd-epyc". The whole id where several environments have that device.
  std::string environment_name;

  const Case& what() const { return record->what; }
  const Environment& environment() const { return record->environment; }
  bool verified() const { return violations.empty(); }
  bool may_headline() const;
  /// Its status, but "unverified" for a pass that breaks a rule.
  std::string_view state() const;
  /// Its limitation and the rules that it breaks.
  std::string reason() const;
  /// What its history goes by: the version of a user's code, or if it ran none, Rollmark's commit.
  std::string commit() const;
  std::optional<double> speedup() const;
  /// A named size, or 0.
  int64_t size(std::string_view name) const { return std::max<int64_t>(what().size(name, 0), 0); }
  /// How many settings are not at their defaults.
  int changed_settings() const;
  /// How far its model, dtype and settings are from those of a plain `rollmark run`: 0 if none.
  int distance_from_default() const;
  /// Model, shape, dtype and settings: all of its case but the workload and the provider.
  std::string label() const;
  /// The same, less what goes without saying: "llama-3-8b, 4,096 tokens, bfloat16".
  std::string short_label() const;
};

using ResultSpan = std::span<const Result>;

/// Records arranged for reading: by environment, workload, series, token count and provider. It
/// points into the records, which must outlive it.
class Results {
 public:
  Results(std::span<const Record> records, std::vector<WorkloadInfo> declared,
          std::span<const std::string> shown);
  Results(const Results&) = delete;
  Results& operator=(const Results&) = delete;

  /// The latest result of each case. An unverified one stands beside an older verified one, and
  /// does not hide it.
  std::vector<Result> latest;
  /// A result for each commit, oldest first, of each case that several commits measured.
  std::vector<Result> history;
  /// A placeholder for each target device and declared workload that has no result.
  std::vector<Result> pending;
  /// Those that run by default or have a result: users' own, the declared ones in order, and then
  /// any others by name.
  std::vector<WorkloadInfo> workloads;
  /// The target devices that have no result at all.
  std::vector<const Target*> absent_targets;

 private:
  void add_pending(std::span<const std::string> shown);
  void link_baselines();

  std::deque<Record> placeholders_;
};

/// What the owner of a target device runs to fill its cells; no workload means the default ones.
std::string command_for(const Target& target, std::string_view workload = {});

/// The fastest result that may be in a headline and is not from that provider. May be null.
const Result* fastest_except(ResultSpan results, std::string_view provider);

/// What two results can have in common. Each includes those before it; a problem is a case but for
/// its provider.
enum class Same : uint8_t { kEnvironment, kWorkload, kProblem, kCase };

bool have(Same same, const Result& a, const Result& b);

/// Cuts `results` wherever neighbours differ in that.
std::vector<ResultSpan> split(ResultSpan results, Same same);

}  // namespace rollmark::report
