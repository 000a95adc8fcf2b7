#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "rollmark/tensor.h"

namespace rollmark::bench {

struct SamplingSettings {
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p = 0;
  int64_t support = 0;  ///< The most tokens that stay; 0 is off.
};

/// How far a correct sampler may stray from the float64 rules.
struct Leeway {
  double rounding;  ///< The relative error of a scaled logit, and of a probability.
  double mass;      ///< The error of the running sum that top-p is held against.

  static Leeway ours() { return {0, 1e-5}; }
  /// Other tools cut ties where they like, and may compute in the logits' own type.
  static Leeway peer(DType dtype);

  /// Logits closer than this may tie, or change places, once they are scaled and rounded.
  double error_of(double logit, double temperature) const {
    return rounding * (std::abs(logit) + temperature);
  }
};

/// What correct samplers may draw from one row, at a temperature above 0.
class AllowedDraws {
 public:
  AllowedDraws(std::span<const double> logits, const SamplingSettings& settings,
               const Leeway& leeway);

  std::span<const double> logits() const { return logits_; }
  /// Whether the filters may keep a token of this logit, and whether they must.
  bool allows(double logit) const { return logit >= lowest_possible_; }
  bool is_certain(double logit) const;
  /// Bounds on the probability of such a token, times a factor that is the same for all.
  double least_weight(double logit) const { return is_certain(logit) ? weight(logit, -1) : 0; }
  double most_weight(double logit) const { return allows(logit) ? weight(logit, 1) : 0; }

  /// The log-probability nearest to `claimed` that a token of this logit may have been drawn with.
  double nearest_logp(double logit, double claimed) const;

  /// These throw WrongAnswer. A token must be allowed, and not absurdly unlikely.
  void check_token(int64_t token) const;
  /// `ids` have no -1. They must be the likeliest that the filters keep, in order.
  void check_support(std::span<const int64_t> ids) const;
  void check_support_size(int64_t size) const;

 private:
  void apply_top_p(std::span<const double> survivors, double top_p);
  void apply_min_p(double min_p);
  void apply_support();
  double rounding_error(double logit) const { return leeway_.error_of(logit, temperature_); }
  /// With the logit moved to that side by its error.
  double weight(double logit, double side) const;

  std::span<const double> logits_;
  double temperature_;
  int64_t support_;
  Leeway leeway_;
  double max_;
  double lowest_possible_;   ///< Nothing below is ever kept.
  double lowest_certain_;    ///< Everything above is always kept.
  int64_t fewest_kept_ = 0;  ///< This and the next count before the support cuts, if there is one.
  int64_t most_kept_ = 0;
};

/// Throws WrongAnswer unless `ids` are distinct, and are the row's likeliest tokens in order.
void check_ranking(std::string_view name, std::span<const int64_t> ids,
                   std::span<const double> logits, const Leeway& leeway, double temperature);

}  // namespace rollmark::bench
