#include <fmt/core.h>

#include <cmath>
#include <unordered_map>

#include "report/dashboard/html.h"
#include "report/format.h"

namespace rollmark::report {
namespace {

/// Writes JSON arrays in which a text is its index in a list of the distinct texts. Most cells
/// repeat, so that this more than halves the page.
class PackedJson {
 public:
  void open() { json_ += '['; }

  void close() {
    if (json_.back() == ',') json_.pop_back();
    json_ += "],";
  }

  void index(size_t value) {
    json_ += std::to_string(value);
    json_ += ',';
  }

  void number(std::optional<double> value) {
    json_ += value && std::isfinite(*value) ? fmt::format("{:.6g},", *value) : "null,";
  }

  void text(std::string_view value) {
    const auto [entry, is_new] = indexes_.try_emplace(std::string(value), indexes_.size());
    if (is_new) add_text(value);
    index(entry->second);
  }

  void texts(std::initializer_list<std::string_view> values) {
    for (const std::string_view value : values) text(value);
  }

  /// An array of all that was written, then the list of texts.
  std::string finish() const { return '[' + json_ + '[' + texts_ + "]]"; }

 private:
  void add_text(std::string_view value) {
    texts_ += texts_.empty() ? "\"" : ",\n\"";
    for (const char c : value) {
      // Without "<", no text can end the script element.
      if (c == '"' || c == '\\' || c == '<' || static_cast<unsigned char>(c) < ' ') {
        texts_ += fmt::format("\\u{:04x}", static_cast<int>(c));
      } else {
        texts_ += c;
      }
    }
    texts_ += '"';
  }

  std::string json_;
  std::string texts_;
  std::unordered_map<std::string, size_t> indexes_;
};

/// In the order of TEXT_FIELDS and NUMBER_FIELDS in page/data.js.
void write_results(PackedJson& json, ResultSpan results) {
  json.open();
  for (const Result& result : results) {
    const Record& record = *result.record;
    const Case& what = record.what;
    json.open();
    json.texts({record.environment.id,
                what.model.value_or(record.status == Status::kPending ? "" : "none"), what.workload,
                what.dtype, what.provider, result.state(), result.reason(), result.series,
                format_case(what), format_commit(record.environment), record.environment.date});
    json.number(static_cast<double>(what.tokens()));
    for (const auto figure : {&Record::latency_ms, &Record::tokens_per_sec, &Record::floor_ms,
                              &Record::peak_vram_gb, &Record::extra_vram_gb}) {
      json.number(record.status == Status::kPass ? record.*figure : std::nullopt);
    }
    json.close();
  }
  json.close();
}

void write_cell(PackedJson& json, const Cell& cell) {
  if (cell.style == Cell::Style::kPlain && cell.note.empty()) {
    json.text(cell.text);
    return;
  }
  json.open();
  json.texts({cell.text, class_of(cell.style)});
  if (!cell.note.empty()) json.text(cell.note);
  json.close();
}

/// Its id, then each row as the indexes of its results followed by its cells.
void write_table(PackedJson& json, const Section& section, ResultSpan all) {
  json.open();
  json.text(section.id);
  for (const Row& row : section.table.rows) {
    json.open();
    json.open();
    for (const Result* result : row) json.index(static_cast<size_t>(result - all.data()));
    json.close();
    for (const Column& column : section.table.columns) write_cell(json, column.cell(row));
    json.close();
  }
  json.close();
}

}  // namespace

std::string page_data(const Results& results, std::span<const Section* const> sections) {
  PackedJson json;
  for (const ResultSpan part : {results.latest(), results.history(), results.pending()})
    write_results(json, part);
  json.open();
  for (const Section* section : sections) {
    if (!section->table.rows.empty()) write_table(json, *section, results.all());
  }
  json.close();
  return json.finish();
}

}  // namespace rollmark::report
