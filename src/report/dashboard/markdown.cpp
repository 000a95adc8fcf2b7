#include <algorithm>

#include "report/dashboard/dashboard.h"
#include "report/format.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

/// A run of up to this many results is shown whole, and no table shows more rows unfolded.
constexpr size_t kOpenRows = 40;
/// The folded rows of each default workload's table; and those that the other tables share.
constexpr size_t kPrimaryFoldedRows = 60;
constexpr size_t kOtherFoldedRows = 150;

/// A block ends with a line break, and a blank line comes between two.
void add_block(std::string& text, std::string_view block) { add_part(text, block, "\n"); }

/// The leading rows, then up to `max_folded` more that open on a click.
std::string shortened(const Table& table, size_t leading, size_t max_folded = 0) {
  const size_t size = table.rows.size();
  const size_t open = std::min(leading, kOpenRows);
  const size_t shown = std::min(size, open + max_folded);
  std::string text = to_markdown(table.slice(0, open));
  if (shown > open) {
    add_block(text, fmt::format("<details><summary>{}</summary>\n\n{}\n</details>\n",
                                format_count(shown - open, "more row"),
                                to_markdown(table.slice(open, shown))));
  }
  if (size > shown) {
    add_block(text, "The HTML dashboard has " + format_count(size - shown, "more row") + ".\n");
  }
  return text;
}

void add_section(std::string& text, const Section& section, std::string_view table) {
  add_block(text, "## " + to_markdown(section.title) + '\n');
  if (!section.intro.empty()) add_block(text, section.intro + '\n');
  std::string terms;
  for (const auto& [name, meaning] : section.terms) {
    terms += fmt::format("- {}: {}\n", to_markdown(name), to_markdown(meaning));
  }
  add_block(text, terms);
  add_block(text, table);
}

std::string with_caveats(const Table& table, std::span<const Headline> headlines) {
  std::string text = shortened(table, table.rows.size());
  size_t caveats = 0;
  for (const Headline& headline : headlines) {
    if (headline.caveat.empty() || ++caveats > kOpenRows) continue;
    add_block(text, fmt::format("> **{}**: {}\n", to_markdown(headline.device()),
                                to_markdown(headline.caveat)));
  }
  if (caveats > kOpenRows) {
    add_block(text, fmt::format("> And {} more such environments.\n", caveats - kOpenRows));
  }
  return text.empty() ? "Nothing has been measured.\n" : text;
}

}  // namespace

std::string to_markdown_summary(const Dashboard& dashboard) {
  return with_caveats(dashboard.summary, dashboard.headlines);
}

std::string to_markdown(const Dashboard& dashboard) {
  std::string text = fmt::format(
      "# {}\n\nThe latest result of each case, written by `rollmark report`. The HTML dashboard "
      "(see [Reproduction](#reproduction)) has every row, with charts, filters and history.\n",
      to_markdown(dashboard.title));
  add_section(text, dashboard.headline,
              with_caveats(dashboard.headline.table, dashboard.headlines));
  add_section(text, dashboard.matrix, shortened(dashboard.matrix.table, dashboard.matrix.leading));
  const bool is_small = dashboard.results.latest.size() <= kOpenRows;
  const size_t workloads =
      std::clamp<size_t>(dashboard.results.workloads.size(), 1, kOtherFoldedRows);
  for (const Section& section : dashboard.sections) {
    const size_t max_folded =
        section.is_primary ? kPrimaryFoldedRows : kOtherFoldedRows / workloads;
    add_section(text, section,
                is_small ? to_markdown(section.table)
                         : shortened(section.table, section.leading, max_folded));
  }
  return text;
}

std::string with_summary(std::string document, std::string_view name, const Dashboard& dashboard) {
  const size_t mark = document.find(kSummaryBegin);
  const size_t end = document.find(kSummaryEnd, mark);
  if (end == std::string::npos) {
    reject("{} has no place for the summary: add the line {} and after it {}", name, kSummaryBegin,
           kSummaryEnd);
  }
  const size_t begin = mark + kSummaryBegin.size();
  return document.replace(begin, end - begin, "\n\n" + to_markdown_summary(dashboard) + "\n");
}

}  // namespace rollmark::report
