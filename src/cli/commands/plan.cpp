#include "bench/sweep/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "bench/sweep/split.h"
#include "cli/case_table.h"
#include "cli/progress.h"
#include "cli/request_flags.h"
#include "records/json.h"
#include "report/format.h"

namespace rollmark::cli {
namespace {

using sweep::PlannedCase;

/// The targets asked for, with --memory-limit as one more. A table for one card is not crowded with
/// the others, but JSON has every target unless some are named.
std::vector<Target> targets_of(const sweep::Request& request, bool as_json) {
  const bool wants_all = request.targets.empty() && (as_json || !request.memory_limit_bytes);
  std::vector<Target> all = wants_all ? targets() : request.targets;
  if (request.memory_limit_bytes) {
    all.push_back({.name = "memory-limit", .usable_bytes = *request.memory_limit_bytes});
  }
  return all;
}

void print_json(const std::vector<PlannedCase>& cases, const std::vector<Target>& targets) {
  const char* separator = "\n";
  std::cout << '[';
  for (const PlannedCase& planned : cases) {
    Json fits = Json::object();
    for (const Target& target : targets) fits.add(target.name, planned.fits(target.usable_bytes));
    Json entry = to_json(planned.job.what);
    entry.add("predicted_gb", planned.predicted_gb()).add("fits", fits);
    entry.add("common", planned.fits_all(targets));
    entry.add("limitation", planned.absence.empty() ? Json() : Json(planned.absence));
    std::cout << separator << entry.add("command", planned.command).dump();
    separator = ",\n";
  }
  std::cout << "\n]\n";
}

void print_tables(const std::vector<PlannedCase>& cases, const std::vector<Target>& targets) {
  using enum Column::Align;
  std::vector<Column> columns{{"Predicted (GiB)", kRight}};
  for (const Target& target : targets) columns.push_back({target.name});
  columns.insert(columns.end(), {{"Common"}, {"Blocked"}});
  std::vector<CaseRow> rows;
  size_t common = 0;
  for (const PlannedCase& planned : cases) {
    Row cells{report::format_figure(planned.predicted_gb())};
    for (const Target& target : targets) {
      const char* verdict = planned.fits(target.usable_bytes) ? "fits" : "oom";
      cells.emplace_back(planned.absence.empty() ? verdict : report::kAbsent);
    }
    const bool is_common = planned.fits_all(targets);
    common += is_common ? 1 : 0;
    const char* answer = is_common ? "yes" : "no";
    cells.insert(cells.end(), {targets.size() > 1 ? answer : "", planned.absence});
    rows.push_back({planned.job.what, cells});
  }
  std::cout << case_tables(columns, rows);

  std::vector<Row> totals;
  for (const Target& target : targets) {
    const auto fitting = std::ranges::count_if(
        cases, [&](const PlannedCase& planned) { return planned.fits(target.usable_bytes); });
    totals.push_back({target.name, target.device,
                      report::format_figure(sweep::gibibytes(target.usable_bytes)),
                      std::to_string(fitting)});
  }
  std::cout << text_table({{"Target"}, {"Device"}, {"Usable (GiB)", kRight}, {"Fit", kRight}},
                          totals)
            << fmt::format("\nThe common subset is {} of {} cases.\n", common, cases.size());
}

int plan(const Arguments& arguments) {
  const sweep::Request request = read_request(arguments);
  std::vector<PlannedCase> cases = sweep::plan_cases(request);
  if (request.place.is_shared()) {
    sweep::keep_common(cases, request.targets);
    sweep::Split(request).take(cases);
    tell(fmt::format("This is share {}/{} alone; --share off shows every case.", request.place.rank,
                     request.place.ranks));
  }
  for (const std::string& note : notes_on(request)) tell(note);
  const bool as_json = arguments.has("--json");
  (as_json ? print_json : print_tables)(cases, targets_of(request, as_json));
  return kExitDone;
}

}  // namespace

Command plan_command() {
  return {"plan", "Show the cases that `run` would take, and where they fit; needs no GPU",
          request_options({{"--json", Option::Takes::kNothing, "Print JSON"}}), plan};
}

}  // namespace rollmark::cli
