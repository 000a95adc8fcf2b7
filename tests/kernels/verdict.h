#pragma once

#include <cstdint>
#include <span>
#include <string>

namespace rollmark::test {

/// Empty if a check passed. Otherwise all that is needed to understand the failure from a log.
using Fault = std::string;

/// The accuracy that is promised for a log-probability.
double logp_tolerance(double value);

/// Within `tolerance`. Where NaN or an infinity is the right answer, only that will do.
bool agrees(double got, double want, double tolerance);
inline bool agrees(double got, double want) { return agrees(got, want, logp_tolerance(want)); }

/// Each value has the bits of its counterpart in `want`, which repeats. NaN matches nothing.
Fault same_bits(std::string_view name, std::span<const float> got, std::span<const float> want);

/// Collects the faults of a batch: the first few in full, and how many there were.
class Faults {
 public:
  void add(int64_t row, const Fault& fault);
  Fault summary(const std::string& call) const;

 private:
  int64_t count_ = 0;
  std::string first_;
};

}  // namespace rollmark::test
