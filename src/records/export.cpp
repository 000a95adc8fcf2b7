#include "records/export.h"

#include <algorithm>

#include "records/append.h"
#include "records/csv_columns.h"
#include "records/csv_rows.h"
#include "records/json.h"
#include "records/json_file.h"
#include "rollmark/error.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

void append_csv_row(std::string& out, const std::vector<CsvColumn>& columns, const auto& cell_of) {
  for (const CsvColumn& column : columns) {
    append_csv_cell(out, std::invoke(cell_of, column));
    out += &column == &columns.back() ? '\n' : ',';
  }
}

std::string format_csv(std::span<const Record> records, bool with_header) {
  ProfilerRow row;
  const std::vector<CsvColumn> columns = csv_columns(row);
  std::string out;
  if (with_header) append_csv_row(out, columns, &CsvColumn::name);
  for (const Record& record : records) {
    row = to_profiler_row(record);
    append_csv_row(out, columns, [](const CsvColumn& column) { return column.write(); });
  }
  return out;
}

/// The text that rows may be added to, without blank lines at its end.
std::string appendable_csv(const fs::path& path) {
  std::string text = existing_text(path);
  text.resize(text.find_last_not_of(" \t\n") + 1);
  if (text.empty()) return text;
  std::string header = text.substr(0, text.find('\n')) + '\n';
  std::erase(header, '"');
  if (header != format_csv({}, true)) {
    throw InvalidArgument(path.string() +
                          " exists with other columns than Rollmark's, so rows cannot be added to "
                          "it; move it away or choose another file");
  }
  return text;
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
  if (format == RecordFormat::kCsv) return format_csv(records, true);
  if (format == RecordFormat::kJson) return format_json_report(records);
  std::string out;
  for (const Record& record : records) out += to_json_line(record);
  return out;
}

void export_records(const fs::path& path, std::span<const Record> records) {
  const std::optional<RecordFormat> format = record_format_of(path);
  if (!format) throw InvalidArgument(path.string() + " must end in .csv, .json or .jsonl");
  replace_file(path, format_records(records, *format));
}

void check_csv_appendable(const fs::path& path) { appendable_csv(path); }

void append_csv(const fs::path& path, std::span<const Record> records) {
  const std::string text = appendable_csv(path);
  prepare_to_append(path, text);
  append_file(path, format_csv(records, text.empty()));
}

}  // namespace rollmark
