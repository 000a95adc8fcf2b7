#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "base/units.h"
#include "bench/protocol.h"
#include "bench/sizes.h"
#include "bench/sweep/request.h"

namespace rollmark::sweep {

inline double gibibytes(int64_t bytes) { return static_cast<double>(bytes) / kGiB; }

struct PlannedCase {
  bench::Job job;
  std::string absence;                     ///< Why the model has no such step; empty if it has.
  std::optional<int64_t> predicted_bytes;  ///< On Hopper, until `predict_for` says otherwise.
  std::string command;                     ///< Measures this case and no other.
  // Which code it runs. These are set by a run, not by planning.
  std::string code_digest;
  std::optional<Source> provider_source;
  std::optional<Source> workload_source;

  /// A case that is absent fits nowhere.
  bool fits(int64_t bytes) const { return predicted_bytes && *predicted_bytes <= bytes; }
  bool fits(const Target& target) const;
  bool fits_all(const std::vector<Target>& targets) const;
  std::optional<double> predicted_gb() const;
};

/// Each case once, with the providers of one shape side by side. Throws InvalidArgument, quickly,
/// past the limits of request.h.
std::vector<PlannedCase> plan_cases(const Request& request);

/// The case without the settings that belong to some other provider alone.
Case without_others_settings(Case what);

/// Leaves the cases that fit every target. Those that the model lacks stay, to be shown as blocked.
void keep_common(std::vector<PlannedCase>& cases, const std::vector<Target>& targets);

/// Predicts again, for the device that will run them.
void predict_for(std::vector<PlannedCase>& cases, const Environment& environment);

/// What the user should know about the cases that were chosen, a sentence each.
std::vector<std::string> notes_on(const Request& request);

/// Drops the implied providers that cannot run, unless that leaves their workload with none.
std::vector<Choice> runnable_choices(const std::vector<Choice>& choices,
                                     const std::function<bool(const Choice&)>& can_run);

/// Why the case is not worth trying in that much memory; empty if it is.
std::string predicted_shortage(const PlannedCase& planned, std::optional<int64_t> free_bytes);

}  // namespace rollmark::sweep
