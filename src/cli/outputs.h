#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "bench/sweep/sweep.h"
#include "records/write.h"
#include "report/dashboard/dashboard.h"

namespace rollmark::cli {

/// A file that a command is about to write.
struct Output {
  std::filesystem::path path;
  std::optional<RecordFormat> format{};  ///< Absent for a page: a dashboard or a comparison.
  bool appends = false;
  std::string_view flag = "--output";
};

/// Every command calls this before it writes. Throws InvalidArgument if the file cannot be written
/// or, without `force`, if something in it would be lost: anything but a page that Rollmark wrote,
/// or records that are all among `kept`. Returns whether something will be.
bool guard(const Output& output, std::span<const Record> kept, bool force);

/// What the workloads declare, in the order and form that a dashboard takes.
std::vector<report::WorkloadInfo> declared_workloads();

struct OutputOptions {
  std::optional<std::filesystem::path> file;
  std::optional<RecordFormat> format;
  bool csv = false;
  bool json = false;
  bool force = false;
};

/// The files that `run` is asked for. Each is guarded before anything is measured.
class RunOutputs {
 public:
  RunOutputs(OutputOptions options, const sweep::Request& request);

  /// Guards the file that is named after the device. Gives the .jsonl of --output, if there is one.
  std::optional<std::filesystem::path> open(const Environment& environment);

  /// Writes every file but the sweep's own stream, and says so, a line each.
  std::string write(const sweep::Result& result);

 private:
  void add(Output output);

  OutputOptions options_;
  const sweep::Request& request_;
  std::vector<Output> files_;
  std::vector<std::filesystem::path> forced_;  ///< Those to empty before rows can be added.
};

}  // namespace rollmark::cli
