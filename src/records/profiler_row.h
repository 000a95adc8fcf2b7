#pragma once

#include <optional>
#include <string_view>

#include "records/record.h"
#include "support/json.h"

// A row of RL-Kernel's profiler: one of the `metrics` of its .json reports. Our .json and .csv
// files keep that layout, and add a record's own keys to it.
namespace rollmark {

Json to_profiler_row(const Record& record);

/// A row with a `schema` is ours, and gives its record back. Of the profiler's own, only what it
/// proves becomes a member, and its other figures become unknown keys that start with "reported_".
Record from_profiler_row(const Json& row);

/// One of those figures: `reported(record, "latency_std_ms")`.
std::optional<double> reported(const Record& record, std::string_view figure);

}  // namespace rollmark
