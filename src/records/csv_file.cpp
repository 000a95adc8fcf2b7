#include "records/csv_file.h"

#include <map>
#include <set>
#include <unordered_map>

#include "records/cells.h"
#include "records/json.h"

namespace rollmark {
namespace {

enum Type : uint8_t { kText, kVersion, kDate, kNumber, kBoolean, kJson };

/// A column, and where its value is in a profiler's row.
struct Column {
  std::string_view name;
  Type type = kText;
  std::string_view parent;

  std::string_view key() const {
    if (name == "environment_id") return "id";
    if (name == "environment_extra") return "environment";
    return parent == "gpu_target" ? name.substr(4) : name;
  }
};

constexpr std::string_view kGpu = "gpu_target";
constexpr std::string_view kEnv = "environment";

/// Frozen, so that users' files stay open to new rows. RL-Kernel's 23 come first. `schema` is last,
/// so a row that has it is whole.
constexpr Column kColumns[] = {{"batch_size", kNumber},
                               {"benchmark_name"},
                               {"gpu_architecture", kText, kGpu},
                               {"gpu_backend", kText, kGpu},
                               {"gpu_compute_capability", kVersion, kGpu},
                               {"gpu_device_index", kNumber, kGpu},
                               {"gpu_driver_version", kVersion, kGpu},
                               {"gpu_name", kText, kGpu},
                               {"gpu_total_memory_gb", kNumber, kGpu},
                               {"latency_ms", kNumber},
                               {"latency_std_ms", kNumber},
                               {"notes"},
                               {"peak_vram_gb", kNumber},
                               {"peak_vram_reduction_gb", kNumber},
                               {"repeat_iterations", kNumber},
                               {"seq_len", kNumber},
                               {"status"},
                               {"tflops", kNumber},
                               {"timestamp", kDate},
                               {"tokens_per_sec", kNumber},
                               {"total_tokens", kNumber},
                               {"vocab_size", kNumber},
                               {"warmup_iterations", kNumber},
                               {"workload"},
                               {"provider"},
                               {"model"},
                               {"shape", kJson},
                               {"dtype"},
                               {"params", kJson},
                               {"backend"},
                               {"limitation"},
                               {"timer"},
                               {"call_ms", kNumber},
                               {"floor_ms", kNumber},
                               {"clock_mhz", kNumber},
                               {"extra_vram_gb", kNumber},
                               {"predicted_gb", kNumber},
                               {"max_error", kNumber},
                               {"verified_rows", kNumber},
                               {"smoke", kBoolean},
                               {"imported_from"},
                               {"command"},
                               {"share", kJson},
                               {"environment_id", kText, kEnv},
                               {"device", kText, kEnv},
                               {"device_kind", kText, kEnv},
                               {"device_index", kNumber, kEnv},
                               {"architecture", kText, kEnv},
                               {"compute_capability", kVersion, kEnv},
                               {"memory_gb", kNumber, kEnv},
                               {"driver", kVersion, kEnv},
                               {"runtime", kText, kEnv},
                               {"pytorch", kText, kEnv},
                               {"commit", kText, kEnv},
                               {"dirty", kBoolean, kEnv},
                               {"date", kDate, kEnv},
                               {"os", kText, kEnv},
                               {"cpu", kText, kEnv},
                               {"cpu_threads", kNumber, kEnv},
                               {"compiler", kText, kEnv},
                               {"peers", kJson, kEnv},
                               {"environment_extra", kJson},
                               {"samples_ms", kJson},
                               {"extra", kJson},
                               {"schema", kNumber}};

/// Adds to `extra` the members of `object` that have no column.
Json with_the_rest(Json extra, const Json& object, std::string_view parent) {
  static const auto kPlaces = [] {
    std::set<std::pair<std::string_view, std::string_view>> places{{"", kGpu}};
    for (const Column& column : kColumns) places.emplace(column.parent, column.key());
    return places;
  }();
  for (const Json& member : object.members()) {
    if (parent.empty() && member.is_null()) continue;
    if (!kPlaces.contains({parent, member.key()})) extra.add(member.key(), member);
  }
  return extra;
}

std::string to_cell(const Json& value, Type type) {
  if (type == kVersion) return version_cell(value.text());
  if (type == kText || type == kDate) return text_cell(value.text());
  if (value.is_null()) return "";
  std::string json = value.dump();
  return json == "{}" || json == "[]" ? "" : std::move(json);
}

/// "Latency (ms)" and "latency_ms" name the same column.
const Column* column_named(std::string_view heading) {
  const auto found =
      std::ranges::find(kColumns, letters_and_digits(heading),
                        [](const Column& column) { return letters_and_digits(column.name); });
  return found == std::end(kColumns) ? nullptr : found;
}

Readings readings_of(std::string_view cell, Type type) {
  return type == kDate ? date_readings(cell) : number_readings(trim(cell));
}

class CsvReader {
 public:
  CsvReader(std::string_view text, char delimiter, Collector& into)
      : delimiter_(delimiter),
        into_(into),
        headings_(take_csv_row(text, delimiter).cells),
        body_(text) {
    for (const std::string& heading : headings_) {
      const Column* column = column_named(heading);
      if (column != nullptr) {
        if (!position_.emplace(column->name, layout_.size()).second)
          reject("the header has the column {} twice", column->name);
        needed_cells_ = layout_.size() + 1;
      }
      layout_.push_back(column);
    }
    for (const char* name :
         {position_.contains("schema") ? "workload" : "benchmark_name", "status"}) {
      if (!position_.contains(name)) reject("the header has no {} column", name);
    }
  }

  void read_all() {
    bool in_torn_cell = false;  // Text may hold line breaks, so a torn row may go on for lines.
    for_each_row(into_.here.line, [&] {
      if (is_torn(in_torn_cell)) {
        if (!in_torn_cell) into_.warn("skipped an incomplete row");
        in_torn_cell |= row_.fault == CsvRow::Fault::kOpenQuote;
        return;
      }
      in_torn_cell = false;
      if (row_.fault == CsvRow::Fault::kOpenQuote) reject("a quote is not closed");
      if (row_.fault == CsvRow::Fault::kStrayQuote)
        reject("a cell that holds a quote must be in quotes, with its own doubled");
      if (is_remark()) return into_.warn("skipped a row with no benchmark and no status");
      into_.add(from_profiler_row(read_row()));
    });
  }

 private:
  /// Whether any cell makes sense only in the first convention of `Readings`, and whether any does
  /// only in the second.
  using Evidence = std::pair<bool, bool>;

  /// Passes over blank rows, and the header where two files were joined. `line` is the header's.
  void for_each_row(int64_t& line, const auto& visit) {
    ++line;
    for (std::string_view rest = body_; !rest.empty(); line += row_.line_ends) {
      row_ = take_csv_row(rest, delimiter_);
      const bool blank = std::ranges::all_of(
          row_.cells, [](const std::string& cell) { return trim(cell).empty(); });
      if (row_.fault != CsvRow::Fault::kNone || (!blank && row_.cells != headings_)) visit();
    }
  }

  std::string_view cell(std::string_view column) const {
    const auto found = position_.find(column);
    if (found == position_.end() || found->second >= row_.cells.size()) return {};
    return means_missing(row_.cells[found->second]) ? std::string_view()
                                                    : trim(row_.cells[found->second]);
  }

  /// Scans the whole file for its decimal mark, or for the order of day and month.
  Evidence survey(Type type) && {
    Evidence shown;
    int64_t line = 0;
    for_each_row(line, [&] {
      if (is_remark() || is_torn(true)) return;
      for (size_t i = 0; i < std::min(row_.cells.size(), layout_.size()); ++i) {
        if (layout_[i] == nullptr || layout_[i]->type != type) continue;
        // A spreadsheet that does not take 1.5e-06 for a number leaves its point as it was.
        if (row_.cells[i].find('e') != std::string::npos) continue;
        if (shown.first && parse_whole<double>(row_.cells[i])) continue;  // It can add nothing.
        const Readings cell = readings_of(row_.cells[i], type);
        shown.first |= cell.first && !cell.second;
        shown.second |= cell.second && !cell.first;
      }
    });
    if (type == kNumber && delimiter_ == ',' && !shown.second) shown.first = true;
    return shown;
  }

  /// Only in a file that ends its rows with the schema can a torn row be told from a mistyped one.
  bool is_torn(bool in_torn_cell) const {
    if (layout_.back() != std::end(kColumns) - 1) return false;
    if (row_.fault == CsvRow::Fault::kStrayQuote) return in_torn_cell;
    return row_.fault == CsvRow::Fault::kOpenQuote || row_.cells.size() < layout_.size() ||
           (cell("schema").empty() && !cell("workload").empty());
  }

  /// A total or a note under the table.
  bool is_remark() const {
    if (!cell("status").empty() || !cell("workload").empty()) return false;
    return cell("benchmark_name").find('_') == std::string::npos;
  }

  Json read_cell(size_t index, Type type) try {
    const std::string& text = row_.cells[index];
    if (type == kText) return cell_text(text);
    if (type == kVersion) return cell_version(text);
    if (means_missing(trim(text))) return {};
    if (type == kBoolean) return cell_boolean(trim(text));
    if (type == kJson) return parse_json(text);
    Readings readings = readings_of(text, type);
    if (!readings.differ()) return readings.only();
    if (!evidence_[type]) evidence_[type] = CsvReader(*this).survey(type);
    const auto [first, second] = *evidence_[type];
    if (first != second) (first ? readings.second : readings.first).reset();
    return readings.only();
  } catch (const InvalidArgument& error) {
    reject("{}: {}", on_one_line(headings_[index]), error.what());
  }

  Json read_row() {
    const std::vector<std::string>& cells = row_.cells;
    const size_t named = std::min(cells.size(), layout_.size());
    if (named < needed_cells_ ||
        !std::ranges::all_of(std::span(cells).subspan(named), &std::string::empty)) {
      reject("this row has {} cells, and the header has {}; a cell that holds {} needs quotes",
             cells.size(), layout_.size(), excerpt({&delimiter_, 1}));
    }
    if (cell("status").empty()) reject("status is empty");
    if (!cell("schema").empty()) require_schema(read_cell(position_.at("schema"), kNumber));
    // NA could be someone's text, unless this row has it in place of a number too.
    std::string_view missing;
    for (size_t i = 0; i < needed_cells_; ++i) {
      if (layout_[i] != nullptr && layout_[i]->type >= kDate && means_missing(cells[i]))
        missing = cells[i];
    }
    Json row = Json::object(), gpu_target = row, environment = row, added = row;
    row.reserve(named);
    environment.reserve(named);
    for (size_t i = 0; i < named; ++i) {
      if (cells[i].empty() || cells[i] == missing || headings_[i].empty()) continue;
      if (const Column* column = layout_[i]) {
        Json& parent = column->parent.empty()   ? row
                       : column->parent == kGpu ? gpu_target
                                                : environment;
        parent.add(column->key(), read_cell(i, column->type));
      } else {
        added.add(headings_[i], read_cell(i, kText));
      }
    }
    for (const Json& member : row["extra"].members()) added.add(member.key(), member);
    row.add("extra", std::move(added))
        .add(kGpu, std::move(gpu_target))
        .add(kEnv, std::move(environment));
    return row;
  }

  char delimiter_;
  Collector& into_;
  std::vector<std::string> headings_;
  std::string_view body_;
  std::vector<const Column*> layout_;  ///< For each heading; null if it is not one of ours.
  std::unordered_map<std::string_view, size_t> position_;
  size_t needed_cells_ = 0;
  std::map<Type, std::optional<Evidence>> evidence_;
  CsvRow row_;
};

}  // namespace

std::string csv_header() {
  std::string line;
  for (const Column& column : kColumns) line.append(column.name) += ',';
  line.back() = '\n';
  return line;
}

std::string to_csv_line(const Record& record) {
  Json row = to_profiler_row(record);
  row.add("extra", with_the_rest(row.take("extra"), row, {}));
  const Json environment = row.take(kEnv);
  row.add(kEnv, with_the_rest(Json::object(), environment, kEnv));
  std::string line;
  for (const Column& column : kColumns) {
    const Json& parent = column.parent.empty()   ? row
                         : column.parent == kEnv ? environment
                                                 : row[kGpu];
    line.append(csv_cell(to_cell(parent[column.key()], column.type))) += ',';
  }
  line.back() = '\n';
  return line;
}

std::string_view whole_csv_rows(std::string_view text) {
  size_t whole = 0;
  bool torn = false;
  for (std::string_view rest = text; !rest.empty();) {
    const CsvRow row = take_csv_row(rest, ',');
    const bool is_whole = row.fault == CsvRow::Fault::kNone &&
                          row.cells.size() >= std::size(kColumns) &&
                          !row.cells[std::size(kColumns) - 1].empty();
    // Our rows start with a batch size, which tells a torn one from a note under the table.
    torn = !is_whole && (torn || (!row.cells.empty() && is_digits(row.cells[0])));
    if (!torn) whole = text.size() - rest.size();
  }
  return text.substr(0, whole);
}

bool read_csv(std::string_view text, Collector& into) {
  constexpr int kMaxLinesAboveHeader = 100;
  constexpr size_t kSearchedBytes = 8192;  // Of each line.
  constexpr int kNamesInAHeader = 4;
  for (int line = 1; line <= kMaxLinesAboveHeader + 1 && !text.empty(); ++line) {
    const std::string_view first = text.substr(0, text.find('\n'));
    if (first.starts_with('{')) break;  // A line of JSON holds our names too.
    for (const char delimiter : {',', ';', '\t', '|'}) {
      std::string_view start = first.substr(0, kSearchedBytes);
      if (std::ranges::count_if(take_csv_row(start, delimiter).cells, column_named) <
          kNamesInAHeader)
        continue;
      into.expect_rows(text, is_digit);  // A row starts with its batch size.
      into.here.line = line;
      CsvReader(text, delimiter, into).read_all();
      return true;
    }
    text.remove_prefix(std::min(first.size() + 1, text.size()));
  }
  return false;
}

}  // namespace rollmark
