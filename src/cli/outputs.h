#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "cli/command.h"
#include "records/export.h"
#include "records/stream.h"

namespace rollmark::cli {

/// The files of one run. All but the writing at its end throws InvalidArgument, naming the flag,
/// for a file that cannot be written or that holds something else than our records.
class Outputs {
 public:
  static std::vector<Option> options();

  explicit Outputs(const Arguments& arguments);

  /// The rows that --resume goes on from.
  const std::vector<Record>& finished() const { return finished_; }

  /// Names the files that are named after the device, and gives the one that rows are streamed to.
  RecordStream open(const Environment& environment);

  /// Writes the other files, and gives their paths. `records` starts with those of `finished`.
  std::vector<std::filesystem::path> write(std::span<const Record> records) const;

 private:
  struct Export {
    std::filesystem::path path;
    std::optional<RecordFormat> format;  ///< Absent for a dashboard.
  };

  void add(const Export& file, std::string_view flag);
  void write(const Export& file, std::span<const Record> records) const;

  std::filesystem::path folder_;
  std::optional<std::filesystem::path> stream_;
  std::vector<Record> finished_;
  std::vector<Export> exports_;
  bool wants_csv_;
  bool wants_json_;
};

}  // namespace rollmark::cli
