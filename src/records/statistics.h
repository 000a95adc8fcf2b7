#pragma once

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <vector>

namespace rollmark {

/// The value that this fraction of `values` lies below, interpolated. NaN if there are none.
inline double quantile(std::span<const double> values, double fraction) {
  if (values.empty()) return NAN;
  std::vector<double> copy(values.begin(), values.end());
  const double rank = std::clamp(fraction, 0.0, 1.0) * static_cast<double>(copy.size() - 1);
  const auto below = copy.begin() + static_cast<ptrdiff_t>(rank);
  std::ranges::nth_element(copy, below);
  const double above = below + 1 == copy.end() ? *below : *std::min_element(below + 1, copy.end());
  return std::lerp(*below, above, rank - std::floor(rank));
}

/// NaN if there are none.
inline double median(std::span<const double> values) { return quantile(values, 0.5); }

/// Of a sample, so with n - 1. NaN if there are fewer than two.
inline double standard_deviation(std::span<const double> values) {
  if (values.size() < 2) return NAN;
  const auto count = static_cast<double>(values.size());
  const double mean = std::accumulate(values.begin(), values.end(), 0.0) / count;
  double squares = 0;
  for (const double value : values) squares += (value - mean) * (value - mean);
  return std::sqrt(squares / (count - 1));
}

}  // namespace rollmark
