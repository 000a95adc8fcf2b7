#include "rollmark/logp.h"

#include "ops/backends.h"
#include "ops/logp_arguments.h"

namespace rollmark {
namespace {

LogpInputs checked_logits(const Batch& batch, const TensorView& logits, const TensorView& token_ids,
                          const LogpOptions& options) {
  const MatrixOperand matrix = batch.matrix("logits", logits);
  LogpInputs in = checked_inputs(batch, batch.width(), token_ids, options);
  in.logits = matrix;
  return in;
}

}  // namespace

void selected_logp(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
                   const LogpOptions& options, const Execution& execution) {
  const Batch batch("selected_logp", "logits", logits);
  const LogpArgs args =
      checked_forward(batch, checked_logits(batch, logits, token_ids, options), out);
  if (batch.rows() > 0) backend_for(logits.device).selected_logp(args, execution);
}

void selected_logp_backward(const TensorView& logits, const TensorView& token_ids,
                            const TensorView& summary, const LogpUpstream& upstream,
                            const TensorView& grad_logits, const LogpOptions& options,
                            const Execution& execution) {
  const Batch batch("selected_logp_backward", "logits", logits);
  LogpBackwardArgs args =
      checked_backward(batch, checked_logits(batch, logits, token_ids, options), summary, upstream);
  args.grad_logits = batch.matrix("grad_logits", grad_logits);
  args.padded_columns = batch.width();
  if (logits.elements() == 0) return;
  for (int dim = 0; dim < grad_logits.rank; ++dim) {
    if (grad_logits.shape[dim] > 1 && grad_logits.strides[dim] == 0) {
      batch.refuse("grad_logits", "have memory of its own for each element", "a stride of 0");
    }
  }
  backend_for(logits.device).selected_logp_backward(args, execution);
}

}  // namespace rollmark
