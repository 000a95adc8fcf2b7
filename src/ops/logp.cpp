#include "rollmark/logp.h"

#include "ops/backends.h"
#include "ops/batch.h"

namespace rollmark {
namespace {

constexpr int64_t kSummaryFloats = sizeof(RowSummary) / sizeof(float);

LogpInputs checked_inputs(const Batch& batch, const TensorView& logits, const TensorView& token_ids,
                          const LogpOptions& options) {
  return {
      .logits = batch.matrix("logits", logits),
      .rows = batch.rows(),
      .columns = batch.columns(batch.width(), options.vocab_size, options.vocab_start),
      .token_ids = batch.integers("token_ids", token_ids),
      .mask = options.mask ? batch.flags("mask", *options.mask) : RowOperand{},
      .temperature = batch.setting("temperature", options.temperature, usable_temperature,
                                   "finite and above 0"),
      .ignore_index = options.ignore_index,
      .vocab_start = options.vocab_start.value_or(0),
      .softcap = batch.softcap(options.softcap),
  };
}

RowSummary* checked_summary(const Batch& batch, const TensorView& summary) {
  return static_cast<RowSummary*>(
      batch.buffer("summary", summary, DType::kFloat32, kSummaryFloats));
}

}  // namespace

void selected_logp(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
                   const LogpOptions& options, const Execution& execution) {
  const Batch batch("selected_logp", "logits", logits);
  LogpArgs args{checked_inputs(batch, logits, token_ids, options)};
  args.logp = static_cast<float*>(batch.buffer("logp", out.logp, DType::kFloat32));
  if (out.entropy) {
    args.entropy = static_cast<float*>(batch.buffer("entropy", *out.entropy, DType::kFloat32));
  }
  if (out.summary) args.summary = checked_summary(batch, *out.summary);
  if (batch.rows() > 0) backend_for(logits.device).selected_logp(args, execution);
}

void selected_logp_backward(const TensorView& logits, const TensorView& token_ids,
                            const TensorView& summary, const LogpUpstream& upstream,
                            const TensorView& grad_logits, const LogpOptions& options,
                            const Execution& execution) {
  const Batch batch("selected_logp_backward", "logits", logits);
  const LogpBackwardArgs args{
      .in = checked_inputs(batch, logits, token_ids, options),
      .summary = checked_summary(batch, summary),
      .grad_logp = upstream.logp ? batch.reals("grad_logp", *upstream.logp) : RowOperand{},
      .grad_entropy =
          upstream.entropy ? batch.reals("grad_entropy", *upstream.entropy) : RowOperand{},
      .grad_logits = batch.matrix("grad_logits", grad_logits),
      .padded_columns = batch.width(),
  };
  if (logits.elements() == 0) return;
  for (int dim = 0; dim < grad_logits.rank; ++dim) {
    if (grad_logits.shape[dim] > 1 && grad_logits.strides[dim] == 0) {
      batch.refuse("grad_logits", "have memory of its own for each element", "a stride of 0");
    }
  }
  backend_for(logits.device).selected_logp_backward(args, execution);
}

}  // namespace rollmark
