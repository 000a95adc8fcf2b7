#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "records/collector.h"

namespace rollmark {

/// The .json export: RL-Kernel's layout, with our keys added to each of its `metrics`.
std::string format_json_report(std::span<const Record> records);

/// Cuts off the last line if it is the start of an object that was never finished, and says so.
bool drop_half_written_line(std::string_view& text);

/// Reads records, lists of records and reports, any number of them one after another.
void read_json(std::string_view text, const std::string& name, Collector& into);

}  // namespace rollmark
