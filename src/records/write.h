#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "records/record.h"

// Writing records. What touches a file throws InvalidArgument if it cannot. Any number of processes
// may add to one file, and each goes on from the last whole record, dropping a half-written one.
namespace rollmark {

enum class RecordFormat : uint8_t { kCsv, kJson, kJsonl };

/// By suffix, in any letter case.
std::optional<RecordFormat> record_format_of(const std::filesystem::path& path);

std::string format_records(std::span<const Record> records, RecordFormat format);

/// Throws unless the file is missing, empty or a CSV with our header.
void check_csv_appendable(const std::filesystem::path& path);

/// Adds rows to a file that passes that check, after a header if it has none yet.
void append_csv(const std::filesystem::path& path, std::span<const Record> records);

/// A .jsonl file that grows by one record at a time.
class RecordStream {
 public:
  /// Makes the file and its folder if need be.
  explicit RecordStream(std::filesystem::path path);

  /// On return the record is in the file, even if this process is killed.
  void write(const Record& record) const;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace rollmark
