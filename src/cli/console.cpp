#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <iostream>
#include <system_error>

#include "cli/commands.h"
#include "report/format.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

/// The entries of `all` that `other` holds too, or those that it does not.
template <class Map>
Map entries(Map all, const Map& other, bool in_other) {
  std::erase_if(
      all, [&](const auto& entry) { return (std::ranges::count(other, entry) > 0) != in_other; });
  return all;
}

std::string case_table(const std::vector<CaseRow>& rows) {
  using report::format_params;
  using report::format_shape;
  Case shared = rows.front().what;
  for (const CaseRow& row : rows) {
    shared.shape = entries(shared.shape, row.what.shape, true);
    shared.params = entries(shared.params, row.what.params, true);
  }
  report::Table table;
  for (auto [what, fields] : rows) {
    fields.insert(fields.begin(),
                  {{"Shape", format_shape(entries(what.shape, shared.shape, false))},
                   {"Settings", format_params(entries(what.params, shared.params, false))},
                   {"Provider", what.provider}});
    table.add(fields);
  }
  const std::string title =
      report::join_parts({shared.workload + ':', shared.model.value_or(""), shared.dtype,
                          format_shape(shared.shape), format_params(shared.params)},
                         " ");
  return on_one_line(title) + '\n' + report::to_text(table) + '\n';
}

}  // namespace

void print(std::string_view text) {
  const bool written =
      std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0;
  if (written || errno == EPIPE) return;
  throw std::system_error(errno, std::generic_category(), "cannot write to standard output");
}

void tell(const std::string& sentence) { std::cerr << on_one_line(sentence) + '\n'; }

std::string case_tables(const std::vector<CaseRow>& rows) {
  std::vector<std::vector<CaseRow>> groups;
  for (const CaseRow& row : rows) {
    const auto group = std::ranges::find_if(groups, [&](const std::vector<CaseRow>& known) {
      const Case& first = known.front().what;
      return first.workload == row.what.workload && first.model == row.what.model;
    });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(row);
  }
  std::string text;
  for (const std::vector<CaseRow>& group : groups) text += case_table(group);
  return text;
}

}  // namespace rollmark::cli
