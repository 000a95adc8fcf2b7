#include "ops/logp_arguments.h"

namespace rollmark {
namespace {

RowSummary* checked_summary(const Batch& batch, const TensorView& summary) {
  return static_cast<RowSummary*>(
      batch.buffer("summary", summary, DType::kFloat32, kSummaryFloats));
}

Temperature checked_temperature(const Batch& batch, const LogpOptions& options) {
  const Temperature temperature = batch.temperature(options.temperature, options.scale);
  // Rounded to 0, a tiny temperature would score as 1.
  const auto* given = std::get_if<double>(&options.temperature);
  if (given != nullptr && *given != 0 && temperature.value.scalar == 0) {
    batch.refuse("temperature", "be 0 or fit in float32", "a number too close to 0");
  }
  return temperature;
}

}  // namespace

LogpInputs checked_inputs(const Batch& batch, int64_t width, const TensorView& token_ids,
                          const LogpOptions& options) {
  return {
      .rows = batch.rows(),
      .columns = batch.columns(width, options.vocab_size, options.vocab_start),
      .token_ids = batch.integers("token_ids", token_ids),
      .mask = options.mask ? batch.flags("mask", *options.mask) : RowOperand{},
      .temperature = checked_temperature(batch, options),
      .ignore_index = options.ignore_index,
      .vocab_start = options.vocab_start.value_or(0),
      .softcap = batch.softcap(options.softcap, options.scale),
  };
}

LogpArgs checked_forward(const Batch& batch, const LogpInputs& in, const LogpOutputs& out) {
  LogpArgs args{in};
  args.logp = static_cast<float*>(batch.buffer("logp", out.logp, DType::kFloat32));
  if (out.entropy) {
    args.entropy = static_cast<float*>(batch.buffer("entropy", *out.entropy, DType::kFloat32));
  }
  if (out.summary) args.summary = checked_summary(batch, *out.summary);
  return args;
}

LogpBackwardArgs checked_backward(const Batch& batch, const LogpInputs& in,
                                  const TensorView& summary, const LogpUpstream& upstream) {
  return {
      .in = in,
      .summary = checked_summary(batch, summary),
      .grad_logp = upstream.logp ? batch.reals("grad_logp", *upstream.logp) : RowOperand{},
      .grad_entropy =
          upstream.entropy ? batch.reals("grad_entropy", *upstream.entropy) : RowOperand{},
  };
}

}  // namespace rollmark
