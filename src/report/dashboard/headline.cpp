#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/dashboard/dashboard.h"
#include "report/format.h"
#include "report/ratios.h"

namespace rollmark::report {
namespace {

constexpr double kTypicalTokens = 4096;
constexpr double kTypicalDecodeBatch = 128;
constexpr size_t kMaxCards = 24;

bool is_ours(const Result* result) {
  return result != nullptr && result->what().provider == kFused;
}

const Result* subject_of(ResultSpan problem) {
  const Result& first = problem.front();
  if (is_ours(&first) && first.may_headline()) return &first;
  const Result* challenger = fastest_except(problem, kNative);
  return challenger != nullptr ? challenger : fastest_except(problem, kFused);
}

/// The headline case is the first in this order.
auto headline_rank(const Highlight& candidate) {
  const auto& [results, problem, subject] = candidate;
  const Result& first = problem.front();
  const double typical = first.size("seq_len") > 1 ? kTypicalTokens : kTypicalDecodeBatch;
  const auto tokens = static_cast<double>(std::max<int64_t>(first.what().tokens(), 1));
  return std::tuple(
      !is_ours(subject), subject == nullptr,
      std::ranges::none_of(problem, [](const Result& result) { return is_timed(*result.record); }),
      first.changed_settings() > 0, subject == nullptr || !subject->speedup(),
      first.distance_from_default(), -first.size("vocab"), std::abs(std::log2(tokens / typical)));
}

void keep_better(Highlight& kept, const Highlight& candidate) {
  if (kept.problem.empty() || headline_rank(candidate) < headline_rank(kept)) kept = candidate;
}

std::string caveat_of(ResultSpan results, bool has_headline) {
  int64_t unverified = 0;
  std::map<std::string_view, std::string_view> examples;
  for (const Result& result : results) {
    if (!passed(*result.record) || result.verified()) continue;
    ++unverified;
    for (const Violation& violation : result.violations) {
      examples.try_emplace(violation.rule, violation.detail);
    }
  }
  if (unverified == 0) {
    if (has_headline) return "";
    const Result& first = results.front();
    return fmt::format("No headline, since no case passed. The first is {}: {}", first.state(),
                       first.reason());
  }
  std::string text =
      fmt::format("{}Left out as unverified: {}.", has_headline ? "" : "No headline. ",
                  format_count(unverified, "result"));
  for (const auto& [rule, detail] : examples) text += fmt::format(" Rule {}: {}.", rule, detail);
  return text + " The dashboard's tables show the figures, marked.";
}

Headline headline_of(ResultSpan results) {
  const auto newest = std::ranges::max_element(results, {}, [](const Result& result) {
    return std::pair<bool, std::string_view>(result.verified(), result.environment().date);
  });
  Headline headline{&newest->environment()};
  std::vector<Highlight>& featured = headline.featured;
  std::vector<Highlight> ours;
  std::vector<Highlight> others;
  for (const ResultSpan workload : split(results, Same::kWorkload)) {
    Highlight& usual = headline.highlights.emplace_back();
    std::map<std::string_view, Highlight> users_kernels;
    for (const ResultSpan problem : split(workload, Same::kProblem)) {
      keep_better(usual, {workload, problem, subject_of(problem)});
      for (const Result& one : problem) {
        if (!one.record->provider_source || !one.may_headline()) continue;
        keep_better(users_kernels[one.what().provider], {workload, problem, &one});
      }
    }
    for (const auto& [name, highlight] : users_kernels) featured.push_back(highlight);
    if (is_ours(usual.subject)) {
      ours.push_back(usual);
    } else if (usual.subject != nullptr && users_kernels.empty()) {
      (usual.subject->record->workload_source ? featured : others).push_back(usual);
    }
  }
  const std::vector<Highlight>& rest = ours.empty() ? others : ours;
  featured.insert(featured.end(), rest.begin(), rest.end());
  headline.caveat = caveat_of(results, !featured.empty());
  if (featured.size() > kMaxCards) {
    add_part(
        headline.caveat,
        fmt::format("Only the first {} of {} headlines are shown.", kMaxCards, featured.size()),
        " ");
    featured.resize(kMaxCards);
  }
  return headline;
}

}  // namespace

std::string Highlight::range() const {
  std::vector<double> speedups;
  int64_t lost = 0;
  for (const Result& result : results) {
    if (!result.verified() || result.what().provider != subject->what().provider) continue;
    if (const auto speedup = result.speedup()) speedups.push_back(*speedup);
    if (!passed(*result.record)) ++lost;
  }
  std::string text;
  if (speedups.size() > 1) {
    const auto [least, most] = std::ranges::minmax(speedups);
    text = fmt::format("{} to {} in {}", format_speedup(least), format_speedup(most),
                       format_count(std::ssize(speedups), "case"));
  }
  if (lost > 0) add_part(text, format_count(lost, "case") + " did not pass", "; ");
  return text;
}

std::string Headline::device() const {
  const std::string& name = environment->device.empty() ? environment->id : environment->device;
  if (environment->device_kind != "cpu" || !environment->cpu_threads) return name;
  return join_parts({name, format_count(*environment->cpu_threads, "thread")});
}

std::vector<Headline> headlines_of(const Results& results) {
  std::vector<Headline> headlines;
  for (const ResultSpan environment : split(results.latest, Same::kEnvironment)) {
    headlines.push_back(headline_of(environment));
  }
  return headlines;
}

}  // namespace rollmark::report
