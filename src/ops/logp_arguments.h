// The checks that selected_logp and linear_logp share.
#pragma once

#include "backends/common/logp_args.h"
#include "ops/batch.h"

namespace rollmark {

/// All but the logits, which have `width` columns.
LogpInputs checked_inputs(const Batch& batch, int64_t width, const TensorView& token_ids,
                          const LogpOptions& options);

LogpArgs checked_forward(const Batch& batch, const LogpInputs& in, const LogpOutputs& out);

/// All but the logits' gradient.
LogpBackwardArgs checked_backward(const Batch& batch, const LogpInputs& in,
                                  const TensorView& summary, const LogpUpstream& upstream);

}  // namespace rollmark
