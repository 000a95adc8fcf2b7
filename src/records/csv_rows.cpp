#include "records/csv_rows.h"

#include <fmt/core.h>

#include <algorithm>

#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark {

void CsvRows::take_cell(std::string& cell) {
  cell.clear();
  while (rest_.starts_with(' ')) rest_.remove_prefix(1);
  while (rest_.starts_with('"')) {
    const size_t close = rest_.find('"', 1);
    if (close == std::string::npos) throw InvalidArgument("a quote is not closed");
    const bool doubled = rest_.substr(close + 1).starts_with('"');
    cell += rest_.substr(1, doubled ? close : close - 1);
    rest_.remove_prefix(close + 1);
  }
  for (size_t at = 0; (at = cell.find('\n', at)) != std::string::npos; ++at) ++next_line_;
  size_t end = 0;
  while (end < rest_.size() && rest_[end] != delimiter_ && rest_[end] != '\n') ++end;
  cell += trim(rest_.substr(0, end));
  rest_.remove_prefix(end);
}

bool CsvRows::next(std::vector<std::string>& cells) {
  while (!rest_.empty()) {
    line_ = next_line_++;
    size_t count = 0;
    for (bool more = true; more; ++count) {
      if (count == kMaxCsvColumns) {
        throw InvalidArgument(fmt::format("more cells than the limit of {}", kMaxCsvColumns));
      }
      if (count == cells.size()) cells.emplace_back();
      take_cell(cells[count]);
      more = rest_.starts_with(delimiter_);
      if (!rest_.empty()) rest_.remove_prefix(1);
    }
    cells.resize(count);
    if (!std::ranges::all_of(cells, &std::string::empty)) return true;
  }
  return false;
}

void append_csv_cell(std::string& out, std::string_view cell) {
  if (cell.find_first_of("\",;\t\n") == std::string::npos && trim(cell) == cell) {
    out += cell;
    return;
  }
  out += '"';
  for (const char c : cell) {
    if (c == '"') out += c;
    out += c;
  }
  out += '"';
}

}  // namespace rollmark
