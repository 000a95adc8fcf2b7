#pragma once

#include <string>
#include <vector>

#include "report/dashboard/results.h"

namespace rollmark::report {

/// One workload in one environment, at its headline case. That case is chosen by its size and
/// settings, never by its speed.
struct Highlight {
  ResultSpan results;  ///< Every latest result of the workload.
  ResultSpan problem;  ///< Every provider's result for the headline case.
  /// Whose card it is: a user's kernel, `fused`, or without it the fastest challenger to `native`.
  /// Null if no result may headline.
  const Result* subject = nullptr;

  /// The subject's speed-ups across all its cases: "4.20x to 13.0x in 6 cases".
  std::string range() const;
};

/// The answer for one environment.
struct Headline {
  const Environment* environment;     ///< Of its newest result.
  std::vector<Highlight> highlights;  ///< One for each workload.
  /// Those to show: users' kernels and workloads; then ours, or without any, whatever was verified.
  std::vector<Highlight> featured;
  /// What was left out and why. Empty if nothing was.
  std::string caveat;

  /// The device's name, or failing that the environment's id; for a CPU, with its threads.
  std::string device() const;
};

std::vector<Headline> headlines_of(const Results& results);

}  // namespace rollmark::report
