#pragma once

#include "rollmark/linear.h"
#include "rollmark/sample.h"

namespace rollmark {

/// Throws Unavailable if the path needs a library that is missing.
LinearPlan plan_linear_sample(const LinearInputs& inputs);

/// `sample` of the head's logits, which are never rounded below float32. The workspace holds them
/// for as many rows at a time as it has room for, and the weight is read once for each such turn.
///
/// On the path "cuda-wgmma" a row's outputs do not depend on the batch, and `unfiltered_logp` and
/// `top_logp` have the very bits that linear_logp gives for those ids. A missing `offset` is made
/// from the row's hidden state, and not from its logits.
void linear_sample(const LinearInputs& inputs, const SampleOutputs& out,
                   std::span<std::byte> workspace, const SampleOptions& options = {},
                   const Execution& execution = {});

}  // namespace rollmark
