#pragma once

#include <span>

namespace rollmark {

/// The value that this fraction of `values` lies below, interpolated. NaN if there are none.
double quantile(std::span<const double> values, double fraction);

/// NaN if there are none.
double median(std::span<const double> values);

/// Of a sample, so with n - 1. NaN if there are fewer than two.
double standard_deviation(std::span<const double> values);

}  // namespace rollmark
