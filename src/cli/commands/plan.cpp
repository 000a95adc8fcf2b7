#include "bench/sweep/plan.h"

#include <algorithm>

#include "cli/commands.h"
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

std::string as_json_list(const std::vector<PlannedCase>& cases,
                         const std::vector<Target>& targets) {
  std::string lines;
  for (const PlannedCase& planned : cases) {
    Json fits = Json::object();
    for (const Target& target : targets) fits.add(target.name, planned.fits(target));
    Json entry = to_json(planned.job.what);
    entry.add("predicted_gb", planned.predicted_gb()).add("fits", fits);
    entry.add("common", planned.fits_all(targets));
    entry.add("limitation", planned.absence.empty() ? Json() : Json(planned.absence));
    report::add_part(lines, entry.add("command", planned.command).dump(), ",\n");
  }
  return "[\n" + lines + "\n]\n";
}

std::string as_tables(const std::vector<PlannedCase>& cases, const std::vector<Target>& targets) {
  constexpr auto kRight = report::Align::kRight;
  std::vector<CaseRow> rows;
  size_t common = 0;
  for (const PlannedCase& planned : cases) {
    std::vector<report::Field> fields{
        {"Predicted (GiB)", report::format_figure(planned.predicted_gb()), kRight}};
    for (const Target& target : targets) {
      const char* verdict = planned.fits(target) ? "fits" : "oom";
      fields.push_back({target.name, planned.absence.empty() ? verdict : report::kAbsent});
    }
    const bool is_common = planned.fits_all(targets);
    common += is_common ? 1 : 0;
    if (targets.size() > 1) fields.push_back({"Common", is_common ? "yes" : "no"});
    fields.push_back({"Blocked", planned.absence});
    rows.push_back({planned.job.what, fields});
  }
  report::Table totals;
  for (const Target& target : targets) {
    const auto fitting = std::ranges::count_if(
        cases, [&](const PlannedCase& planned) { return planned.fits(target); });
    totals.add(
        {{"Target", target.name},
         {"Device", target.device},
         {"Usable (GiB)", report::format_figure(sweep::gibibytes(target.usable_bytes)), kRight},
         {"Fit", std::to_string(fitting), kRight}});
  }
  return fmt::format("{}{}\nThe common subset is {} of {} cases.\n", case_tables(rows),
                     report::to_text(totals), common, cases.size());
}

}  // namespace

int plan_command(const sweep::Request& request, bool as_json) {
  std::vector<PlannedCase> cases = sweep::plan_cases(request);
  if (request.placement.is_shared()) {
    sweep::keep_common(cases, request.targets);
    sweep::Split(request).take(cases);
    tell(fmt::format("This is share {}/{} alone; --share off shows every case.",
                     request.placement.rank, request.placement.ranks));
  }
  for (const std::string& note : sweep::notes_on(request)) tell(note);
  print((as_json ? as_json_list : as_tables)(cases, targets_of(request, as_json)));
  return kExitDone;
}

}  // namespace rollmark::cli
