#include "cli/text_table.h"

#include <fmt/core.h>

#include <algorithm>

#include "support/text.h"

namespace rollmark::cli {

std::string text_table(const std::vector<Column>& columns, const std::vector<Row>& rows) {
  std::vector<std::string> lines(rows.size() + 1);
  for (size_t at = 0; at < columns.size(); ++at) {
    size_t width = 0;
    for (const Row& row : rows) width = std::max(width, row.at(at).size());
    if (width == 0) continue;
    width = std::max(width, columns[at].heading.size());
    for (size_t line = 0; line < lines.size(); ++line) {
      const std::string cell = on_one_line(line == 0 ? columns[at].heading : rows[line - 1][at]);
      lines[line] += columns[at].align == Column::Align::kLeft
                         ? fmt::format("{:<{}}  ", cell, width)
                         : fmt::format("{:>{}}  ", cell, width);
    }
  }
  std::string text;
  for (const std::string& line : lines) {
    text += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

}  // namespace rollmark::cli
