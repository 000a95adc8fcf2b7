#include "records/read.h"

#include "records/csv_file.h"
#include "records/json.h"
#include "records/write.h"
#include "support/files.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

/// A file that holds something else than results. In a folder it is passed over.
struct NotResults : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

void require_few_enough(int64_t records) {
  if (records > kMaxRecords) reject("there are more records than the limit of {}", kMaxRecords);
}

/// Reads records, lists of records and reports, any number of them one after another.
void read_json(std::string text, std::optional<RecordFormat> format, Collector& into) {
  into.expect_rows(text, [](char c) { return c == '{'; });
  const size_t whole = format == RecordFormat::kJson ? text.size() : whole_json_lines(text).size();
  if (whole < text.size()) {
    text.resize(whole);
    into.here.line = std::ranges::count(text, '\n') + 1;
    into.warn("skipped a half-written last line");
  }
  bool seen_results = false;
  const auto take = [&](const Json& value, std::string_view list, int64_t line) {
    into.here.line = line;
    const bool is_result = value.has("schema") || value.has("status");
    if (!list.empty()) {
      if (list != "metrics" || !is_result) return false;
      into.add(from_profiler_row(value));
    } else if (!value["schema"].is_null()) {
      Record record;
      from_json(value, record);
      into.add(std::move(record));
    } else if (value["metrics"].dump() != "[]") {  // A report's rows were taken out already.
      if (is_result) reject("this object has no 'schema', so it is not a record");
      if (seen_results) reject("this value is not a record");
      throw NotResults(into.here.file + " holds neither records nor a profiler's report");
    }
    return seen_results = true;
  };
  try {
    parse_json_values(std::move(text), take);
  } catch (const JsonError& error) {
    // In a stream, a line that is cut short may show only on the next one.
    into.here.line = format == RecordFormat::kJsonl ? error.first_line : error.line;
    if (error.cause != JsonError::Cause::kLimit || seen_results || format != RecordFormat::kJson)
      throw;
    throw NotResults(fmt::format("{}: {}", into.here.describe(), error.what()));
  }
}

/// The content decides the format: a pipe has no suffix, and `--format` may overrule one.
void collect(std::string text, const std::string& name, Collector& into) try {
  into.here = {name};
  const std::string_view content = trim(text);
  if (content.empty()) return;
  const bool json_for_certain = content.starts_with('{') || content.starts_with("[{");
  if (!json_for_certain && read_csv(text, into)) return;
  const std::optional<RecordFormat> format = record_format_of(name);
  if (json_for_certain || content.starts_with('[') || (format && format != RecordFormat::kCsv)) {
    return read_json(std::move(text), format, into);
  }
  throw NotResults(name + " is not JSON, and has no CSV header with columns such as " +
                   "benchmark_name, status and latency_ms");
} catch (const NotResults&) {
  throw;
} catch (const InvalidArgument& error) {
  reject("{}: {}", into.here.describe(), error.what());
}

void collect_file(const fs::path& path, Collector& into) {
  collect(read_text(path, kMaxFileBytes), path.string(), into);
}

/// Streams come first, so that a record which was also exported is known by its original.
std::vector<fs::path> result_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  try {
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      const std::string name = entry->path().filename().string();
      if (name.starts_with('.') || name.starts_with("~$")) {  // Hidden, or a spreadsheet's lock.
        entry.disable_recursion_pending();
      } else if (record_format_of(name) && entry->is_regular_file()) {
        files.push_back(entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    reject("cannot read all of {}: {}", folder.string(), error.code().message());
  }
  std::ranges::sort(files, {}, [](const fs::path& file) {
    return std::pair(record_format_of(file) != RecordFormat::kJsonl, file);
  });
  return files;
}

}  // namespace

std::string Origin::describe() const {
  return on_one_line(file) + (line > 0 ? ":" + std::to_string(line) : "");
}

void Collector::expect_rows(std::string_view text, bool (*starts_row)(char)) {
  int64_t rows = 0;
  for (size_t at = 0; at < text.size(); at = std::min(text.find('\n', at), text.size()) + 1) {
    if (starts_row(text[at])) ++rows;
  }
  // A report's own first line is no row.
  require_few_enough(rows - (text.starts_with(R"({"report_version")") ? 1 : 0));
  if (set.records.empty()) set.records.reserve(rows);
}

void Collector::add(Record record) {
  const std::string run = record.command + record.environment.id + record.environment.date;
  const Entry entry(std::hash<std::string>{}(run), set.records.size());
  set.records.push_back(std::move(record));
  if (!distinct.insert(entry).second) return set.records.pop_back();
  set.origins.push_back(here);
  require_few_enough(std::ssize(set.records));
}

void Collector::warn(std::string_view what) {
  set.warnings.push_back(fmt::format("{}: {}", here.describe(), what));
}

RecordSet read_records(const std::vector<fs::path>& paths) {
  Collector collector;
  for (const fs::path& path : paths) {
    if (std::error_code ignored; !fs::is_directory(path, ignored)) {
      collect_file(path, collector);
      continue;
    }
    for (const fs::path& file : result_files_in(path)) {
      try {
        collect_file(file, collector);
      } catch (const NotResults&) {
        collector.here.line = 0;
        collector.warn("skipped, as it holds no results");
      }
    }
  }
  return std::move(collector.set);
}

RecordSet parse_records(std::string text, const std::string& name) {
  Collector collector;
  collect(std::move(text), name, collector);
  return std::move(collector.set);
}

}  // namespace rollmark
