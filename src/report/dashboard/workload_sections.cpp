#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "report/dashboard/fields.h"

namespace rollmark::report {
namespace {

constexpr size_t kMaxSettingColumns = 16;

/// "page_bytes" is "Page Bytes", and a lone last letter is joined: "rank_r" is "Rank-r".
std::string title_of(std::string name) {
  static const std::map<std::string, std::string> kSizes{{"seq_len", "Sequence Length"},
                                                         {"q_heads", "Query Heads"},
                                                         {"kv_heads", "KV Heads"},
                                                         {"head_dim", "Head Size"},
                                                         {"vocab", "Vocabulary"}};
  if (const auto size = kSizes.find(name); size != kSizes.end()) return size->second;
  for (size_t i = 0; i < name.size(); ++i) {
    if (name[i] == '_') name[i] = i + 2 == name.size() ? '-' : ' ';
    if ((i == 0 || name[i - 1] == ' ') && name[i] >= 'a' && name[i] <= 'z') name[i] += 'A' - 'a';
  }
  return name;
}

/// A size or a setting that some result of a workload has.
struct SettingColumn {
  enum Kind : uint8_t { kSize, kNumber, kText } kind;
  ptrdiff_t rank;
  std::string name;
  std::string title;

  auto operator<=>(const SettingColumn&) const = default;
};

std::vector<SettingColumn> setting_columns(const WorkloadInfo& workload, const Sources& results) {
  using enum SettingColumn::Kind;
  std::map<std::string, SettingColumn::Kind> kinds;
  for (const Result* result : results) {
    for (const auto& size : result->what().shape) kinds.try_emplace(size.first, kSize);
    for (const auto& [name, value] : result->what().params) {
      kinds[name] = std::max(kinds[name], std::holds_alternative<double>(value) ? kNumber : kText);
    }
  }
  const auto& settings = workload.settings;
  std::vector<SettingColumn> columns;
  for (const auto& [name, kind] : kinds) {
    const ptrdiff_t rank =
        kind == kSize ? std::ranges::find(kSizeOrder, name) - kSizeOrder.begin()
                      : std::ranges::find(settings, name, &SettingInfo::name) - settings.begin();
    columns.push_back({kind, rank, name, title_of(name)});
  }
  std::ranges::sort(columns);
  return columns;
}

void add_workload_rows(Section& section, const WorkloadInfo& workload, const Sources& results) {
  std::vector<SettingColumn> columns = setting_columns(workload, results);
  const bool has_others = columns.size() > kMaxSettingColumns;
  if (has_others) columns.resize(kMaxSettingColumns);
  const bool has_model =
      std::ranges::any_of(results, [](const Result* one) { return one->what().model.has_value(); });
  const bool has_source = std::ranges::any_of(
      results, [](const Result* one) { return !format_sources(*one->record).empty(); });
  for (const Result* source : results) {
    const Result& result = *source;
    const Record& record = *result.record;
    Params unshown = record.what.params;
    for (const auto& [name, size] : record.what.shape) unshown.emplace(name, std::to_string(size));
    // Our records may leave out a setting at its default. Another tool's say nothing of it.
    if (record.imported_from.empty() && record.status != Status::kPending) {
      for (const SettingInfo& one : workload.settings) unshown.emplace(one.name, one.default_value);
    }

    std::vector<Field> row{
        environment(result), provider(result), {"Backend", text_cell(record.backend)}};
    if (has_model) row.push_back({"Model", text_cell(record.what.model.value_or(""))});
    // These follow the figures, which would otherwise lie beyond the edge of a narrow page.
    std::vector<Field> texts;
    for (const auto& [kind, rank, name, title] : columns) {
      const auto entry = unshown.extract(name);
      const Cell cell = text_cell(entry ? format_setting(entry.mapped()) : "");
      const bool is_text = kind == SettingColumn::kText;
      (is_text ? texts : row).push_back({title, cell, is_text ? kLeft : kRight});
    }
    if (has_source) texts.push_back({"Source", text_cell(format_sources(record))});
    if (has_others) texts.push_back({"Other Settings", text_cell(format_params(unshown))});
    row.insert(row.end(), {{"Dtype", text_cell(record.what.dtype)},
                           latency(result),
                           {"Speed-up", speedup_cell(result), kRight},
                           share(result),
                           figure("Tokens/s", result, record.tokens_per_sec),
                           figure("Peak VRAM (GB)", result, record.peak_vram_gb),
                           figure("Max Error", result, record.max_error)});
    row.insert(row.end(), texts.begin(), texts.end());
    row.insert(row.end(), {status(result), {"Command", text_cell(record.command, kCommand)}});
    add_row(section, {source}, std::move(row));
  }
}

/// Different workloads get different ids.
std::string workload_id(std::string_view workload) {
  std::string id = "workload-";
  for (const unsigned char c : workload) {
    const bool kept = (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '-';
    id += kept ? std::string(1, static_cast<char>(c)) : fmt::format("_{:02x}", c);
  }
  return id;
}

}  // namespace

void add_workload_sections(Dashboard& dashboard) {
  // The order of the rows. The ladder is the series that the headline case belongs to.
  enum Group : uint8_t { kHeadline, kFailure, kPending, kLadder, kOther, kGroups };
  std::map<const WorkloadInfo*, std::array<Sources, kGroups>> groups;
  for (const Headline& headline : dashboard.headlines) {
    for (const Highlight& highlight : headline.highlights) {
      const Result& lead = highlight.problem.front();
      for (const Result& result : highlight.results) {
        const Group group = have(Same::kProblem, result, lead)       ? kHeadline
                            : result.record->status == Status::kFail ? kFailure
                            : result.series == lead.series           ? kLadder
                                                                     : kOther;
        groups[result.workload][group].push_back(&result);
      }
    }
  }
  const Results& results = dashboard.results;
  for (const Result& result : results.pending) groups[result.workload][kPending].push_back(&result);

  for (const auto& [workload, members] : groups) {
    Section section{workload_id(workload->name), workload->title + " Results", workload->name,
                    workload->description};
    if (workload == results.workloads.data()) {
      add_part(section.intro,
               "Latency is the median device time with a cold cache, speed-up is over `native`, "
               "and GB means GiB.",
               " ");
    }
    section.is_primary = workload->runs_by_default;
    section.leading = members[kHeadline].size() + members[kFailure].size() +
                      (section.is_primary ? members[kPending].size() : 0);
    Sources rows;
    for (const Sources& group : members) rows.insert(rows.end(), group.begin(), group.end());
    add_workload_rows(section, *workload, rows);
    dashboard.sections.push_back(std::move(section));
  }
}

}  // namespace rollmark::report
