#pragma once

#include <string>

#include "records/record.h"
#include "support/json.h"

// The one codec. What is absent, empty or not finite is null.
namespace rollmark {

Json to_json(const Case& what);
Json to_json(const Environment& environment);
Json to_json(const Record& record);

// A missing key or a null leaves its member as it was. These throw InvalidArgument, naming the key,
// for a value of the wrong type or a newer schema.
void from_json(const Json& json, Case& what);
void from_json(const Json& json, Environment& environment);
void from_json(const Json& json, Source& source);
void from_json(const Json& json, Record& record);

/// Throws InvalidArgument unless this release reads that schema, or it is null.
void require_schema(const Json& schema);

/// A record as a line of a .jsonl file, with its "\n".
inline std::string to_json_line(const Record& record) { return to_json(record).dump() + '\n'; }

/// The text of such a file, without a last line that was never finished.
std::string_view whole_json_lines(std::string_view text);

/// A record as one of the `metrics` of a report by RL-Kernel's profiler. Our .json and .csv files
/// keep that layout, and add a record's own keys to it.
Json to_profiler_row(const Record& record);

/// A row with a `schema` is ours, and gives its record back. Of the profiler's own, only what it
/// proves becomes a member, and its other figures become unknown keys that start with "reported_".
Record from_profiler_row(const Json& row);

/// One of those figures: `reported(record, "latency_std_ms")`.
std::optional<double> reported(const Record& record, std::string_view figure);

}  // namespace rollmark
