// What score and linear_score share: the checks, and the order of the steps.
#pragma once

#include "backends/common/backend.h"
#include "ops/batch.h"

namespace rollmark {

/// Whether a call needs a pass over the whole vocabulary.
bool is_dense(bool has_support, const LogpOutputs& out);
bool is_dense(bool has_support, const LogpUpstream& upstream);

/// The checked ids and options of one call.
class Scoring {
 public:
  /// The logits have `width` columns. A head has none that are stored.
  Scoring(const Batch& batch, int64_t width, const TensorView& token_ids,
          const LogpOptions& options, const MatrixOperand& logits = {});

  /// The places that are gathered in each row: none for one id and no support.
  int64_t width() const { return places_ ? places_->width : 0; }
  int64_t columns() const { return in_.columns; }

  /// These check the rest of a call, and give the arguments of that pass.
  LogpArgs forward(const LogpOutputs& out);
  LogpBackwardArgs backward(const LogpSaved& saved, const LogpUpstream& upstream);

  /// After `forward`. `gather` takes the Places, and fills in their logits if none are stored.
  template <class Gather, class DensePass>
  void run(Backend& backend, const LogpOutputs& out, const Execution& execution,
           const Gather& gather, const DensePass& dense_pass) const {
    if (places_) {
      backend.each_row(in_.rows, FindPlaces{*places_}, execution);
      gather(*places_);
      if (shards_ != nullptr) shards_->sum_gathered();
      if (!supported_) backend.each_row(in_.rows, ChooseAnchor{*places_}, execution);
    }
    if (is_dense(supported_, out)) {
      dense_pass();
      if (shards_ != nullptr) shards_->merge_summary();
    }
    if (!places_) return;
    const auto* summary = out.summary ? static_cast<RowSummary*>(out.summary->data) : nullptr;
    backend.each_row(in_.rows, Normalise{*places_, summary, static_cast<float*>(out.logp.data)},
                     execution);
  }

  /// After `backward`: whether the gathered logits have a gradient of their own.
  bool differentiates_places() const { return places_ && grad_logp_.rows; }
  /// Runs that step into `buffers`, and gives `dense` its part.
  DifferentiatePlaces differentiate_places(Backend& backend, DifferentiatePlaces buffers,
                                           LogpBackwardArgs& dense,
                                           const Execution& execution) const;

 private:
  /// Lays the places out in the caller's buffers.
  LogpInputs dense_inputs(const std::optional<Gathered>& gathered);
  RowSummary* checked_summary(const std::optional<TensorView>& summary, bool needed) const;

  const Batch& batch_;
  LogpInputs in_;
  std::optional<Places> places_;
  bool several_;
  bool supported_;
  bool sharded_;
  Shards* shards_;
  MatrixOperand grad_logp_;
};

}  // namespace rollmark
