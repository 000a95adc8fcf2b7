#include "ops/linear/products.h"

namespace rollmark::linear {

HiddenMatrix::HiddenMatrix(const Job& job, Arena& arena, bool cleared)
    : job_(job),
      in_place_(cleared ? std::nullopt : job.hidden_in_place()),
      matrix_(in_place_ ? *in_place_
                        : arena.matrix(job.operand_type, job.tokens.rows(), job.tokens.width())) {}

const Matrix& HiddenMatrix::prepare(const LogpInputs& in, const Execution& execution) const {
  if (!in_place_) {
    job_.kernels.convert({.from = job_.hidden, .to = matrix_, .only_rows_of = in}, execution);
  }
  return matrix_;
}

Products::Products(const Job& job, Arena& arena, int64_t width)
    : job_(job),
      scratch_(arena.take(job.kernels.library().scratch_bytes)),
      stage_(arena.matrix(job.operand_type, job.can_multiply(job.weight) ? 0 : width,
                          job.weight.columns)) {}

Matrix Products::readable(const Matrix& weight, const Execution& execution) const {
  if (job_.can_multiply(weight)) return weight;
  const Matrix copy = rows_of(stage_, 0, weight.rows);
  job_.kernels.convert({operand_of(weight), copy}, execution);
  return copy;
}

void Products::logits(const Head& head, const Matrix& out, const Execution& execution) const {
  if (out.columns == 0) return;
  const bool biased = head.bias.data != nullptr;
  // The bias has a row stride of 0, so every token starts from it.
  if (biased) job_.kernels.convert({operand_of(head.bias), out}, execution);
  multiply({{head.hidden}, {head.weight, true}, out, biased}, execution);
}

void Products::multiply(const Product& product, const Execution& execution) const {
  job_.kernels.multiply(product, scratch_, execution);
}

LogpInputs chunk_of(const LogpInputs& in, const Matrix& logits, int64_t first) {
  LogpInputs chunk = in;
  chunk.logits = operand_of(logits);
  chunk.columns = logits.columns;
  chunk.vocab_start += first;
  return chunk;
}

}  // namespace rollmark::linear
