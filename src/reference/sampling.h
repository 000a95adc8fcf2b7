#pragma once

#include "reference/logp.h"

namespace rollmark::reference {

/// See SampleOptions. The defaults keep everything.
struct Filters {
  int64_t top_k = 0;
  double top_p = 1;
  double min_p = 0;
};

/// A row's finite logits, largest first. Empty if the row cannot be sampled: it holds a NaN or
/// +inf, or no finite logit.
std::vector<double> ranked(std::span<const double> logits);

/// The smallest logit that the filters keep; they keep all that are at least as large.
/// `ranking` comes from `ranked` and is not empty, and the temperature is above 0.
double lowest_kept(std::span<const double> ranking, const Scaling& scaling, const Filters& filters);

/// Each column's log-probability under the distribution that the sampler draws from: -inf for a
/// column that is dropped, and all NaN if the row cannot be sampled. Temperature 0 keeps the first
/// of the largest logits alone.
std::vector<double> kept_logp(std::span<const double> logits, const Scaling& scaling,
                              const Filters& filters);

}  // namespace rollmark::reference
