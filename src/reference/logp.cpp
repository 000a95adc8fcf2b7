#include "reference/logp.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace rollmark::reference {
namespace {

constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

// p * log(p), whose limit at p = 0 is 0.
double p_log_p(double p, double logp) { return p == 0 ? 0 : p * logp; }

double entropy_of(std::span<const double> logp) {
  double entropy = 0;
  for (const double value : logp) entropy -= p_log_p(std::exp(value), value);
  return entropy;
}

bool holds(std::span<const double> logits, int64_t id) {
  return id >= 0 && id < std::ssize(logits);
}

}  // namespace

double Scaling::capped(double logit) const {
  return softcap ? *softcap * std::tanh(scale * logit / *softcap) : scale * logit;
}

std::vector<double> log_softmax(std::span<const double> logits, const Scaling& scaling) {
  std::vector<double> result(logits.begin(), logits.end());
  double max = -std::numeric_limits<double>::infinity();
  for (double& value : result) {
    value = scaling.capped(value);
    max = std::max(max, value);
  }
  double sum = 0;
  for (double& value : result) {
    value = (value - max) / scaling.temperature;
    sum += std::exp(value);
  }
  const double log_sum = std::log(sum);
  for (double& value : result) value -= log_sum;
  return result;
}

RowLogp selected_logp(std::span<const double> logits, int64_t id, const Scaling& scaling) {
  if (!holds(logits, id)) return {kNotANumber, kNotANumber};
  const std::vector<double> logp = log_softmax(logits, scaling);
  return {logp[id], entropy_of(logp)};
}

std::vector<double> logit_gradient(std::span<const double> logits, int64_t id,
                                   const Upstream& upstream, const Scaling& scaling) {
  const bool unused = upstream.logp == 0 && upstream.entropy == 0;
  std::vector<double> gradient(logits.size(), unused ? 0 : kNotANumber);
  if (unused || !holds(logits, id)) return gradient;
  const std::vector<double> logp = log_softmax(logits, scaling);
  const double entropy = upstream.entropy == 0 ? 0 : entropy_of(logp);
  for (int64_t i = 0; i < std::ssize(logits); ++i) {
    const double p = std::exp(logp[i]);
    const double by_scaled = upstream.logp * ((i == id ? 1 : 0) - p) -
                             upstream.entropy * (p_log_p(p, logp[i]) + p * entropy);
    const double cosh =
        scaling.softcap ? std::cosh(scaling.scale * logits[i] / *scaling.softcap) : 1;
    gradient[i] = by_scaled * scaling.scale / (scaling.temperature * cosh * cosh);
  }
  return gradient;
}

}  // namespace rollmark::reference
