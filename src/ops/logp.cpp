#include "rollmark/logp.h"

#include "ops/backends.h"
#include "ops/linear/workspace.h"
#include "ops/scoring.h"

namespace rollmark {
namespace {

using linear::Arena;

int64_t backward_bytes(int64_t rows, int64_t width) {
  if (width == 0) return 0;
  Arena arena;
  linear::place_gradients(arena, rows, width);
  return arena.needed();
}

void forward(std::string_view op, const TensorView& logits, const TensorView& token_ids,
             const LogpOutputs& out, const LogpOptions& options, const Execution& execution) {
  const Batch batch(op, "logits", logits);
  Scoring scoring(batch, batch.width(), token_ids, options, batch.matrix("logits", logits));
  const LogpArgs args = scoring.forward(out);
  if (batch.rows() == 0) return;
  Backend& backend = backend_for(logits.device);
  scoring.run(
      backend, out, execution, [](const Places&) {},
      [&] {
        if (args.statistics.wanted()) {
          backend.statistics({args.in, args.statistics, 0, args.in.columns}, execution);
        }
        if (!options.support || out.entropy || out.summary || out.logsumexp) {
          backend.selected_logp(args, execution);
        }
      });
}

void backward(std::string_view op, const TensorView& logits, const TensorView& token_ids,
              const LogpSaved& saved, const LogpUpstream& upstream, const TensorView& grad_logits,
              std::span<std::byte> workspace, const LogpOptions& options,
              const Execution& execution) {
  const Batch batch(op, "logits", logits);
  Scoring scoring(batch, batch.width(), token_ids, options, batch.matrix("logits", logits));
  LogpBackwardArgs args = scoring.backward(saved, upstream);
  args.grad_logits = batch.matrix("grad_logits", grad_logits);
  args.padded_columns = batch.width();
  if (logits.elements() == 0) return;
  for (int dim = 0; dim < grad_logits.rank; ++dim) {
    if (grad_logits.shape[dim] > 1 && grad_logits.strides[dim] == 0) {
      batch.refuse("grad_logits", "have memory of its own for each element", "a stride of 0");
    }
  }
  Backend& backend = backend_for(logits.device);
  if (!scoring.differentiates_places()) return backend.selected_logp_backward(args, execution);

  Arena arena(batch, workspace, backward_bytes(batch.rows(), scoring.width()));
  const DifferentiatePlaces places = scoring.differentiate_places(
      backend, linear::place_gradients(arena, batch.rows(), scoring.width()), args, execution);
  backend.selected_logp_backward(args, execution);
  backend.each_row(batch.rows(), ScatterGradients{places, args}, execution);
}

}  // namespace

void score(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
           const LogpOptions& options, const Execution& execution) {
  forward("score", logits, token_ids, out, options, execution);
}

int64_t plan_score_backward(const TensorView& logits, const TensorView& token_ids,
                            const LogpOptions& options) {
  const Batch batch("score_backward", "logits", logits);
  return backward_bytes(batch.rows(), Scoring(batch, batch.width(), token_ids, options).width());
}

void score_backward(const TensorView& logits, const TensorView& token_ids, const LogpSaved& saved,
                    const LogpUpstream& upstream, const TensorView& grad_logits,
                    std::span<std::byte> workspace, const LogpOptions& options,
                    const Execution& execution) {
  backward("score_backward", logits, token_ids, saved, upstream, grad_logits, workspace, options,
           execution);
}

void selected_logp(const TensorView& logits, const TensorView& token_ids, const LogpOutputs& out,
                   const LogpOptions& options, const Execution& execution) {
  forward("selected_logp", logits, token_ids, out, options, execution);
}

void selected_logp_backward(const TensorView& logits, const TensorView& token_ids,
                            const TensorView& summary, const LogpUpstream& upstream,
                            const TensorView& grad_logits, const LogpOptions& options,
                            const Execution& execution) {
  backward("selected_logp_backward", logits, token_ids, {summary}, upstream, grad_logits, {},
           options, execution);
}

}  // namespace rollmark
