#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "bench/sweep/launcher.h"
#include "cli/command.h"
#include "records/export.h"
#include "records/stream.h"

namespace rollmark::cli {

/// The files of one run. One that cannot be written, or that holds something other than our
/// results, is refused with InvalidArgument before anything is measured.
class Outputs {
 public:
  static std::vector<Option> options();

  /// In a sweep that is shared, every file's name ends in the rank.
  Outputs(const Arguments& arguments, const sweep::Place& place, const std::string& sweep);

  /// The rows in the file of --resume.
  const std::vector<Record>& earlier() const { return earlier_; }

  /// Checks the file that is named after the device, and gives the one that rows are streamed to.
  RecordStream open(const Environment& environment);

  /// Writes the other files, and gives their paths. The first `resumed` records are earlier ones.
  std::vector<std::filesystem::path> write(std::span<const Record> records, size_t resumed);

 private:
  struct Export {
    std::filesystem::path path;
    std::optional<RecordFormat> format;  ///< Absent for a dashboard.
  };

  std::filesystem::path own(const std::filesystem::path& file) const;
  void add(const Export& file, std::string_view flag);
  static void write(const Export& file, std::span<const Record> records, size_t resumed);

  std::string ending_;  ///< Of each name, before its suffix: "_rank3", or nothing.
  std::filesystem::path folder_;
  std::optional<std::filesystem::path> stream_;
  std::vector<Record> earlier_;
  std::vector<Export> exports_;
  bool wants_csv_;
  bool wants_json_;
};

}  // namespace rollmark::cli
