#include "records/csv_reader.h"

#include <fmt/core.h>

#include <algorithm>

#include "records/csv_columns.h"
#include "records/csv_rows.h"
#include "records/date.h"
#include "records/decode.h"
#include "records/encode.h"
#include "support/text.h"

namespace rollmark {
namespace {

constexpr int kMaxLinesAboveHeader = 100;
constexpr int kNamesInAHeader = 4;

/// "Latency (ms)" and "latency_ms" name the same column.
std::string plain_name(std::string_view heading) {
  std::string name = lower_case(heading);
  std::erase_if(name, [](char c) { return !is_letter(c) && !is_digit(c); });
  return name;
}

/// What a file's cells show of its habits, which holds for the rest unless they disagree.
template <class Habit>
class Evidence {
 public:
  void note(Habit shown) {
    if (shown == Habit::kUnknown) return;
    mixed_ |= seen_ != Habit::kUnknown && seen_ != shown;
    seen_ = shown;
  }
  Habit verdict(Habit otherwise = Habit::kUnknown) const {
    if (mixed_) return Habit::kUnknown;
    return seen_ == Habit::kUnknown ? otherwise : seen_;
  }

 private:
  Habit seen_ = Habit::kUnknown;
  bool mixed_ = false;
};

class CsvReader {
 public:
  CsvReader() {
    for (const CsvColumn& column : columns_) by_name_[plain_name(column.name)] = &column;
  }

  bool find_header(std::string_view text) {
    for (int line = 1; line <= kMaxLinesAboveHeader + 1 && !text.empty(); ++line) {
      const std::string_view first = text.substr(0, text.find('\n'));
      if (first.starts_with('{')) break;  // A line of JSON holds our names too.
      for (const char delimiter : {',', ';', '\t', '|'}) {
        if (!is_header(first, delimiter)) continue;
        rows_ = CsvRows(text, delimiter, line);
        delimiter_ = delimiter;
        return true;
      }
      text.remove_prefix(std::min(first.size() + 1, text.size()));
    }
    return false;
  }

  void read_all(const std::string& name, Collector& into) {
    try {
      read_header();
      survey();
      while (rows_.next(cells_)) {
        if (cells_ == headings_) continue;  // Where two files were joined.
        if (is_remark()) {
          into.warn({name, rows_.line()}, "skipped a row with no benchmark and no status");
        } else {
          into.add(read_row(), {name, rows_.line()});
        }
      }
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(Origin{name, rows_.line()}.describe() + ": " + error.what());
    }
  }

 private:
  bool is_header(std::string_view line, char delimiter) {
    try {
      if (!CsvRows(line, delimiter).next(cells_)) return false;
    } catch (const InvalidArgument&) {
      return false;  // A title may hold a stray quote.
    }
    const auto is_ours = [&](const std::string& cell) {
      return by_name_.contains(plain_name(cell));
    };
    return std::ranges::count_if(cells_, is_ours) >= kNamesInAHeader;
  }

  void read_header() {
    rows_.next(headings_);
    for (const std::string& heading : headings_) {
      const auto found = by_name_.find(plain_name(heading));
      const CsvColumn* column = found == by_name_.end() ? nullptr : found->second;
      if (column != nullptr) {
        if (!position_.emplace(column->name, layout_.size()).second) {
          throw InvalidArgument("the header has the column " + column->name + " twice");
        }
        needed_cells_ = layout_.size() + 1;
      }
      layout_.push_back(column);
    }
    for (const char* name :
         {position_.contains("schema") ? "workload" : "benchmark_name", "status"}) {
      if (!position_.contains(name))
        throw InvalidArgument(fmt::format("the header has no {} column", name));
    }
  }

  std::string_view cell(std::string_view column) const {
    const auto found = position_.find(column);
    const bool present = found != position_.end() && found->second < cells_.size();
    return present ? std::string_view(cells_[found->second]) : std::string_view();
  }

  /// Finds the decimal mark and the order of dates, for cells that do not show their own.
  void survey() {
    const CsvRows start = rows_;
    Evidence<DecimalMark> marks;
    Evidence<DateOrder> orders;
    while (rows_.next(cells_)) {
      if (is_remark()) continue;
      for (size_t i = 0; i < std::min(cells_.size(), layout_.size()); ++i) {
        // A spreadsheet that does not take 1.5e-06 for a number leaves its point as it was.
        const bool telling = layout_[i] != nullptr && layout_[i]->numeric &&
                             cells_[i].find('e') == std::string::npos;
        if (telling) marks.note(mark_shown_by(cells_[i]));
      }
      orders.note(order_shown_by(cell(cell("date").empty() ? "timestamp" : "date")));
    }
    mark_ = marks.verdict(delimiter_ == ',' ? DecimalMark::kPoint : DecimalMark::kUnknown);
    order_ = orders.verdict();
    rows_ = start;
  }

  /// A total or a note under the table.
  bool is_remark() const {
    if (!cell("status").empty() || !cell("workload").empty()) return false;
    return cell("benchmark_name").find('_') == std::string::npos;
  }

  void read_cell(size_t index) {
    const std::string& text = cells_[index];
    if (text.empty()) return;
    if (index >= layout_.size()) {
      throw InvalidArgument(
          fmt::format("this row has more cells than the header's {}; a cell that "
                      "holds {} needs quotes",
                      layout_.size(), excerpt({&delimiter_, 1})));
    }
    try {
      if (layout_[index] != nullptr) {
        layout_[index]->read(text, mark_);
      } else if (!headings_[index].empty()) {
        row_.record.unknown[headings_[index]] = encoded(cell_text(text));
      }
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(on_one_line(headings_[index]) + ": " + error.what());
    }
  }

  Record read_row() {
    if (cells_.size() < needed_cells_) {
      throw InvalidArgument(fmt::format("this row has {} cells, and the header has {}",
                                        cells_.size(), layout_.size()));
    }
    if (cell("status").empty()) throw InvalidArgument("status is empty");
    row_ = {};
    if (const auto schema = position_.find("schema"); schema != position_.end()) {
      read_cell(schema->second);
      if (row_.schema) require_schema(*row_.schema);
    }
    // In our order and not the file's, so that of two columns for one member, the same one counts.
    for (const CsvColumn& column : columns_) {
      if (const auto at = position_.find(column.name); at != position_.end()) read_cell(at->second);
    }
    for (size_t i = 0; i < cells_.size(); ++i) {
      if (i >= layout_.size() || layout_[i] == nullptr) read_cell(i);
    }
    std::string& date = row_.record.environment.date;
    date = normalize_date(date, order_);
    return to_record(std::move(row_));
  }

  ProfilerRow row_;
  std::vector<CsvColumn> columns_ = csv_columns(row_);
  std::map<std::string, const CsvColumn*> by_name_;

  CsvRows rows_{"", ','};
  char delimiter_ = ',';
  std::vector<std::string> headings_;
  std::vector<const CsvColumn*> layout_;  ///< For each heading; null if it is not one of ours.
  std::unordered_map<std::string_view, size_t> position_;
  size_t needed_cells_ = 0;
  DecimalMark mark_ = DecimalMark::kUnknown;
  DateOrder order_ = DateOrder::kUnknown;
  std::vector<std::string> cells_;
};

}  // namespace

bool read_csv(std::string_view text, const std::string& name, Collector& into) {
  CsvReader reader;
  if (!reader.find_header(text)) return false;
  reader.read_all(name, into);
  return true;
}

}  // namespace rollmark
