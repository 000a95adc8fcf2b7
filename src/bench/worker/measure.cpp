#include "bench/worker/measure.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "bench/sizes.h"
#include "bench/worker/timing.h"
#include "bench/worker/trial.h"
#include "bench/workload.h"
#include "records/statistics.h"
#include "rollmark/error.h"

namespace rollmark::bench {
namespace {

constexpr double kSettlingMs = 400;
constexpr double kLeastShareOfProducts = 0.6;

double gib(int64_t bytes) { return static_cast<double>(bytes) / kGiB; }

void add_limitation(Record& record, const std::string& sentence) {
  if (!record.limitation.empty() && !sentence.empty()) record.limitation += ' ';
  record.limitation += sentence;
}

// `spare_bytes` are those of the harness's own copy of the inputs.
void measure_memory(Rig& rig, Trial& trial, const Problem& problem, const Job& job,
                    int64_t spare_bytes, Record& record) {
  trial.prepare();
  const int64_t peak = rig.peak_bytes([&] { trial.call().run(); }) - spare_bytes;
  if (job.memory_limit_bytes && peak > *job.memory_limit_bytes) {
    throw OutOfMemory(fmt::format("the case peaked at {:.3g} GiB", gib(peak)));
  }
  record.peak_vram_gb = gib(peak);
  record.extra_vram_gb = gib(peak - problem.input_bytes());
}

// Under sustained products a GPU lowers its clock. Such a case and its floor are both timed once
// that has happened, or the first samples after a pause would flatter one of them.
Budget budget_for(const Rig& rig, const Problem& problem, const Job& job) {
  if (!problem.flops || !rig.queues_work()) return {job.warmup, job.repeat};
  return {job.warmup, job.repeat, kSettlingMs, kSettlingMs};
}

// The fastest sample is the floor on a CPU, whose samples vary with other programs' load.
double time_products(Rig& rig, const Work& products, const Budget& budget, double latency_ms) {
  if (!rig.queues_work()) return measure_floor(rig, products, latency_ms);
  const auto call = [&] { products(rig.execution()); };
  call();  // The library loads its kernels.
  return median(time_calls(rig, {[] {}, call}, budget).samples_ms);
}

// A library's products are a limit only as far as the library is good. A processor with 16-bit
// matrix units beats float32 products many times over; a GPU kernel can win by a little.
std::optional<double> products_floor(Rig& rig, const Problem& problem, const Job& job,
                                     Record& record) {
  Work products;
  try {
    products = problem.products(rig);
  } catch (const Unavailable&) {
    add_limitation(record,
                   "There is no library here for the bare products, so the floor is a plain pass.");
  }
  if (!products) return {};
  const double ms = time_products(rig, products, budget_for(rig, problem, job), *record.latency_ms);
  const double share = *record.latency_ms / ms;
  if (share >= kLeastShareOfFloor || (rig.queues_work() && share < kLeastShareOfProducts))
    return ms;
  add_limitation(
      record,
      fmt::format("It beat the library's bare products ({:.3g} ms), so the floor is a plain pass.",
                  ms));
  return {};
}

void set_floor(Rig& rig, const Problem& problem, const Job& job, Record& record) {
  record.floor_ms = products_floor(rig, problem, job, record);
  if (record.floor_ms) return;
  record.floor_ms = measure_floor(rig, problem.floor(rig), *record.latency_ms);
  if (const double lead = *record.floor_ms - *record.latency_ms;
      lead > 0 && lead < rig.floor_tolerance_ms(*record.floor_ms)) {
    add_limitation(record, fmt::format("It beat PyTorch's plain pass ({:.3g} ms), so its floor is "
                                       "not known.",
                                       *record.floor_ms));
    record.floor_ms.reset();
  }
}

void measure_time(Rig& rig, Trial& trial, const Job& job, const Budget& budget, Record& record) {
  Call& call = trial.call();
  const Timed timed{[&] { trial.prepare(); }, [&] { call.run(); }};
  const Timing timing = time_calls(rig, timed, budget);
  const Finding finding = trial.judge();
  record.max_error = finding.max_error;
  record.verified_rows = finding.rows;

  record.samples_ms = timing.samples_ms;
  record.latency_ms = median(timing.samples_ms);
  record.tokens_per_sec = static_cast<double>(job.what.tokens()) / *record.latency_ms * 1e3;
  record.warmup = timing.warmup;
  record.timer = timer_name(rig);
  record.clock_mhz = timing.clocks.core_mhz;
  if (!timing.clocks.throttled_by.empty()) {
    add_limitation(record,
                   fmt::format("The clock was throttled ({}).", timing.clocks.throttled_by));
  }
  if (timing.unsettled) {
    add_limitation(record, "The time was still changing when the warm-up ended.");
  }
  if (timing.includes_host) {
    add_limitation(record,
                   "The call waits for the device or is slow to launch, so its time includes some "
                   "of the host's.");
  }
  const auto call_afresh = [&] {
    call.release();
    call.run();
  };
  record.call_ms = trial.works_in_place() ? time_host_singly(rig, timed, *record.latency_ms)
                                          : time_host_loop(rig, call_afresh, *record.latency_ms);
}

/// Returns how many there were.
int64_t check_companions(Rig& rig, const Problem& problem, Provider& provider, uint64_t seed,
                         Record& record) {
  const std::vector<std::unique_ptr<Problem>> companions = problem.companions(seed);
  for (const std::unique_ptr<Problem>& companion : companions) {
    try {
      Trial trial(rig, *companion, provider, seed);
      trial.prepare();
      trial.call().run();
      const Finding finding = trial.judge();
      if (record.verified_rows != 0) continue;
      // The case was too large for its reference, and this smaller one stands in for it.
      record.max_error = finding.max_error;
      record.verified_rows = finding.rows;
    } catch (const WrongAnswer& wrong) {
      if (companion->about.empty()) throw;
      throw WrongAnswer(fmt::format("{}. It is right on the timed inputs, and wrong with {}",
                                    wrong.what(), companion->about));
    }
  }
  return std::ssize(companions);
}

std::string what_was_verified(const Problem& problem, int64_t rows, int64_t further_calls) {
  if (std::string own = problem.verified(); !own.empty()) return own;
  std::vector<std::string> names;
  for (const Output& output : problem.outputs) names.push_back(output.name);
  std::string timed =
      fmt::format("{}, on {} of {} timed rows", fmt::join(names, ", "), rows, problem.rows);
  if (further_calls == 0) return timed;
  return fmt::format("{} and in {} call{} on inputs made to expose bugs", timed, further_calls,
                     further_calls == 1 ? "" : "s");
}

std::unique_ptr<Problem> built_in_problem(const Case& of) {
  const Workload* workload = find_workload(of.workload);
  if (workload == nullptr) throw InvalidArgument("there is no workload " + of.workload);
  return workload->problem(of);
}

Record run_case(Rig& rig, const Job& job, Provider& provider, const OpenProblem& open_problem) {
  rig.reset_memory(job.memory_limit_bytes);
  const std::unique_ptr<Problem> problem =
      open_problem ? open_problem() : built_in_problem(job.what);
  const int64_t spare_bytes = provider.mutates_inputs() ? problem->input_bytes() : 0;
  if (job.memory_limit_bytes && spare_bytes > 0) {
    rig.reset_memory(*job.memory_limit_bytes + spare_bytes);
  }
  Record record{.what = job.what, .status = Status::kPass, .limitation = provider.caveat()};

  int64_t further_calls = 0;
  {
    Trial trial(rig, *problem, provider, job.seed);
    trial.probe();
    measure_memory(rig, trial, *problem, job, spare_bytes, record);
    measure_time(rig, trial, job, budget_for(rig, *problem, job), record);
    further_calls = trial.challenge(job.seed);
  }
  record.backend = provider.backend();
  add_limitation(record, problem->caveat());
  if (problem->flops) record.tflops = *problem->flops / *record.latency_ms * 1e-9;

  // What follows is the harness's own work, and the limit is for the case.
  rig.reset_memory(std::nullopt);
  further_calls += check_companions(rig, *problem, provider, job.seed, record);
  record.verified = what_was_verified(*problem, *record.verified_rows, further_calls);
  set_floor(rig, *problem, job, record);
  if (record.floor_ms && *record.latency_ms < kLeastShareOfFloor * *record.floor_ms) {
    throw WrongAnswer(fmt::format(
        "took {:.3g} ms where the floor is {:.3g} ms, so it skips work, or does it on a side "
        "stream or thread that was not timed",
        *record.latency_ms, *record.floor_ms));
  }
  return record;
}

std::string memory_was_hit(const Job& job, std::string_view detail) {
  if (!job.memory_limit_bytes) return fmt::format("The end of memory was hit: {}", detail);
  return fmt::format("The memory limit of {:.4g} GiB was hit: {}", gib(*job.memory_limit_bytes),
                     detail);
}

}  // namespace

Record measure(Rig& rig, const Job& job,
               const std::function<std::unique_ptr<Provider>()>& open_provider,
               const OpenProblem& open_problem) {
  std::unique_ptr<Provider> provider;
  const auto ended = [&](Status status, std::string why) {
    if (!why.ends_with('.')) why += '.';
    const bool ran = provider != nullptr && status != Status::kBlocked;
    return Record{job.what, ran ? provider->backend() : "", status, std::move(why)};
  };
  try {
    provider = open_provider();
    return run_case(rig, job, *provider, open_problem);
  } catch (const Unavailable& missing) {
    return ended(Status::kBlocked, missing.what());
  } catch (const OutOfMemory& error) {
    return ended(Status::kOom, memory_was_hit(job, error.what()));
  } catch (const std::bad_alloc&) {
    return ended(Status::kOom, memory_was_hit(job, "the host refused an allocation"));
  } catch (const WrongAnswer& wrong) {
    return ended(Status::kFail, fmt::format("The provider {}", wrong.what()));
  } catch (const std::exception& error) {
    return ended(Status::kFail, fmt::format("The case ended in an error: {}", error.what()));
  }
}

}  // namespace rollmark::bench
