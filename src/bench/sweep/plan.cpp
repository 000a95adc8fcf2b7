#include "bench/sweep/plan.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "bench/sweep/reproduce.h"
#include "shapes/ladder.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

using bench::Ladder;
using bench::Point;
using Sizes = std::vector<int64_t>;

constexpr std::string_view kSizeFlags = "--tokens, --batch-sizes, --seq-lens and --vocab-sizes";

void require_few_enough(std::initializer_list<size_t> counts, std::string_view flags) {
  size_t product = 1;
  for (const size_t count : counts) {
    product *= count;
    if (product > kMaxCases) {
      reject("{} together may give at most {} cases: split the sweep into runs", flags, kMaxCases);
    }
  }
}

Sizes given_or(const Sizes& given, const Sizes& otherwise) {
  return given.empty() ? otherwise : given;
}

/// What replaces the ladder's rungs; empty if nothing does.
Sizes given_rungs(const Request& request, Ladder ladder) {
  return ladder == Ladder::kDecode ? given_or(request.decode_batches, request.tokens)
                                   : request.tokens;
}

bool takes_low_rungs(const Request& request, Ladder ladder) {
  return request.device == Device{} && !request.has_explicit_shapes() &&
         given_rungs(request, ladder).empty();
}

std::vector<Extent> explicit_extents(const Request& request, Ladder ladder) {
  const Sizes batches = given_or(request.batch_sizes, {8, 16, 32});
  const Sizes lengths =
      ladder == Ladder::kDecode ? Sizes{1} : given_or(request.seq_lens, {128, 512});
  require_few_enough({batches.size(), lengths.size()}, kSizeFlags);
  std::vector<Extent> extents;
  for (const int64_t batch : batches) {
    for (const int64_t seq_len : lengths) extents.push_back({batch, seq_len});
  }
  return extents;
}

std::vector<Extent> extents_of(const Request& request, Ladder ladder) {
  Sizes rungs = given_rungs(request, ladder);
  if (rungs.empty()) {
    if (request.has_explicit_shapes()) return explicit_extents(request, ladder);
    const auto& all = ladder == Ladder::kDecode ? kDecodeLadder : kTokenLadder;
    rungs.assign(all.begin(), all.end());
    if (takes_low_rungs(request, ladder)) rungs.resize(kLowRungs);
  }
  std::vector<Extent> extents;
  for (const int64_t rung : rungs) {
    extents.push_back(ladder == Ladder::kDecode ? Extent{rung, 1} : split_tokens(rung));
  }
  return extents;
}

Sizes vocabularies_of(const Request& request, const ModelChoice& model) {
  const bool modelless = request.has_explicit_shapes() && model.argument.empty();
  return given_or(request.vocab_sizes,
                  modelless ? Sizes{4096, 128256} : Sizes{model.profile.vocab_size});
}

void require_small_enough(Extent extent, int64_t vocab) {
  if (extent.batch > kMaxTokens / extent.seq_len) {
    reject("--batch-sizes times --seq-lens may be at most {} tokens, and {} x {} is more",
           kMaxTokens, extent.batch, extent.seq_len);
  }
  if (extent.batch * extent.seq_len > kMaxLogits / vocab) {
    reject("{} may give at most {} logits, and {} x {} x {} is more", kSizeFlags, kMaxLogits,
           extent.batch, extent.seq_len, vocab);
  }
}

/// Every combination of the request's sizes. The points refer to `model`.
std::vector<Point> points_of(const Request& request, Ladder ladder, const ModelChoice& model) {
  const std::vector<Extent> extents = extents_of(request, ladder);
  const Sizes vocabularies = vocabularies_of(request, model);
  require_few_enough({extents.size(), vocabularies.size()}, kSizeFlags);
  std::vector<Point> points;
  for (const int64_t vocab : vocabularies) {
    for (const Extent extent : extents) {
      require_small_enough(extent, vocab);
      points.push_back({model.profile, extent.batch, extent.seq_len, vocab});
    }
  }
  return points;
}

/// Every combination of the values asked for the workload's settings, for so many points each.
std::vector<Params> params_of(const Request& request, const bench::Workload& workload,
                              const ModelProfile& model, size_t points) {
  std::vector<Params> combinations(1);
  for (const bench::Setting& setting : workload.settings()) {
    const auto given = request.settings.find(setting.name);
    const std::vector<bench::Value> values =
        given == request.settings.end() ? std::vector{setting.default_for(model)} : given->second;
    require_few_enough({points, combinations.size(), values.size()},
                       setting.flag() + ", the other settings and the sizes");
    std::vector<Params> extended;
    for (const bench::Value& value : values) {
      for (Params params : combinations) {
        if (setting.always_recorded || value != setting.default_value) params[setting.name] = value;
        extended.push_back(std::move(params));
      }
    }
    combinations = std::move(extended);
  }
  return combinations;
}

/// A case bears a model's name only if that model was meant, and none of its sizes was replaced.
bool is_of_model(const Request& request, const bench::Workload& workload, const ModelChoice& model,
                 const Point& point) {
  if (model.argument.empty()) return !request.has_explicit_shapes();
  Point unchanged = point;
  unchanged.vocab = model.profile.vocab_size;
  return workload.absent_from(model.profile) || workload.shape(point) == workload.shape(unchanged);
}

PlannedCase plan_case(const Request& request, const Choice& choice, const ModelChoice& model,
                      const Point& point, const Params& params) {
  const bench::Workload& workload = *bench::find_workload(choice.workload);
  PlannedCase planned{.job = {.source = choice.source,
                              .seed = request.seed,
                              .warmup = request.warmup,
                              .repeat = request.repeat,
                              .memory_limit_bytes = request.memory_limit_bytes}};
  Case& what = planned.job.what;
  what = {.workload = choice.workload, .provider = choice.provider, .dtype = request.dtype};
  planned.job.workload_file = workload.python_file();
  if (is_of_model(request, workload, model, point)) what.model = model.profile.name;
  if (const auto absence = workload.absent_from(model.profile)) {
    planned.absence = *absence;
    what.shape = {{"batch", point.batch}};
    if (workload.ladder() == Ladder::kTokens) what.shape["seq_len"] = point.seq_len;
  } else {
    what.shape = workload.shape(point);
    if (workload.python_file()) planned.job.model = to_json(point.profile());
    what.params = params;
    what = without_others_settings(what);
  }
  planned.command = reproduction_command(request, planned.job, model, point);
  return planned;
}

/// One that is not known, such as the card of --memory-limit, is taken for Hopper.
bench::Hardware gpu_of(std::string_view architecture) {
  const bool is_other = !architecture.empty() && !architecture.starts_with("Hopper");
  return is_other ? bench::Hardware::kOtherGpu : bench::Hardware::kHopper;
}

std::vector<std::string> workloads_of(const std::vector<Choice>& choices) {
  std::vector<std::string> names;
  for (const Choice& choice : choices) {
    if (std::ranges::count(names, choice.workload) == 0) names.push_back(choice.workload);
  }
  return names;
}

}  // namespace

bool PlannedCase::fits(const Target& target) const {
  return absence.empty() &&
         bench::predicted_bytes(job.what, gpu_of(target.architecture)) <= target.usable_bytes;
}

bool PlannedCase::fits_all(const std::vector<Target>& targets) const {
  return std::ranges::all_of(targets, [&](const Target& each) { return fits(each); });
}

std::optional<double> PlannedCase::predicted_gb() const {
  return predicted_bytes ? std::optional(gibibytes(*predicted_bytes)) : std::nullopt;
}

std::vector<PlannedCase> plan_cases(const Request& request) {
  std::vector<PlannedCase> cases;
  std::set<Case> seen;
  for (const std::string& name : workloads_of(request.choices)) {
    const bench::Workload& workload = *bench::find_workload(name);
    const auto add_providers = [&](const ModelChoice& model, const Point& point,
                                   const Params& params) {
      for (const Choice& choice : request.choices) {
        if (choice.workload != name) continue;
        PlannedCase planned = plan_case(request, choice, model, point, params);
        if (seen.insert(planned.job.what).second) cases.push_back(std::move(planned));
      }
      require_few_enough({cases.size()}, "--workloads, --model and the lists of sizes");
    };
    for (const ModelChoice& model : request.models) {
      const std::vector<Point> points = points_of(request, workload.ladder(), model);
      for (const Params& params : params_of(request, workload, model.profile, points.size())) {
        for (const Point& point : points) add_providers(model, point, params);
      }
    }
  }
  // Only now that the limits hold, since a workload in Python is traced for each prediction.
  for (PlannedCase& planned : cases) {
    if (planned.absence.empty()) planned.predicted_bytes = bench::predicted_bytes(planned.job.what);
  }
  return cases;
}

Case without_others_settings(Case what) {
  for (const bench::Setting& setting : bench::find_workload(what.workload)->settings()) {
    if (!setting.provider.empty() && setting.provider != what.provider) {
      what.params.erase(setting.name);
    }
  }
  return what;
}

void keep_common(std::vector<PlannedCase>& cases, const std::vector<Target>& targets) {
  std::erase_if(cases, [&](const PlannedCase& planned) {
    return planned.absence.empty() && !planned.fits_all(targets);
  });
}

void predict_for(std::vector<PlannedCase>& cases, const Environment& environment) {
  const bench::Hardware hardware = environment.device_kind == to_string(DeviceKind::kCpu)
                                       ? bench::Hardware::kCpu
                                       : gpu_of(environment.architecture);
  for (PlannedCase& planned : cases) {
    if (!planned.predicted_bytes) continue;
    planned.predicted_bytes = bench::predicted_bytes(planned.job.what, hardware);
  }
}

std::vector<std::string> notes_on(const Request& request) {
  std::vector<std::string> notes;
  std::map<std::string, std::vector<std::string>> workloads_of_function;
  std::set<std::string> declared;
  bool low_rungs = false;
  for (const Choice& choice : request.choices) {
    const bench::Workload& workload = *bench::find_workload(choice.workload);
    if (!choice.source.empty()) workloads_of_function[choice.provider].push_back(choice.workload);
    for (const bench::Setting& setting : workload.settings()) declared.insert(setting.name);
    low_rungs |= takes_low_rungs(request, workload.ladder());
  }
  for (const std::string& name : workloads_of(request.choices)) {
    const std::string note = bench::find_workload(name)->note();
    if (!note.empty()) notes.push_back(note);
  }
  for (const auto& [function, names] : workloads_of_function) {
    // Few functions fit two workloads, unless one is the other's backward, and the default is two.
    if (names.size() < 2 || names == std::vector{names[0], names[0] + "-train"}) continue;
    notes.push_back(fmt::format("{0} is measured on {1}; --workloads {2}-{0} would choose one.",
                                function, fmt::join(names, ", "), names.front()));
  }
  for (const bench::Setting& setting : bench::all_settings()) {
    if (!request.settings.contains(setting.name) || declared.contains(setting.name)) continue;
    notes.push_back(fmt::format("None of these workloads has {}.", setting.flag()));
  }
  for (const ModelChoice& model : request.models) {
    if (model.profile.built_in) continue;
    for (const std::string& note : model.profile.notes) {
      notes.push_back(fmt::format("{}: {}", model.profile.name, note));
    }
  }
  if (low_rungs) {
    notes.push_back(fmt::format(
        "A CPU takes small sizes only (tokens {}; decode batches {}); --tokens asks for others.",
        fmt::join(kTokenLadder.begin(), kTokenLadder.begin() + kLowRungs, ", "),
        fmt::join(kDecodeLadder.begin(), kDecodeLadder.begin() + kLowRungs, ", ")));
  }
  if (request.smoke) notes.emplace_back("This is a smoke test: its figures are not publishable.");
  return notes;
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
