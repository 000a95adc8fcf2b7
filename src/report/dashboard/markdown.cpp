#include "report/dashboard/markdown.h"

#include <fmt/core.h>

#include <algorithm>

#include "report/format.h"
#include "rollmark/error.h"
#include "support/markup.h"

namespace rollmark::report {
namespace {

using Style = Cell::Style;

/// A table of up to this many rows is shown whole, and none shows more unfolded.
constexpr size_t kOpenRows = 40;
/// Shared evenly among the workloads.
constexpr size_t kFoldedRows = 120;

std::string styled(const Cell& cell) {
  if (cell.style == Style::kCommand || cell.style == Style::kStatus)
    return markdown_code(cell.text);
  std::string text = markdown_text(cell.text);
  if (cell.style == Style::kStrong) return "**" + text + "**";
  return cell.style == Style::kUnverified ? "*" + text + "*" : text;
}

std::string cell_text(const Cell& cell) {
  return cell.note.empty() ? styled(cell)
                           : fmt::format("{} ({})", styled(cell), markdown_text(cell.note));
}

std::string table_text(const Table& table, size_t begin, size_t end) {
  std::string text = "|";
  for (const Column& column : table.columns) text += " " + markdown_text(column.title) + " |";
  text += "\n|";
  for (const Column& column : table.columns) text += column.numeric ? "--:|" : "---|";
  for (size_t i = begin; i < end; ++i) {
    text += "\n|";
    for (const Column& column : table.columns)
      text += " " + cell_text(column.cell(table.rows[i])) + " |";
  }
  return text + "\n\n";
}

std::string shortened(const Table& table, size_t max_folded) {
  const size_t size = table.rows.size();
  if (size == 0) return "";
  const size_t open =
      size <= kOpenRows && max_folded > 0 ? size : std::min(table.leading, kOpenRows);
  const size_t shown = std::min(size, open + max_folded);
  std::string text = table_text(table, 0, open);
  const auto rows = [](size_t count) {
    return format_count(static_cast<int64_t>(count), "more row");
  };
  if (shown > open) {
    text += fmt::format("<details><summary>{}</summary>\n\n{}</details>\n\n", rows(shown - open),
                        table_text(table, open, shown));
  }
  if (size > shown) text += fmt::format("The HTML dashboard has {}.\n\n", rows(size - shown));
  return text;
}

std::string heading(const Section& section) {
  std::string text = fmt::format("## {}\n\n", markdown_text(section.title));
  if (!section.intro.empty()) text += fmt::format("{}\n\n", section.intro);
  for (const Term& term : section.terms) {
    text += fmt::format("- {}: {}\n", cell_text(term.name), cell_text(term.meaning));
  }
  return section.terms.empty() ? text : text + "\n";
}

std::string without_last_blank_line(std::string text) {
  if (text.ends_with("\n\n")) text.pop_back();
  return text;
}

}  // namespace

std::string to_markdown_summary(const Dashboard& dashboard) {
  std::string text = shortened(dashboard.summary.table, 0);
  size_t caveats = 0;
  for (const Headline& headline : dashboard.headlines) {
    if (headline.caveat.empty() || ++caveats > kOpenRows) continue;
    text += fmt::format("> **{}**: {}\n\n", markdown_text(headline.device()),
                        markdown_text(headline.caveat));
  }
  if (caveats > kOpenRows)
    text += fmt::format("> And {} more such environments.\n\n", caveats - kOpenRows);
  return text.empty() ? "Nothing has been measured.\n" : without_last_blank_line(text);
}

std::string to_markdown(const Dashboard& dashboard) {
  std::string text = fmt::format(
      "# {}\n\nThe latest result of each case, written by `rollmark report`. The HTML dashboard "
      "(see [Reproduction](#reproduction)) has every row, with charts, filters and history.\n\n",
      Dashboard::kTitle);
  text += heading(dashboard.summary) + to_markdown_summary(dashboard) + "\n";
  text += heading(dashboard.matrix) + shortened(dashboard.matrix.table, 0);
  const size_t max_folded = std::max<size_t>(kFoldedRows / dashboard.results.workloads().size(), 1);
  for (const Section& section : dashboard.sections) {
    text += heading(section) + shortened(section.table, max_folded);
  }
  return without_last_blank_line(text);
}

std::string with_summary(std::string document, std::string_view name, const Dashboard& dashboard) {
  const size_t mark = document.find(kSummaryBegin);
  const size_t end = document.find(kSummaryEnd, mark);
  if (end == std::string::npos) {
    throw InvalidArgument(
        fmt::format("{} has no place for the summary: add the line {} and after it {}", name,
                    kSummaryBegin, kSummaryEnd));
  }
  const size_t begin = mark + kSummaryBegin.size();
  return document.replace(begin, end - begin, "\n\n" + to_markdown_summary(dashboard) + "\n");
}

}  // namespace rollmark::report
