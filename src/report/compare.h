#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/record.h"
#include "report/compare_latency.h"

namespace rollmark::report {

struct CompareOptions {
  double threshold = 0.05;  ///< The share of latency or memory that counts as a change.
  bool allow_different_devices = false;
  bool allow_different_timers = false;
};

/// One case in two result sets. It points into them.
struct Comparison {
  const Record* base = nullptr;          ///< Null if the case is new.
  const Record* current = nullptr;       ///< Null if it has vanished.
  std::optional<LatencyChange> latency;  ///< Only if both passed.
  std::vector<std::string> regressions;  ///< "slower", "more memory (...)"; any fails the gate.
};

/// The latest record of each case on each device, paired: BASE's cases in their order, then new
/// ones. Throws InvalidArgument for different devices or timers, unless they are allowed.
std::vector<Comparison> compare(std::span<const Record> base, std::span<const Record> current,
                                const CompareOptions& options);

bool has_regression(std::span<const Comparison> comparisons);

/// A summary and a table, regressions first, for a terminal or a pull request.
std::string comparison_markdown(std::span<const Comparison> comparisons, double threshold);

}  // namespace rollmark::report
