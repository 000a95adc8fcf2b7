#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "report/dashboard/results.h"

namespace rollmark::report {

/// Logp, sampling, their relatives, then all the rest alike.
size_t workload_rank(std::string_view workload);

/// How far a case's model, dtype and params are from those of a plain `rollmark run`: 0 if none.
size_t distance_from_default(const Case& what);

/// A named size, or 0.
int64_t size_of(const Case& what, std::string_view name);

/// By environment (those with results first, then accelerators), workload, series, token count,
/// provider and date.
std::vector<Result> in_reading_order(std::vector<Result> results);

}  // namespace rollmark::report
