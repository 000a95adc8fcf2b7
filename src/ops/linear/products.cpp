#include "ops/linear/products.h"

namespace rollmark::linear {

HiddenMatrix::HiddenMatrix(const Sizes& of, Arena& arena, bool cleared) {
  if (cleared || of.packs_hidden) copy_ = arena.matrix(of.operand_type, of.tokens, of.hidden);
}

Matrix HiddenMatrix::prepare(const Job& job, const Execution& execution,
                             const LogpBackwardArgs& rows) const {
  if (!copy_) return job.hidden_in_place();
  job.kernels.convert({.from = job.hidden, .to = *copy_, .only_rows_of = rows}, execution);
  return *copy_;
}

FusedScratch fused_scratch(const Sizes& of, Arena& arena, int64_t rows, bool multiplies_by_weight) {
  FusedScratch scratch{arena.take(fused::row_scratch_bytes(rows)).data};
  if (of.has_bias) scratch.bias = arena.array<float>(round_up(of.vocab, fused::kTile));
  if (multiplies_by_weight)
    scratch.parts = static_cast<float*>(arena.take(fused::kPartsBytes).data);
  return scratch;
}

Products::Products(const Sizes& of, Arena& arena, int64_t width)
    : scratch_(arena.take(of.library.scratch_bytes)),
      stage_(arena.matrix(of.operand_type, of.stages_weight ? width : 0, of.hidden)) {}

Matrix Products::readable(const Job& job, const Matrix& weight, const Execution& execution) const {
  if (!job.sizes.stages_weight) return weight;
  const Matrix copy = rows_of(stage_, 0, weight.rows);
  job.kernels.convert({operand_of(weight), copy}, execution);
  return copy;
}

void Products::logits(const Job& job, const Head& head, const Matrix& out,
                      const Execution& execution) const {
  if (out.columns == 0) return;
  const bool biased = head.bias.data != nullptr;
  // The bias has a row stride of 0, so every token starts from it.
  if (biased) job.kernels.convert({operand_of(head.bias), out}, execution);
  multiply(job, {{head.hidden}, {head.weight, true}, out, biased}, execution);
}

void Products::multiply(const Job& job, const Product& product, const Execution& execution) const {
  job.kernels.multiply(product, scratch_, execution);
}

LogpInputs chunk_of(const LogpInputs& in, const Matrix& logits, int64_t first) {
  LogpInputs chunk = in;
  chunk.logits = operand_of(logits);
  chunk.columns = logits.columns;
  chunk.vocab_start += first;
  return chunk;
}

}  // namespace rollmark::linear
