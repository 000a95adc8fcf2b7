#include "bench/sweep/plan.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <unordered_set>

#include "bench/sweep/points.h"
#include "bench/sweep/reproduce.h"
#include "bench/workload.h"

namespace rollmark::sweep {
namespace {

/// A case bears a model's name only if that model was meant, and none of its sizes was replaced.
bool is_of_model(const Request& request, const bench::Workload& workload, const ModelChoice& model,
                 const bench::Point& point) {
  if (model.argument.empty()) return !request.has_explicit_shapes();
  bench::Point unchanged = point;
  unchanged.vocab = model.profile.vocab_size;
  return workload.absent_from(model.profile) || workload.shape(point) == workload.shape(unchanged);
}

PlannedCase plan_case(const Request& request, const Choice& choice, const ModelChoice& model,
                      const bench::Point& point) {
  const bench::Workload& workload = *bench::find_workload(choice.workload);
  PlannedCase planned{.job = {.source = choice.source,
                              .seed = request.seed,
                              .warmup = request.warmup,
                              .repeat = request.repeat,
                              .memory_limit_bytes = request.memory_limit_bytes}};
  Case& what = planned.job.what;
  what = {.workload = choice.workload, .provider = choice.provider, .dtype = request.dtype};
  if (is_of_model(request, workload, model, point)) what.model = model.profile.name;
  if (const auto absence = workload.absent_from(model.profile)) {
    planned.absence = *absence;
    what.shape = {{"batch", point.batch}};
    if (workload.ladder() == bench::Ladder::kTokens) what.shape["seq_len"] = point.seq_len;
  } else {
    what.shape = workload.shape(point);
    what.params = workload.params(point);
    planned.predicted_bytes = workload.peak_bytes(what);
  }
  planned.command = reproduction_command(request, planned.job, model, point);
  return planned;
}

std::vector<std::string> workloads_of(const std::vector<Choice>& choices) {
  std::vector<std::string> names;
  for (const Choice& choice : choices) {
    if (std::ranges::count(names, choice.workload) == 0) names.push_back(choice.workload);
  }
  return names;
}

}  // namespace

bool PlannedCase::fits_all(const std::vector<Target>& targets) const {
  return std::ranges::all_of(targets, [&](const Target& each) { return fits(each.usable_bytes); });
}

std::optional<double> PlannedCase::predicted_gb() const {
  return predicted_bytes ? std::optional(gibibytes(*predicted_bytes)) : std::nullopt;
}

std::vector<PlannedCase> plan_cases(const Request& request) {
  std::vector<PlannedCase> cases;
  std::unordered_set<std::string> seen;
  for (const std::string& name : workloads_of(request.choices)) {
    for (const ModelChoice& model : request.models) {
      for (const bench::Point& point : points_of(request, *bench::find_workload(name), model)) {
        for (const Choice& choice : request.choices) {
          if (choice.workload != name) continue;
          PlannedCase planned = plan_case(request, choice, model, point);
          if (seen.insert(planned.job.what.key()).second) cases.push_back(std::move(planned));
        }
        require_few_enough({cases.size()}, "--workloads, --model and the lists of sizes");
      }
    }
  }
  return cases;
}

void keep_common(std::vector<PlannedCase>& cases, const std::vector<Target>& targets) {
  std::erase_if(cases, [&](const PlannedCase& planned) {
    return planned.absence.empty() && !planned.fits_all(targets);
  });
}

bool takes_low_rungs(const Request& request) {
  return std::ranges::any_of(request.choices, [&](const Choice& choice) {
    return takes_low_rungs(request, bench::find_workload(choice.workload)->ladder());
  });
}

std::vector<Choice> runnable_choices(const std::vector<Choice>& choices,
                                     const std::function<bool(const Choice&)>& can_run) {
  std::set<std::string> served;
  for (const Choice& choice : choices) {
    if (can_run(choice)) served.insert(choice.workload);
  }
  std::vector<Choice> kept = choices;
  std::erase_if(kept, [&](const Choice& choice) {
    return choice.if_available && served.contains(choice.workload) && !can_run(choice);
  });
  return kept;
}

std::string predicted_shortage(const PlannedCase& planned, std::optional<int64_t> free_bytes) {
  const auto shortage = [&](int64_t bytes, std::string_view which) {
    return fmt::format("Predicted to need {:.4g} GiB, more than the {:.4g} GiB {}; not run.",
                       planned.predicted_gb().value_or(0), gibibytes(bytes), which);
  };
  const std::optional<int64_t> limit = planned.job.memory_limit_bytes;
  if (limit && !planned.fits(*limit)) return shortage(*limit, "of --memory-limit");
  if (free_bytes && !planned.fits(*free_bytes)) return shortage(*free_bytes, "of free memory");
  return {};
}

}  // namespace rollmark::sweep
