#include "records/write.h"

#include <fstream>

#include "records/csv_file.h"
#include "records/json.h"
#include "support/files.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

std::string lines_of(std::span<const Record> records, RecordFormat format, bool starts_file) {
  const bool is_csv = format == RecordFormat::kCsv;
  std::string lines = is_csv && starts_file ? csv_header() : "";
  for (const Record& record : records) lines += is_csv ? to_csv_line(record) : to_json_line(record);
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

/// The part of a CSV that new rows follow; empty if it needs a header.
std::string_view appendable_part(const fs::path& path, std::string_view text) {
  const std::string header = csv_header();
  if (header.starts_with(trim(text))) return {};
  if (replace_all(text.substr(0, text.find('\n')), "\"", "") + '\n' != header) {
    reject(
        "{} exists with other columns than Rollmark's, so rows cannot be added to it; move it "
        "away or choose another file",
        path.string());
  }
  return whole_csv_rows(text);
}

/// Spares a stream from being read whole for each record that is added.
bool ends_with_a_whole_record(const fs::path& stream) {
  if (std::error_code ignored; !fs::is_regular_file(stream, ignored)) return false;
  std::ifstream file(stream, std::ios::binary);
  return file.seekg(-2, std::ios::end).get() == '}' && file.get() == '\n';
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
  return format == RecordFormat::kJson ? json_report(records) : lines_of(records, format, true);
}

void check_csv_appendable(const fs::path& path) { appendable_part(path, existing_text(path)); }

void append_records(const fs::path& path, RecordFormat format, std::span<const Record> records) {
  const FileLock lock(path);
  const bool is_csv = format == RecordFormat::kCsv;
  if (!is_csv && ends_with_a_whole_record(path))
    return append_file(path, lines_of(records, format, false));
  const std::string text = existing_text(path);
  std::string_view kept = is_csv ? appendable_part(path, text) : whole_json_lines(text);
  kept = kept.substr(0, kept.find_last_not_of(" \t\n") + 1);
  const std::string lines = lines_of(records, format, kept.empty());
  const std::string_view line_end = kept.empty() ? "" : "\n";
  // A file that has a torn end, or was saved in another encoding, is written anew.
  std::error_code is_pipe;
  const bool as_we_write = fs::file_size(path, is_pipe) == text.size() || is_pipe;
  if (as_we_write && text.substr(kept.size()) == line_end) return append_file(path, lines);
  replace_file(path, std::string(kept).append(line_end) + lines);
}

}  // namespace rollmark
