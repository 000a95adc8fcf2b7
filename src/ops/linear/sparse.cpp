#include "ops/linear/sparse.h"

namespace rollmark::linear {

SparsePass::SparsePass(const Sizes& of, Arena& arena, bool sorts)
    : scratch_(arena.take(sorts ? sparse_scratch_bytes(of.tokens * of.places, of.vocab) : 0)) {
  if (of.sparse_copy) copy_ = arena.matrix(*of.sparse_copy, of.tokens, of.hidden);
}

int64_t SparsePass::bytes(const Sizes& of, bool sorts) {
  Arena arena;
  SparsePass(of, arena, sorts);
  return arena.needed();
}

void SparsePass::gather(const Job& job, const Places& places, const Execution& execution) const {
  if (places.in.columns == 0) return;
  job.kernels.sparse_logits(head(job, places, places.columns, execution), places.logits, execution);
}

void SparsePass::backward(const Job& job, const DifferentiatePlaces& places, const Gradients& out,
                          bool accumulates, const Execution& execution) const {
  const int64_t columns = places.of.in.columns;
  job.kernels.sparse_backward({.of = head(job, places.of, places.columns, execution),
                               .grad_logits = places.gradients,
                               .hidden = out.hidden.value_or(Matrix{}),
                               .weight = out.weight ? rows_of(*out.weight, 0, columns) : Matrix{},
                               .bias = out.bias ? columns_of(*out.bias, 0, columns) : Matrix{},
                               .accumulates = accumulates,
                               .scratch = scratch_},
                              execution);
}

SparseHead SparsePass::head(const Job& job, const Places& places, const int32_t* columns,
                            const Execution& execution) const {
  if (copy_) job.kernels.convert({.from = job.hidden, .to = *copy_}, execution);
  return {job.head(copy_.value_or(job.hidden_in_place()), 0, places.in.columns), columns,
          places.width};
}

int64_t place_gradients_bytes(const Sizes& of) {
  Arena arena;
  place_gradients(arena, of.tokens, of.places);
  return arena.needed();
}

int64_t sparse_peak_bytes(const Sizes& of, const std::optional<LinearTraining>& training) {
  const int64_t gathered = of.tokens * (3 * of.places + 2) * int64_t{sizeof(float)};
  if (!training) return gathered + SparsePass::bytes(of, false);
  const int64_t gradients = (training->weight ? of.vocab * of.hidden * size_of(of.dtype) : 0) +
                            (training->hidden ? of.hidden_bytes(of.dtype) : 0);
  return gathered + gradients + place_gradients_bytes(of) +
         SparsePass::bytes(of, training->weight || training->bias);
}

}  // namespace rollmark::linear
