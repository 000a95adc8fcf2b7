#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "records/record.h"

namespace rollmark::report {

/// The last two are changes that noise could explain: a small one, and a large slowdown.
enum class Verdict : uint8_t { kSlower, kFaster, kSame, kTooNoisy, kInconclusive };

std::string_view to_string(Verdict verdict);

struct LatencyChange {
  double base_ms;
  double current_ms;
  double noise_ms;  ///< How far apart two runs of one build could be. Infinite if unknown.
  Verdict verdict;
};

/// Slower or faster takes a change beyond both the threshold and the noise. Same takes a change
/// within the threshold, and so little noise that twice the threshold would have shown.
LatencyChange compare_latency(const Record& base, const Record& current, double threshold);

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
  std::vector<std::string> regressions;  ///< "slower", "more memory (...)".
};

/// The latest record of each case on each device, paired: BASE's cases in their order, then new
/// ones. Throws InvalidArgument for different devices or timers, unless they are allowed.
std::vector<Comparison> compare(std::span<const Record> base, std::span<const Record> current,
                                const CompareOptions& options);

/// It takes no regression, no inconclusive pair, and at least one pair that could be judged.
bool passes_gate(std::span<const Comparison> comparisons);

/// A summary and a table, failures first, for a terminal or a pull request.
std::string comparison_markdown(std::span<const Comparison> comparisons, double threshold);

}  // namespace rollmark::report
