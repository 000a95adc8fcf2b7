#include "report/dashboard/dashboard.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "report/dashboard/fields.h"

namespace rollmark::report {
namespace {

constexpr size_t kMaxMatrixEnvironments = 12;

Field workload(const Result& result) { return {"Workload", text_cell(result.workload->name)}; }

Field label(const Result& result) { return {"Case", text_cell(result.short_label())}; }

Field day(std::string_view date) { return {"Date", text_cell(date.substr(0, date.find('T')))}; }

Cell over_best_other(const Highlight& highlight) {
  const Result& subject = *highlight.subject;
  const Result* other = fastest_except(highlight.problem, subject.what().provider);
  if (other == nullptr) return {kAbsent, kMissing};
  return {format_speedup(speedup_over(*other->record, *subject.record)), kPlain,
          other->what().provider};
}

Table headline_table(std::span<const Headline> headlines, bool whole) {
  bool all_ours = true;
  for (const Headline& headline : headlines) {
    for (const Highlight& one : headline.featured)
      all_ours &= one.subject->what().provider == kFused;
  }
  Table table;
  for (const Headline& headline : headlines) {
    std::string device = headline.device();  // Only its first row names it.
    for (const Highlight& highlight : headline.featured) {
      const Result& subject = *highlight.subject;
      std::vector<Field> row{
          {"Device", std::exchange(device, "")}, workload(subject), label(subject)};
      if (whole || !all_ours) {
        row.emplace_back(provider(subject)).cell.note = format_sources(*subject.record);
      }
      row.insert(row.end(), {latency(subject),
                             {"Speed-up over Native", speedup_cell(subject), kRight},
                             {"Over Best Other", over_best_other(highlight), kRight},
                             share(subject)});
      if (whole) row.push_back({"Speed-up in All Cases", text_cell(highlight.range())});
      table.add(std::move(row));
    }
  }
  return table;
}

Cell matrix_cell(const Sources& sources, std::string_view environment) {
  const auto found = std::ranges::find(sources, environment, &Result::environment_name);
  if (found == sources.end()) return {"pending", kMissing};
  const Result& result = **found;
  if (!passed(*result.record)) return status(result).cell;
  Cell cell = latency(result).cell;
  cell.note = result.verified() ? share(result).cell.text : result.state();
  return cell;
}

Section matrix_section(const Results& results, std::span<const Headline> headlines) {
  Section section{"cross-hardware", "Cross-Hardware Matrix", "Cross-hardware",
                  "Latency in ms, with its share of the floor, for the headline cases and those "
                  "that several environments share. A row joins identical cases only."};
  if (headlines.size() > kMaxMatrixEnvironments) {
    section.terms.push_back({{"Cut", kStrong},
                             fmt::format("Only the first {} of {} environments have a column.",
                                         kMaxMatrixEnvironments, headlines.size())});
    headlines = headlines.first(kMaxMatrixEnvironments);
  }
  struct Row {
    Sources sources;
    bool leads = false;
  };
  std::vector<Row> rows;
  std::map<CaseKey, size_t> row_of_case;
  std::vector<std::string> columns;
  for (const Headline& headline : headlines) {
    columns.push_back(headline.highlights[0].results[0].environment_name);
    for (const Highlight& highlight : headline.highlights) {
      const Result* lead = highlight.subject ? highlight.subject : highlight.problem.data();
      for (const Result& result : highlight.results) {
        const auto [entry, is_new] = row_of_case.try_emplace(case_key(*result.record), rows.size());
        Row& row = is_new ? rows.emplace_back() : rows[entry->second];
        row.sources.push_back(&result);
        row.leads |= &result == lead ||
                     std::ranges::count(headline.featured, &result, &Highlight::subject) > 0;
      }
    }
  }
  for (const Target* target : results.absent_targets) columns.push_back(target->name);

  section.leading = std::ranges::stable_partition(rows, &Row::leads).begin() - rows.begin();
  for (const auto& [sources, leads] : rows) {
    const Result& first = *sources.front();
    if (!leads && have(Same::kEnvironment, first, *sources.back())) continue;
    std::vector<Field> row{workload(first), provider(first), label(first)};
    for (const std::string& name : columns)
      row.push_back({name, matrix_cell(sources, name), kRight});
    add_row(section, sources, std::move(row));
  }
  return section;
}

Section history_section(const Results& results) {
  Section section{"history", "History", "History",
                  "The cases that several commits measured in one environment. Change is in "
                  "latency, from the last verified pass."};
  for (const Result& result : results.history) {
    const double change = 1 / result.speedup().value_or(NAN) - 1;
    add_row(section, {&result},
            {environment(result),
             workload(result),
             provider(result),
             label(result),
             {"Commit", result.commit()},
             day(result.environment().date),
             latency(result),
             {"Change", figure_cell(result, format_change(change)), kRight},
             status(result)});
  }
  return section;
}

/// A row for each environment and commit, and for each target device that has no result.
Section environment_section(const Results& results, std::span<const Record> records) {
  Section section{"environment-matrix", "Environment Matrix", "Environments",
                  "The other tables call each by the name in the first column."};
  const auto add = [&](const Sources& sources, std::string_view commit) {
    const Environment& of = sources[0]->environment();
    std::string_view newest;
    std::map<std::pair<Status, std::string_view>, int64_t> counts;
    for (const Result* result : sources) {
      newest = std::max<std::string_view>(newest, result->environment().date);
      ++counts[{result->record->status, result->state()}];
    }
    std::string tally;
    for (const auto& [state, count] : counts) {
      add_part(tally, fmt::format("{} {}", format_count(count), state.second));
    }
    add_row(section, sources,
            {environment(*sources[0]),
             {"Environment ID", text_cell(of.id)},
             {"GPU", text_cell(of.device)},
             {"Architecture", text_cell(of.architecture)},
             {"Driver", text_cell(of.driver)},
             {"Runtime", text_cell(of.runtime)},
             {"PyTorch", text_cell(of.pytorch)},
             {"Commit", text_cell(commit)},
             day(newest),
             {"Results", commit.empty() ? status(*sources[0]).cell : tally}});
  };
  for (const ResultSpan environment : split(results.latest, Same::kEnvironment)) {
    std::map<std::string, Sources> commits;
    for (const Result& result : environment) {
      commits[format_commit(result.environment())].push_back(&result);
    }
    for (const auto& [commit, sources] : commits) add(sources, commit);
  }
  for (const ResultSpan target : split(results.pending, Same::kEnvironment)) {
    Sources sources;
    for (const Result& result : target) sources.push_back(&result);
    if (std::ranges::count(results.absent_targets, target[0].environment_name, &Target::name) > 0)
      add(sources, "");
  }
  section.leading = section.sources.size();
  for (const std::string& gap : missing_shares(records)) {
    section.terms.push_back({{"Incomplete", kStrong}, gap});
  }
  return section;
}

Section rules_section() {
  Section section{"reporting-rules", "Reporting Rules", "Rules",
                  "A result that breaks a rule is marked unverified and stays out of every "
                  "headline. `rollmark check` names the file, line and rule."};
  const auto add = [&](std::string_view name, const char* meaning) {
    section.terms.push_back({{name, kStrong}, meaning});
  };
  add("Complete",
      "A result carries its hardware and software environment, commit, reproduction command, "
      "shape and dtype, selected backend, latency, throughput, peak memory, status and "
      "limitation.");
  add("Reproducible", "It comes from a full run of a known commit with no local edits.");
  add("No fallback",
      "A fallback is never shown as a fused result: a provider that cannot run is blocked.");
  add("Verified", "The output of the very call that was timed agrees with a float64 reference.");
  add("Physical",
      "The floor is a plain pass over the bytes that the job must move, or its bare matrix "
      "products, measured in the same run. No time is under 0.9 of it, and throughput follows from "
      "latency.");
  return section;
}

Section statuses_section() {
  Section section{"status-definitions", "Status Definitions", "Statuses"};
  const auto add = [&](std::string_view name, const char* meaning) {
    section.terms.push_back({{name, kStatus}, meaning});
  };
  add("pass", "Ran to the end, and its output was verified.");
  add("blocked",
      "Hardware, a dependency or a compiled back end is missing; the limitation says which.");
  add("oom",
      "Needs more memory than the device or the limit allows; the limitation says whether that was "
      "predicted or hit.");
  add("fail", "Wrong output, a crash or a time-out.");
  add("pending", "Nobody has measured it: it shows no number and claims nothing.");
  add("unverified", "Recorded as a pass, but breaks a reporting rule. Its figures are in italics.");
  return section;
}

Section reproduction_section(const Results& results) {
  Section section{"reproduction", "Reproduction", "Reproduction",
                  "Each row's command measures that row again, at the commit in the Environment "
                  "Matrix. `make run` builds the program and leaves it in `.venv/bin`."};
  const auto add = [&](std::string_view purpose, std::string_view command) {
    section.terms.push_back({{purpose, kStrong}, {command, kCommand}});
  };
  add("Measure this machine", "make run");
  for (const Target* target : results.absent_targets) {
    add("Fill in " + target->device, command_for(*target));
  }
  add("Check results", "rollmark check results");
  add("Make a dashboard", "rollmark report results --output reports/dashboard.html");
  return section;
}

}  // namespace

Dashboard::Dashboard(std::span<const Record> records, std::vector<WorkloadInfo> workloads,
                     const DashboardOptions& options)
    : title(options.title),
      results(records, std::move(workloads), options.targets),
      headlines(headlines_of(results)),
      headline{.title = "Headline",
               .intro =
                   "Speed-up is over `native`, eager PyTorch. The floor is the device's physical "
                   "limit, measured in the same run. Each workload shows its verified case nearest "
                   "to 4,096 tokens (128 for a decode step) at default settings, not its best.",
               .table = headline_table(headlines, /*whole=*/true)},
      summary(headline_table(headlines, /*whole=*/false)),
      matrix(matrix_section(results, headlines)),
      history(history_section(results)),
      sections{rules_section(), statuses_section(), environment_section(results, records)} {
  add_workload_sections(*this);
  sections.push_back(reproduction_section(results));
}

}  // namespace rollmark::report
