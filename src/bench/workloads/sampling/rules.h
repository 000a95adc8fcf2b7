#pragma once

#include <span>
#include <vector>

#include "rollmark/tensor.h"

namespace rollmark::bench {

struct SamplingSettings {
  double temperature;
  int64_t top_k;
  double top_p;
  double min_p = 0;
};

/// How far a correct sampler may stray from the float64 rules.
struct Leeway {
  double rounding;  ///< The relative error of a scaled logit, and of a probability.
  double mass;      ///< The error of the running sum that top-p is held against.

  static Leeway ours() { return {0, 1e-5}; }
  /// Other tools cut ties where they like, and may compute in the logits' own type.
  static Leeway peer(DType dtype);
};

/// What correct samplers may draw from one row, at a temperature above 0.
class AllowedDraws {
 public:
  AllowedDraws(std::span<const double> logits, const SamplingSettings& settings,
               const Leeway& leeway);

  bool allows(double logit) const { return logit >= lowest_possible_; }

  /// The log-probability nearest to `claimed` that a token of this logit may have been drawn with.
  double nearest_logp(double logit, double claimed) const;

  /// Throws WrongAnswer if a correct sampler would give such counts of each token less than once
  /// in a thousand million tries.
  void check_frequencies(std::span<const int64_t> counts) const;

 private:
  void apply_top_p(std::span<const double> survivors, double top_p, double mass_error);
  void apply_min_p(double min_p, double mass_error);
  bool is_certain(double logit) const;
  double rounding_error(double logit) const;
  double logp_above(double cut, double logit) const;

  std::span<const double> logits_;
  double temperature_;
  double rounding_;
  double max_;
  double lowest_possible_;  ///< Nothing below is ever kept.
  double lowest_certain_;   ///< Everything above is always kept.
};

}  // namespace rollmark::bench
