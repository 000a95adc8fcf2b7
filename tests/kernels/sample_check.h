#pragma once

#include "kernels/sample_call.h"

namespace rollmark::test {

/// Judges each draw exactly. The token must be the kept column whose interval of the float64
/// cumulative distribution holds the row's uniform number. Its logp must be the kept
/// distribution's, which pins the kept set, and its unfiltered_logp the bits of selected_logp.
Fault check(const SampleCall& call, const SampleResult& result);
inline Fault check(const SampleCall& call) { return check(call, run(call)); }

}  // namespace rollmark::test
