#include "records/write.h"

#include <fstream>

#include "records/csv_file.h"
#include "records/date.h"
#include "records/json.h"
#include "records/profiler_row.h"
#include "support/files.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

/// `lines`, and then a line for each record.
std::string lines_of(std::span<const Record> records, std::string (*to_line)(const Record&),
                     std::string lines = {}) {
  for (const Record& record : records) lines += to_line(record);
  return lines;
}

/// Written a row at a time, so that only one is ever held as a tree.
std::string json_report(std::span<const Record> records) {
  const Json first = to_profiler_row(records.empty() ? Record{} : records.front());
  std::string out = R"({"report_version":"1.0","generated_at":)" + Json(utc_now()).dump() +
                    ",\n\"gpu_target\":" + first["gpu_target"].dump() + ",\n\"metrics\":[";
  for (const Record& record : records) {
    out += (&record == records.data() ? "\n" : ",\n") + to_profiler_row(record).dump();
  }
  return std::move(out) + "\n]}\n";
}

/// Leaves the file as `kept`, a start of its `text`, and then `lines`. The caller holds its lock.
void continue_file(const fs::path& path, std::string_view text, std::string_view kept,
                   const std::string& lines) {
  std::error_code is_pipe;
  const bool as_we_write = fs::file_size(path, is_pipe) == text.size() || is_pipe;
  kept = kept.substr(0, kept.find_last_not_of(" \t\n") + 1);
  const std::string_view line_end = kept.empty() ? "" : "\n";
  if (as_we_write && text.substr(kept.size()) == line_end) return append_file(path, lines);
  replace_file(path, std::string(kept).append(line_end) + lines);
}

/// The part of a CSV that new rows follow; empty if it needs a header.
std::string_view appendable_part(const fs::path& path, std::string_view text) {
  const std::string header = csv_header();
  if (header.starts_with(trim(text))) return {};
  if (replace_all(text.substr(0, text.find('\n')), "\"", "") + '\n' != header) {
    throw InvalidArgument(path.string() +
                          " exists with other columns than Rollmark's, so rows cannot be added to "
                          "it; move it away or choose another file");
  }
  return whole_csv_rows(text);
}

bool ends_with_line_end(const fs::path& path) {
  if (std::error_code ignored; !fs::is_regular_file(path, ignored)) return false;
  return std::ifstream(path, std::ios::binary).seekg(-1, std::ios::end).get() == '\n';
}

void continue_stream(const fs::path& path, const std::string& lines) {
  const std::string text = existing_text(path);
  continue_file(path, text, whole_json_lines(text), lines);
}

}  // namespace

std::optional<RecordFormat> record_format_of(const fs::path& path) {
  const std::string suffix = lower_case(path.extension().string());
  if (suffix == ".csv") return RecordFormat::kCsv;
  if (suffix == ".json") return RecordFormat::kJson;
  if (suffix == ".jsonl") return RecordFormat::kJsonl;
  return std::nullopt;
}

std::string format_records(std::span<const Record> records, RecordFormat format) {
  if (format == RecordFormat::kCsv) return lines_of(records, to_csv_line, csv_header());
  return format == RecordFormat::kJson ? json_report(records) : lines_of(records, to_json_line);
}

void check_csv_appendable(const fs::path& path) { appendable_part(path, existing_text(path)); }

void append_csv(const fs::path& path, std::span<const Record> records) {
  const FileLock lock(path);
  const std::string text = existing_text(path);
  const std::string_view kept = appendable_part(path, text);
  continue_file(path, text, kept, lines_of(records, to_csv_line, kept.empty() ? csv_header() : ""));
}

RecordStream::RecordStream(fs::path path) : path_(std::move(path)) {
  const FileLock lock(path_);
  continue_stream(path_, "");
}

void RecordStream::write(const Record& record) const {
  const FileLock lock(path_);
  // Another run may have been killed in the middle of a line.
  if (!ends_with_line_end(path_)) return continue_stream(path_, to_json_line(record));
  append_file(path_, to_json_line(record));
}

}  // namespace rollmark
