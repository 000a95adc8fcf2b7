#include "report/table.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.h"

namespace rollmark::report {
namespace {

/// One very long cell must not widen every line.
constexpr size_t kMaxPadding = 120;

using Lines = std::vector<std::vector<std::string>>;

/// The titles, then each row.
Lines lines_of(const Table& table, std::string (*print)(const Cell&)) {
  Lines lines(1);
  for (const Table::Column& column : table.columns) lines[0].push_back(print(column.title));
  for (const std::vector<Cell>& row : table.rows) {
    std::ranges::transform(row, std::back_inserter(lines.emplace_back()), print);
  }
  return lines;
}

/// Returns the width.
size_t pad(Lines& lines, size_t column, Align align) {
  size_t width = 0;
  for (const auto& line : lines) width = std::clamp(line[column].size(), width, kMaxPadding);
  for (auto& line : lines) {
    line[column] = align == Align::kLeft ? fmt::format("{:<{}}", line[column], width)
                                         : fmt::format("{:>{}}", line[column], width);
  }
  return width;
}

std::string escape_markdown(std::string_view text) {
  const auto in_word = [&](size_t i) {
    return i < text.size() && (is_letter(text[i]) || is_digit(text[i]));
  };
  std::string markdown;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    // An underscore inside a word means nothing to Markdown, and names are full of them.
    const bool is_mark = c == '_' ? !(i > 0 && in_word(i - 1) && in_word(i + 1))
                                  : std::string_view("\\|`*[]~$#").find(c) != std::string::npos;
    if (is_mark) markdown += '\\';
    markdown += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : text.substr(i, 1);
  }
  return on_one_line(markdown);
}

std::string markdown_code(const std::string& text) {
  // Renderers disagree about these inside a code span in a table.
  const bool plain = !text.empty() && text.find_first_of("`|<\\") == std::string::npos &&
                     text == on_one_line(text);
  return plain ? '`' + text + '`' : "<code>" + escape_markdown(text) + "</code>";
}

}  // namespace

void Table::add(std::vector<Field> row) {
  if (rows.empty()) {
    for (Field& field : row) columns.push_back({std::move(field.title), field.align});
  }
  std::vector<Cell>& cells = rows.emplace_back();
  cells.reserve(row.size());
  for (Field& field : row) cells.push_back(std::move(field.cell));
}

Table Table::slice(size_t begin, size_t end) const {
  return {columns, {rows.begin() + begin, rows.begin() + end}};
}

std::string to_text(const Table& table) {
  Lines lines = lines_of(table, [](const Cell& cell) {
    return on_one_line(cell.note.empty() ? cell.text : cell.text + " (" + cell.note + ')');
  });
  for (size_t i = table.columns.size(); i-- > 0;) {
    pad(lines, i, table.columns[i].align);
    if (std::ranges::all_of(table.rows, [i](const auto& row) { return row[i].text.empty(); })) {
      for (auto& line : lines) line.erase(line.begin() + i);
    }
  }
  std::string text;
  for (const auto& line : lines) {
    const std::string joined = fmt::format("{}", fmt::join(line, "  "));
    text += joined.substr(0, joined.find_last_not_of(' ') + 1) + '\n';
  }
  return text;
}

std::string to_markdown(const Table& table, bool padded) {
  if (table.rows.empty()) return "";
  Lines lines = lines_of(table, [](const Cell& cell) {
    // In a wide table a command would wrap at every word, and make its row a dozen lines tall.
    if (cell.style != Style::kCommand) return to_markdown(cell);
    return "<details><summary>show</summary>" + to_markdown(cell) + "</details>";
  });
  std::string rule = "|";
  for (size_t i = 0; i < table.columns.size(); ++i) {
    const Align align = table.columns[i].align;
    const size_t width = padded && i + 1 < table.columns.size() ? pad(lines, i, align) : 1;
    rule += std::string(width + 1, '-') + (align == Align::kLeft ? "-|" : ":|");
  }
  std::string text;
  for (const auto& line : lines) {
    text += fmt::format("| {} |\n", fmt::join(line, " | "));
    if (&line == lines.data()) text += rule + '\n';
  }
  return text;
}

std::string to_markdown(const Cell& cell) {
  const bool is_code = cell.style == Style::kCommand || cell.style == Style::kStatus;
  std::string text = is_code ? markdown_code(cell.text) : escape_markdown(cell.text);
  if (cell.style == Style::kStrong) text = "**" + text + "**";
  if (cell.style == Style::kUnverified) text = '*' + text + '*';
  return cell.note.empty() ? text : text + " (" + escape_markdown(cell.note) + ')';
}

}  // namespace rollmark::report
