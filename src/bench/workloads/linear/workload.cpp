#include "bench/workloads/linear/workload.h"

#include <cmath>

#include "bench/workloads/linear/problem.h"
#include "bench/workloads/logp/ids.h"

namespace rollmark::bench {
namespace {

/// Prompts, padding and groups with no advantage come in long runs of rows.
constexpr int64_t kLongestRun = 512;
constexpr int64_t kFewestRuns = 8;

/// `rows` with that share of its runs of 1 turned to 0, evenly, and never the first.
std::vector<double> without_share(std::vector<double> rows, double share) {
  const int64_t run = std::clamp<int64_t>(std::ssize(rows) / kFewestRuns, 1, kLongestRun);
  int64_t seen = 0;
  for (double& row : rows) {
    if (row == 0) continue;
    const int64_t index = seen++ / run;
    const auto dropped_before = [&](int64_t runs) { return std::floor(share * runs); };
    if (dropped_before(index + 1) > dropped_before(index)) row = 0;
  }
  return rows;
}

}  // namespace

LinearJob::LinearJob(const Case& of, Passes passes)
    : ids_per_row(1 + static_cast<int64_t>(number(of, "extra_ids"))), support(support_of(of)) {
  if (passes == Passes::kForward) return;
  has_entropy = !is_set_to(of, "entropy", "off");
  training = {.weight = is_set_to(of, "weight", "trained"),
              .entropy = is_set_to(of, "entropy", "on")};
  if (is_set_to(of, "cache_bytes", "all")) {
    training->cache_bytes = kCacheAll;
  } else if (!is_set_to(of, "cache_bytes", "default")) {
    training->cache_bytes = static_cast<int64_t>(number(of, "cache_bytes"));
  }
}

LinearRows::LinearRows(const Case& of, Passes passes)
    : scored(without_share(std::vector<double>(of.tokens(), 1), number(of, "masked"))),
      live(without_share(scored, passes == Passes::kForward ? 0 : number(of, "zero_gradient"))) {}

std::vector<Setting> LinearWorkload::settings() const {
  const auto share = [](const char* name, const char* help) {
    return Setting{name, 0.0, help, Range{0, 0.9}, {}, /*is_keyword=*/false};
  };
  std::vector<Setting> all;
  if (passes_ == Passes::kWithBackward) {
    all = {{.name = "cache_bytes",
            .default_value = "default",
            .help = "What our linear_logp may hold between its passes: default, all or a size",
            .numbers = Range{0, 0x1p50, Range::Kind::kBytes},
            .words = {"default", "all"},
            .provider = std::string(kFused)},
           {.name = "weight",
            .default_value = "trained",
            .help = "Whether the head's weight gets a gradient: trained or frozen",
            .words = {"trained", "frozen"},
            .is_keyword = false}};
  }
  all.push_back(share("masked", "The share of a linear workload's rows that are masked"));
  if (passes_ == Passes::kWithBackward) {
    all.push_back(
        share("zero_gradient", "The share of its other rows whose upstream gradient is 0"));
    all.push_back({.name = "entropy",
                   .default_value = "off",
                   .help = "The head's entropy: off, on (trained too) or detached (no gradient)",
                   .words = {"off", "on", "detached"}});
  }
  all.insert(all.end(), {scale_setting(),
                         softcap_setting(),
                         support_setting(),
                         id_distribution_setting(),
                         {.name = "extra_ids",
                          .default_value = 0.0,
                          .help = "The ids that the head scores in a row, besides its token",
                          .numbers = Range{0, 1023, Range::Kind::kWhole},
                          .is_keyword = false}});
  return all;
}

std::unique_ptr<Problem> LinearWorkload::problem(const Case& of) const {
  return std::make_unique<LinearProblem>(of, passes_);
}

}  // namespace rollmark::bench
