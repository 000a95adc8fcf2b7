#pragma once

#include <functional>
#include <set>
#include <string>
#include <string_view>
#include <tuple>

#include "records/read.h"

namespace rollmark {

/// Lines of our CSV, each with its "\n".
std::string csv_header();
std::string to_csv_line(const Record& record);

/// One of our CSV files, without a last row that was never finished.
std::string_view whole_csv_rows(std::string_view text);

/// Gathers what the readers find, each record once.
struct Collector {
  /// Makes room for a record on each line of `text` whose first character passes this test, so
  /// that a file with too many is refused before it is parsed.
  void expect_rows(std::string_view text, bool (*starts_row)(char));
  /// Both throw InvalidArgument past kMaxRecords.
  void add(Record record);
  void warn(std::string_view what);

  Origin here;  ///< A reader keeps this up to date, for records, warnings and errors.
  RecordSet set;
  /// A hash of what ran, where and when, which tells most records apart at once, and an index.
  using Entry = std::pair<size_t, size_t>;
  std::set<Entry, std::function<bool(Entry, Entry)>> distinct{[this](Entry a, Entry b) {
    return std::tie(a.first, set.records[a.second]) < std::tie(b.first, set.records[b.second]);
  }};
};

/// Reads our CSV or RL-Kernel's, as it was written or as a spreadsheet saved it. False, with
/// nothing read, if no header of theirs is near the top.
bool read_csv(std::string_view text, Collector& into);

}  // namespace rollmark
