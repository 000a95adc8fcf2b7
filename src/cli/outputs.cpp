#include "cli/outputs.h"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <set>

#include "cli/request.h"
#include "records/read.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void cannot_write(std::string_view flag, const fs::path& path, std::string_view why) {
  reject("{} takes a writable path, and {} is not one: {}", flag, path.string(), why);
}

/// Tries it, in the nearest folder that exists: permissions do not tell of a read-only disk.
void require_creatable(fs::path folder, const fs::path& wanted, std::string_view flag) {
  std::error_code error;
  while (fs::symlink_status(folder, error).type() == fs::file_type::not_found) {
    folder = folder.parent_path();
  }
  std::string probe = folder / ".rollmark-XXXXXX";
  const int fd = mkstemp(probe.data());
  if (fd < 0) cannot_write(flag, wanted, std::strerror(errno));
  close(fd);
  unlink(probe.c_str());
}

void require_writable(const fs::path& file, std::string_view flag) {
  std::error_code error;
  const fs::file_status status = fs::status(file, error);
  if (!status_known(status)) cannot_write(flag, file, error.message());
  if (!file.has_filename() || is_directory(status)) cannot_write(flag, file, "it is a folder");
  if (exists(status) && access(file.c_str(), W_OK) != 0) {
    cannot_write(flag, file, std::strerror(errno));
  }
  // A device or a pipe is written in place. A file is replaced by way of another beside it.
  if (!is_other(status)) require_creatable(fs::absolute(file).parent_path(), file, flag);
}

/// The records of `wanted` that `held` lacks.
std::vector<Record> missing_from(std::span<const Record> held, std::span<const Record> wanted) {
  const std::set<std::reference_wrapper<const Record>, std::less<Record>> known(held.begin(),
                                                                                held.end());
  std::vector<Record> missing(wanted.begin(), wanted.end());
  std::erase_if(missing, [&](const Record& record) { return known.contains(record); });
  return missing;
}

RecordSet records_in(const fs::path& file) {
  return parse_records(existing_text(file), file.string());
}

/// Throws InvalidArgument, saying what the file holds, if writing it would lose that.
void require_no_loss(const Output& output, std::span<const Record> kept) {
  const std::string name = output.path.string();
  if (output.appends && output.format == RecordFormat::kCsv) {
    return check_csv_appendable(output.path);
  }
  std::string text = existing_text(output.path);
  if (trim(text).empty()) return;
  if (!output.format) {
    if (report::is_own_page(text)) return;
    reject("{} is not a page that Rollmark wrote", name);
  }
  const RecordSet held = parse_records(std::move(text), name);
  if (output.appends) return;
  if (!held.warnings.empty()) reject("{} holds something besides records", name);
  if (const size_t lost = missing_from(kept, held.records).size(); lost > 0) {
    reject("{} of the records in {} would be lost", lost, name);
  }
}

/// The records that the streams of earlier runs hold, and so outlast a copy that is replaced.
std::vector<Record> streamed_records(const sweep::Request& request) {
  std::vector<fs::path> files;
  if (request.resume) files.push_back(*request.resume);
  std::error_code error;
  for (const auto& file : fs::directory_iterator(sweep::output_folder(request), error)) {
    if (record_format_of(file) == RecordFormat::kJsonl) files.push_back(file);
  }
  std::vector<Record> records;
  for (const fs::path& file : files) {
    try {
      std::ranges::move(records_in(file).records, std::back_inserter(records));
    } catch (const InvalidArgument&) {
      continue;  // Not a stream, so it keeps none.
    }
  }
  return records;
}

/// Absent for a dashboard.
std::optional<RecordFormat> format_of(const fs::path& output, std::optional<RecordFormat> asked) {
  const std::optional<RecordFormat> by_suffix = record_format_of(output);
  if (by_suffix || report::is_dashboard_path(output)) {
    if (!asked || asked == by_suffix) return by_suffix;
    reject("--format disagrees with the suffix of --output {}", output.string());
  }
  if (asked || !output.has_extension()) return asked.value_or(RecordFormat::kCsv);
  refuse("--output", "a .csv, .json, .jsonl, .md or .html file, or another with --format",
         output.string());
}

/// As RL-Kernel names its reports.
std::string report_stem(const Environment& environment) {
  return "perf_report_" + replace_all(replace_all(environment.device, " ", "_"), "/", "_");
}

bool same_file(const fs::path& one, const fs::path& other) {
  return fs::weakly_canonical(fs::absolute(one)) == fs::weakly_canonical(fs::absolute(other));
}

}  // namespace

bool guard(const Output& output, std::span<const Record> kept, bool force) {
  require_writable(output.path, output.flag);
  try {
    require_no_loss(output, kept);
    return false;
  } catch (const InvalidArgument& loss) {
    if (force) return true;
    reject("{}: {}; name another file, or replace it with --force", output.flag, loss.what());
  }
}

std::vector<report::WorkloadInfo> declared_workloads() {
  std::vector<std::string> names = bench::workload_names();
  std::ranges::stable_sort(names, {}, [](const std::string& name) {
    return bench::find_workload(name)->heading().position;
  });
  std::vector<report::WorkloadInfo> workloads;
  for (const std::string& name : names) {
    const bench::Workload& workload = *bench::find_workload(name);
    const bench::Heading heading = workload.heading();
    workloads.push_back({name, heading.title.empty() ? name : heading.title, heading.description,
                         std::ranges::count(kDefaultWorkloads, name) > 0});
    for (const bench::Setting& setting : workload.settings()) {
      workloads.back().settings.push_back(
          {setting.name, setting.default_value, setting.always_named});
    }
  }
  return workloads;
}

RunOutputs::RunOutputs(OutputOptions options, const sweep::Request& request)
    : options_(std::move(options)), request_(request) {
  if (options_.file) {
    add({*options_.file, format_of(*options_.file, options_.format)});
  } else {
    options_.csv |= options_.format == RecordFormat::kCsv;
    options_.json |= options_.format == RecordFormat::kJson;
  }
  const bool has_stream =
      request.resume || (options_.file && files_[0].format == RecordFormat::kJsonl);
  if (has_stream && !options_.csv && !options_.json) return;
  const fs::path folder = sweep::output_folder(request);
  require_creatable(fs::absolute(folder), folder, "--output-dir");
}

std::optional<fs::path> RunOutputs::open(const Environment& environment) {
  if (options_.csv) {
    add({.path = sweep::output_folder(request_) / (report_stem(environment) + ".csv"),
         .format = RecordFormat::kCsv,
         .flag = "--csv"});
  }
  for (const fs::path& file : forced_) replace_file(file, "");
  if (files_.empty() || files_[0].format != RecordFormat::kJsonl) return std::nullopt;
  return files_[0].path;
}

std::string RunOutputs::write(const sweep::Result& result) {
  const std::vector<Record>& records = result.records;
  if (records.empty()) return {};
  if (options_.json) {
    const Environment& environment = records.back().environment;
    files_.push_back({sweep::claim_file(request_, report_stem(environment), environment, ".json"),
                      RecordFormat::kJson});
  }
  std::string said;
  for (const auto& [path, format, appends, flag] : files_) {
    if (same_file(path, result.stream)) continue;
    if (!appends) {
      replace_file(path, format ? format_records(records, *format)
                                : report::dashboard_text(path, {records, declared_workloads()}));
    } else {
      // Whether the earlier part of a resumed run got to add its rows depends on how it ended.
      append_records(path, *format,
                     request_.resume ? missing_from(records_in(path).records, records) : records);
    }
    said += fmt::format("Wrote {}\n", path.string());
  }
  return said;
}

void RunOutputs::add(Output output) {
  output.path = sweep::with_rank(output.path, request_.placement);
  output.appends = output.format && output.format != RecordFormat::kJson;
  std::error_code error;
  const bool replaces_records = output.format == RecordFormat::kJson && exists(output.path, error);
  const bool loses =
      guard(output, replaces_records ? streamed_records(request_) : std::vector<Record>{},
            options_.force);
  if (loses && output.appends) forced_.push_back(output.path);
  if (files_.empty() || !same_file(files_[0].path, output.path)) files_.push_back(output);
}

}  // namespace rollmark::cli
