#include "reference/score.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

namespace rollmark::reference {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();
constexpr double kInfinite = std::numeric_limits<double>::infinity();

bool holds(std::span<const double> logits, int64_t id) {
  return id >= 0 && id < std::ssize(logits);
}

bool is_unsupported(const Query& query, int64_t id) {
  return query.support && (id == -1 || std::ranges::count(*query.support, id) == 0);
}

}  // namespace

std::vector<double> log_softmax_over(std::span<const double> logits, const Query& query,
                                     const Scaling& scaling) {
  if (!query.support) return log_softmax(logits, scaling);
  std::set<int64_t> ids(query.support->begin(), query.support->end());
  ids.erase(-1);
  std::vector<double> kept;
  kept.reserve(ids.size());
  for (const int64_t id : ids) kept.push_back(holds(logits, id) ? logits[id] : kNotANumber);
  kept = log_softmax(kept, scaling);

  std::vector<double> logp(logits.size(), -kInfinite);
  for (size_t i = 0; const int64_t id : ids) {
    if (holds(logits, id)) logp[id] = kept[i];
    ++i;
  }
  return logp;
}

Scores score(std::span<const double> logits, const Query& query, const Scaling& scaling) {
  Scores out;
  const std::vector<double> over = log_softmax_over(logits, query, scaling);
  const auto spoils = [&](int64_t id) {
    return id != -1 && (!holds(logits, id) || std::isnan(over[id]));
  };
  const bool spoilt = query.support && std::ranges::any_of(*query.support, spoils);
  const double outside = query.support ? -kInfinite : kNotANumber;
  for (const int64_t id : query.ids) {
    out.logp.push_back(spoilt ? kNotANumber : holds(logits, id) ? over[id] : outside);
  }

  const std::vector<double> logp = log_softmax(logits, scaling);
  const int64_t top = std::ranges::max_element(logits) - logits.begin();
  double squares = 0;
  for (int64_t i = 0; i < std::ssize(logits); ++i) {
    squares += std::exp(2 * logp[i]);
    out.mean_logit += scaling.capped(logits[i]) / scaling.temperature;
  }
  out.entropy = selected_logp(logits, top, scaling).entropy;
  const double largest = scaling.capped(logits[top]) / scaling.temperature;
  out.logsumexp = largest == -kInfinite ? largest : largest - logp[top];
  out.log_sum_sq_probs = std::log(squares);
  out.mean_logit /= static_cast<double>(logits.size());
  out.top_token = std::isnan(squares) ? -1 : top;
  return out;
}

std::vector<double> score_gradient(std::span<const double> logits, const Query& query,
                                   const ScoresUpstream& upstream, const Scaling& scaling) {
  std::vector<double> by_scaled(logits.size());
  const auto add_probabilities = [&](const std::vector<double>& logp, double factor) {
    for (size_t i = 0; factor != 0 && i < logp.size(); ++i) {
      by_scaled[i] += factor * std::exp(logp[i]);
    }
  };
  double total = 0;
  for (size_t k = 0; k < query.ids.size(); ++k) {
    const int64_t id = query.ids[k];
    if (upstream.logp[k] == 0 || is_unsupported(query, id)) continue;
    total += holds(logits, id) ? upstream.logp[k] : kNotANumber;
    if (holds(logits, id)) by_scaled[id] += upstream.logp[k];
  }
  add_probabilities(log_softmax_over(logits, query, scaling), -total);
  add_probabilities(log_softmax(logits, scaling), upstream.logsumexp);

  std::vector<double> gradient = logit_gradient(logits, 0, {0, upstream.entropy}, scaling);
  for (size_t i = 0; i < logits.size(); ++i) {
    if (by_scaled[i] == 0) continue;
    const double cosh =
        scaling.softcap ? std::cosh(scaling.scale * logits[i] / *scaling.softcap) : 1;
    gradient[i] += by_scaled[i] * scaling.scale / (scaling.temperature * cosh * cosh);
  }
  return gradient;
}

}  // namespace rollmark::reference
