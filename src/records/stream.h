#pragma once

#include <filesystem>

#include "records/record.h"

namespace rollmark {

/// A .jsonl file that grows by one record at a time.
class RecordStream {
 public:
  /// Makes the file and its folder, or goes on from an existing file's last whole record, dropping
  /// a half-written one. Throws InvalidArgument if the file cannot be written.
  explicit RecordStream(std::filesystem::path path);

  /// On return the record is in the file, even if this process is killed.
  void write(const Record& record) const;

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace rollmark
