#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "records/record.h"

namespace rollmark {

inline constexpr int64_t kMaxRecords = 1'000'000;

/// Where a record was read.
struct Origin {
  std::string file;
  int64_t line = 0;  ///< From 1; 0 for the file as a whole.

  /// "results/h100.jsonl:12".
  std::string describe() const;
};

struct RecordSet {
  std::vector<Record> records;        ///< `imported_from` marks those of another tool.
  std::vector<Origin> origins;        ///< One for each record.
  std::vector<std::string> warnings;  ///< What was skipped, a sentence each, for the user to see.
};

/// Reads .jsonl, .json and .csv files, ours or RL-Kernel's, and folders of them at any depth. A
/// record that is in several files counts once. Throws InvalidArgument, naming the file and line.
/// Finding no records is not an error here.
RecordSet read_records(const std::vector<std::filesystem::path>& paths);

/// The same for the decoded text of one file; `name` is for origins and messages.
RecordSet parse_records(std::string text, const std::string& name);

}  // namespace rollmark
