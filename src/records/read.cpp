#include "records/read.h"

#include <algorithm>

#include "records/collector.h"
#include "records/csv_reader.h"
#include "records/export.h"
#include "records/json_file.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark {
namespace {

namespace fs = std::filesystem;

/// The content decides the format: a pipe has no suffix, and `--format` may overrule one.
void collect(std::string_view text, const std::string& name, Collector& into) {
  const std::string_view content = trim(text);
  if (content.empty()) return;
  const bool json_for_certain = content.starts_with('{') || content.starts_with("[{");
  if (!json_for_certain && read_csv(text, name, into)) return;
  const RecordFormat format = record_format_of(name).value_or(RecordFormat::kCsv);
  if (json_for_certain || content.starts_with('[') || format != RecordFormat::kCsv) {
    return read_json(text, name, into);
  }
  throw NotResults(name + " is not JSON, and has no CSV header with columns such as " +
                   "benchmark_name, status and latency_ms");
}

void collect_file(const fs::path& path, Collector& into) {
  collect(read_text(path, kMaxFileBytes), path.string(), into);
}

/// Streams come first, so that a record which was also exported is known by its original.
std::vector<fs::path> result_files_in(const fs::path& folder) {
  std::vector<std::pair<bool, fs::path>> found;
  try {
    for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
      const std::string name = entry->path().filename().string();
      const std::optional<RecordFormat> format = record_format_of(name);
      if (name.starts_with('.') || name.starts_with("~$")) {  // Hidden, or a spreadsheet's lock.
        entry.disable_recursion_pending();
      } else if (format && entry->is_regular_file()) {
        found.emplace_back(format != RecordFormat::kJsonl, entry->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InvalidArgument("cannot read all of " + folder.string() + ": " + error.code().message());
  }
  std::ranges::sort(found);
  std::vector<fs::path> files;
  files.reserve(found.size());
  for (auto& [is_export, path] : found) files.push_back(std::move(path));
  return files;
}

}  // namespace

std::string Origin::describe() const {
  return on_one_line(file) + (line > 0 ? ":" + std::to_string(line) : "");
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
        collector.warn({file.string()}, "skipped, as it holds no results");
      }
    }
  }
  return std::move(collector).take();
}

RecordSet parse_records(std::string_view text, const std::string& name) {
  Collector collector;
  collect(text, name, collector);
  return std::move(collector).take();
}

}  // namespace rollmark
