#include "bench/sweep/split.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "support/build_info.h"

namespace rollmark::sweep {
namespace {

/// FNV-1a, since std::hash may differ from host to host.
std::string digest(std::string_view text) {
  uint32_t hash = 0x811C9DC5;
  for (const unsigned char letter : text) hash = (hash ^ letter) * 0x01000193;
  return fmt::format("{:08x}", hash);
}

/// The providers of one problem stay together, so that a speed-up compares one device with itself.
std::string problem_of(const PlannedCase& planned) {
  Case what = planned.job.what;
  what.provider.clear();
  return what.key();
}

std::vector<PlannedCase> cases_on(std::optional<Device> device, Request request) {
  request.device = device;
  std::vector<PlannedCase> cases = plan_cases(request);
  keep_common(cases, request.targets);
  return cases;
}

}  // namespace

Split::Split(const Request& asked) : place_(asked.place) {
  if (!place_.is_shared()) return;
  const std::vector<PlannedCase> all = cases_on(asked.device, asked);
  // What a CPU would take goes first, so that on any device the empty shares are the last ones.
  deal(cases_on(Device{}, asked));
  deal(all);
  std::string text = fmt::format("{} {} {}", place_.ranks, asked.seed,
                                 asked.device ? to_string(asked.device->kind) : "");
  for (const PlannedCase& planned : all) text += planned.job.what.key();
  sweep_ = digest(text);
}

// In turn and by size, so that each rank gets large and small ones alike.
void Split::deal(std::vector<PlannedCase> cases) {
  std::ranges::stable_sort(cases, std::greater(), &PlannedCase::predicted_bytes);
  for (const PlannedCase& planned : cases) {
    const auto dealt = static_cast<int>(rank_of_problem_.size());
    rank_of_problem_.try_emplace(problem_of(planned), dealt % place_.ranks);
  }
}

std::optional<Share> Split::take(std::vector<PlannedCase>& cases) const {
  if (!place_.is_shared()) return std::nullopt;
  std::set<int> busy;
  std::erase_if(cases, [&](const PlannedCase& planned) {
    const int rank = rank_of_problem_.at(problem_of(planned));
    busy.insert(rank);
    return rank != place_.rank;
  });
  Share share{.sweep = sweep_,
              .rank = place_.rank,
              .ranks = place_.ranks,
              .busy_ranks = 0,
              .rows = static_cast<int>(cases.size())};
  while (busy.contains(share.busy_ranks)) ++share.busy_ranks;
  if (place_.launcher != Place::Launcher::kNone) {
    share.launch = digest(fmt::format("{} {}", place_.job, build_info().commit));
  }
  return share;
}

}  // namespace rollmark::sweep
