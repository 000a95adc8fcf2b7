#include "report/dashboard/headline.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <tuple>

#include "report/format.h"
#include "report/ratios.h"

namespace rollmark::report {
namespace {

constexpr double kTypicalTokens = 4096;
constexpr double kTypicalDecodeBatch = 128;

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
auto headline_rank(ResultSpan problem) {
  const Result* subject = subject_of(problem);
  const Result& first = problem.front();
  const double typical = first.size("seq_len") > 1 ? kTypicalTokens : kTypicalDecodeBatch;
  const auto tokens = static_cast<double>(std::max<int64_t>(first.what().tokens(), 1));
  return std::tuple(
      !is_ours(subject), subject == nullptr || !subject->speedup(), subject == nullptr,
      std::ranges::none_of(problem, [](const Result& result) { return is_timed(*result.record); }),
      first.distance_from_default(), -first.size("vocab"), std::abs(std::log2(tokens / typical)));
}

Highlight highlight_of(ResultSpan results) {
  const ResultSpan problem = std::ranges::min(split(results, Same::kProblem), {}, headline_rank);
  return {results, problem, subject_of(problem)};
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
  for (const ResultSpan workload : split(results, Same::kWorkload)) {
    headline.highlights.push_back(highlight_of(workload));
  }
  const bool has_ours = std::ranges::any_of(headline.highlights, is_ours, &Highlight::subject);
  for (const Highlight& highlight : headline.highlights) {
    if (has_ours ? is_ours(highlight.subject) : highlight.subject != nullptr) {
      headline.featured.push_back(highlight);
    }
  }
  headline.caveat = caveat_of(results, !headline.featured.empty());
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
