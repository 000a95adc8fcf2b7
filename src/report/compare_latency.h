#pragma once

#include <cstdint>
#include <string_view>

#include "records/record.h"

namespace rollmark::report {

enum class Verdict : uint8_t { kSlower, kFaster, kSame, kTooNoisy };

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

}  // namespace rollmark::report
