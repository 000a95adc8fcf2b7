#include "reference/sampling.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace rollmark::reference {
namespace {

constexpr double kMinusInfinity = -std::numeric_limits<double>::infinity();

// The logits from the largest down to the one at `last`, and those that tie with it.
std::span<const double> through(std::span<const double> ranking, size_t last) {
  return {ranking.begin(), std::ranges::upper_bound(ranking, ranking[last], std::greater{})};
}

std::span<const double> top_k(std::span<const double> ranking, int64_t k) {
  return k > 0 && k < std::ssize(ranking) ? through(ranking, k - 1) : ranking;
}

std::span<const double> top_p(std::span<const double> ranking, const Scaling& scaling, double p) {
  if (p >= 1) return ranking;
  const std::vector<double> logp = log_softmax(ranking, scaling);
  size_t last = 0;
  double mass = std::exp(logp[0]);
  while (mass < p && last + 1 < logp.size()) mass += std::exp(logp[++last]);
  return through(ranking, last);
}

std::span<const double> min_p(std::span<const double> ranking, const Scaling& scaling, double p) {
  // Only the largest logit is as likely as itself, even where the cap has rounded others up to it.
  if (p >= 1) return through(ranking, 0);
  const double max = scaling.capped(ranking[0]);
  const auto likely = [&](double logit) {
    return (scaling.capped(logit) - max) / scaling.temperature >= std::log(p);
  };
  return {ranking.begin(), std::ranges::partition_point(ranking, likely)};
}

}  // namespace

std::vector<double> ranked(std::span<const double> logits) {
  std::vector<double> ranking;
  ranking.reserve(logits.size());
  for (const double logit : logits) {
    if (logit == kMinusInfinity) continue;
    if (!std::isfinite(logit)) return {};
    ranking.push_back(logit);
  }
  std::ranges::sort(ranking, std::greater{});
  return ranking;
}

// The cap and the temperature keep the order, so the raw logits decide what is larger or tied.
double lowest_kept(std::span<const double> ranking, const Scaling& scaling,
                   const Filters& filters) {
  ranking = top_k(ranking, filters.top_k);
  ranking = top_p(ranking, scaling, filters.top_p);
  return min_p(ranking, scaling, filters.min_p).back();
}

std::vector<double> kept_logp(std::span<const double> logits, const Scaling& scaling,
                              const Filters& filters) {
  const std::vector<double> ranking = ranked(logits);
  std::vector<double> result(
      logits.size(), ranking.empty() ? std::numeric_limits<double>::quiet_NaN() : kMinusInfinity);
  if (ranking.empty()) return result;
  if (scaling.temperature == 0) {
    result[std::ranges::find(logits, ranking[0]) - logits.begin()] = 0;
    return result;
  }
  const double lowest = lowest_kept(ranking, scaling, filters);
  for (size_t i = 0; i < logits.size(); ++i) {
    if (logits[i] >= lowest) result[i] = scaling.capped(logits[i]);
  }
  return log_softmax(result, {.temperature = scaling.temperature});
}

}  // namespace rollmark::reference
