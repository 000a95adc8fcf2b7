#include "kernels/verdict.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <cstdint>

namespace rollmark::test {

double logp_tolerance(double value) { return 2e-5 + 2e-6 * std::abs(value); }

bool agrees(double got, double want, double tolerance) {
  if (std::isnan(want)) return std::isnan(got);
  if (std::isinf(want)) return got == want;
  return std::abs(got - want) <= tolerance;
}

Fault same_bits(std::string_view name, std::span<const float> got, std::span<const float> want) {
  if (got.empty() || want.empty()) return fmt::format("there is no {} to compare", name);
  Faults faults;
  for (int64_t row = 0; row < std::ssize(got); ++row) {
    const float value = got[row];
    const float other = want[row % want.size()];
    if (std::isnan(value) || std::bit_cast<uint32_t>(value) != std::bit_cast<uint32_t>(other)) {
      faults.add(row, fmt::format("{} ({:a}) against {} ({:a})", value, value, other, other));
    }
  }
  return faults.summary(fmt::format("the bits of {}, {} rows", name, got.size()));
}

void Faults::add(int64_t row, const Fault& fault) {
  constexpr int64_t kShown = 3;
  if (!fault.empty() && ++count_ <= kShown) first_ += fmt::format("\n  row {}: {}", row, fault);
}

Fault Faults::summary(const std::string& call) const {
  return count_ == 0 ? "" : fmt::format("{} wrong in {}{}\n", count_, call, first_);
}

}  // namespace rollmark::test
