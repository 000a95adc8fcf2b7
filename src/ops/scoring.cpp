#include "ops/scoring.h"

namespace rollmark {
namespace {

Temperature checked_temperature(const Batch& batch, const LogpOptions& options) {
  const Temperature temperature = batch.temperature(options.temperature, options.scale);
  // Rounded to 0, a tiny temperature would score as 1.
  const auto* given = std::get_if<double>(&options.temperature);
  if (given != nullptr && *given != 0 && temperature.value.scalar == 0) {
    batch.refuse("temperature", "be 0 or fit in float32", "a number too close to 0");
  }
  return temperature;
}

int last_size(const TensorView& tensor) { return static_cast<int>(tensor.shape[tensor.rank - 1]); }

}  // namespace

bool is_dense(bool has_support, const LogpOutputs& out) {
  return !has_support || out.entropy || out.summary || out.logsumexp || out.log_sum_sq_probs ||
         out.mean_logit || out.top_token;
}

bool is_dense(bool has_support, const LogpUpstream& upstream) {
  return !has_support || upstream.entropy || upstream.logsumexp;
}

Scoring::Scoring(const Batch& batch, int64_t width, const TensorView& token_ids,
                 const LogpOptions& options, const MatrixOperand& logits)
    : batch_(batch),
      in_{.logits = logits,
          .rows = batch.rows(),
          .columns = batch.columns(width, options.vocab_size, options.vocab_start),
          .token_ids =
              batch.has_lists(token_ids) ? RowOperand{} : batch.integers("token_ids", token_ids),
          .mask = options.mask ? batch.flags("mask", *options.mask) : RowOperand{},
          .temperature = checked_temperature(batch, options),
          .ignore_index = options.ignore_index,
          .vocab_start = options.vocab_start.value_or(0),
          .softcap = batch.softcap(options.softcap, options.scale)},
      several_(batch.has_lists(token_ids)),
      supported_(options.support.has_value()),
      sharded_(options.vocab_start.has_value()),
      shards_(options.shards) {
  if (!several_ && !supported_) return;
  Places places{.in = in_, .ids = {in_.token_ids}, .ids_per_row = 1};
  if (several_) {
    places.ids = batch.integer_lists("token_ids", token_ids, kMaxIds);
    places.width = places.ids_per_row = last_size(token_ids);
  }
  if (options.support) {
    places.support = batch.integer_lists("support", *options.support, kMaxIds);
    places.width = last_size(*options.support);
  }
  places_ = places;
}

LogpArgs Scoring::forward(const LogpOutputs& out) {
  const auto floats = [&](std::string_view name, const std::optional<TensorView>& tensor) {
    return tensor ? static_cast<float*>(batch_.buffer(name, *tensor, DType::kFloat32)) : nullptr;
  };
  if (places_ && sharded_ && shards_ == nullptr) {
    batch_.refuse("shards", "be given with vocab_start, for several ids a row or a support",
                  "none");
  }
  const int64_t ids = places_ ? places_->ids_per_row : 1;
  // The anchors' log-probabilities land at the start of `logp`, and are overwritten in the end.
  return {
      .in = dense_inputs(out.gathered),
      .logp = static_cast<float*>(batch_.buffer("logp", out.logp, DType::kFloat32, ids)),
      .entropy = floats("entropy", out.entropy),
      .summary = checked_summary(out.summary, several_ && !supported_),
      .logsumexp = floats("logsumexp", out.logsumexp),
      .statistics = {floats("log_sum_sq_probs", out.log_sum_sq_probs),
                     floats("mean_logit", out.mean_logit),
                     static_cast<int64_t*>(
                         out.top_token ? batch_.buffer("top_token", *out.top_token, DType::kInt64)
                                       : nullptr),
                     in_.vocab_start},
  };
}

LogpBackwardArgs Scoring::backward(const LogpSaved& saved, const LogpUpstream& upstream) {
  const auto reals = [&](std::string_view name, const std::optional<TensorView>& tensor) {
    return tensor ? batch_.reals(name, *tensor) : RowOperand{};
  };
  grad_logp_ = places_ && several_ && upstream.logp
                   ? batch_.real_lists("grad_logp", *upstream.logp, places_->ids_per_row)
                   : MatrixOperand{reals("grad_logp", upstream.logp)};
  return {
      .in = dense_inputs(saved.gathered),
      .summary = checked_summary(saved.summary, is_dense(supported_, upstream)),
      .grad_logp = places_ ? RowOperand{} : grad_logp_.rows,
      .grad_entropy = reals("grad_entropy", upstream.entropy),
      .grad_logsumexp = reals("grad_logsumexp", upstream.logsumexp),
  };
}

DifferentiatePlaces Scoring::differentiate_places(Backend& backend, DifferentiatePlaces buffers,
                                                  LogpBackwardArgs& dense,
                                                  const Execution& execution) const {
  buffers.of = places_.value_or(Places{});
  buffers.grad_logp = grad_logp_;
  buffers.grad_logsumexp = dense.grad_logsumexp;
  backend.each_row(in_.rows, buffers, execution);
  if (supported_) return buffers;
  dense.grad_logp = {buffers.dense_upstream, DType::kFloat32, 1, {in_.rows}, {2}};
  dense.grad_logsumexp = {buffers.dense_upstream + 1, DType::kFloat32, 1, {in_.rows}, {2}};
  return buffers;
}

LogpInputs Scoring::dense_inputs(const std::optional<Gathered>& gathered) {
  if (!places_) return in_;
  if (!gathered) {
    batch_.refuse("gathered", "be given for several token_ids a row, or a support", "none");
  }
  Places& places = *places_;
  const int64_t width = places.width;
  places.logits = static_cast<float*>(
      batch_.buffer("gathered.logits", gathered->logits, DType::kFloat32, 2 * width));
  places.holders = places.logits + in_.rows * width;
  places.columns = static_cast<int32_t*>(batch_.buffer(
      "gathered.places", gathered->places, DType::kInt32, width + places.ids_per_row + 1));
  places.matches = places.columns + in_.rows * width;
  places.anchors = places.matches + in_.rows * places.ids_per_row;
  return places.anchored();
}

RowSummary* Scoring::checked_summary(const std::optional<TensorView>& summary, bool needed) const {
  if (!summary && needed) {
    batch_.refuse("summary", "be given, since this call normalises over the vocabulary", "none");
  }
  if (!summary) return nullptr;
  return static_cast<RowSummary*>(
      batch_.buffer("summary", *summary, DType::kFloat32, kSummaryFloats));
}

}  // namespace rollmark
