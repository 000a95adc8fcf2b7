#pragma once

#include "kernels/sample_call.h"

namespace rollmark::test {

/// Judges each draw exactly. The token must be the kept column whose interval of the float64
/// cumulative distribution holds the row's uniform number. Its logp must be the kept
/// distribution's, which pins the kept set, and its unfiltered_logp the bits of selected_logp.
Fault check(const SampleCall& call, const SampleResult& result);
inline Fault check(const SampleCall& call) { return check(call, run(call)); }

/// Runs a call with max_support or top_n, and judges its lists by a stable sort. A row whose
/// support fits must have the bits of the plain call, and any other is judged as a draw from it.
Fault check_ranked(const SampleCall& call);

/// Judges the draws and the lists of any sampler as those two do, but by float64 alone: no bits.
Fault check_values(const SampleCall& call, const SampleResult& result);

}  // namespace rollmark::test
