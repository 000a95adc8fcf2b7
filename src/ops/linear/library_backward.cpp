#include "ops/linear/library_backward.h"

namespace rollmark::linear {
namespace {

class LibrarySteps final : public BackwardSteps {
 public:
  LibrarySteps(const Job& job, const BackwardPass& pass, const LibraryBuffers& buffers,
               const Execution& execution)
      : job_(job), pass_(pass), buffers_(buffers), execution_(execution) {
    job.kernels.convert({.to = buffers.ones, .fill = 1}, execution);
  }

  int64_t next_count(int64_t most, int64_t left) const override {
    return Chunking::next(most, left);
  }

  void differentiate(const Chunk& chunk) override {
    Head head = job_.head(pass_.head.hidden, chunk.first, chunk.count);
    weight_ = head.weight = buffers_.products.readable(job_, head.weight, execution_);
    const Matrix logits = columns_of(buffers_.logits.value_or(gradients(chunk)), 0, chunk.count);
    buffers_.products.logits(job_, head, logits, execution_);

    LogpBackwardArgs args = pass_.args;
    args.in = chunk_of(args.in, logits, chunk.first);
    args.grad_logits = args.in.logits;
    args.padded_columns = chunk.count;
    job_.backend.selected_logp_backward(args, execution_);
    job_.kernels.each_row(args.in.rows, PlaceId{args, pass_.complement}, execution_);
    if (!buffers_.logits) return;
    job_.kernels.convert({.from = args.grad_logits, .to = gradients(chunk), .applies = pass_.scale},
                         execution_);
  }

  void add_to_hidden(const Chunk& chunk) override {
    multiply({{gradients(chunk)}, {weight_}, pass_.hidden_sum, chunk.first > 0, pass_.scale});
  }

  void write_bias(const Chunk& chunk, const Matrix& out) override {
    finish({buffers_.ones}, gradients(chunk), columns_of(buffers_.bias_sum, 0, chunk.count), out);
  }

  void write_weight(const Chunk& chunk, const Matrix& out) override {
    // A product in float32 cannot write 16 bits. The weight was staged then, and is now spent.
    const bool direct = out.dtype == DType::kFloat32 || out.dtype == job_.sizes.operand_type;
    finish({gradients(chunk), true}, pass_.head.hidden,
           direct ? out : rows_of(buffers_.products.stage(), 0, chunk.count), out);
  }

  void write_hidden(const Matrix& out) override { round(pass_.hidden_sum, out); }

 private:
  /// The chunk's memory, as one matrix in the operand type.
  Matrix gradients(const Chunk& chunk) const {
    return {chunk.memory, job_.sizes.operand_type, job_.sizes.tokens, chunk.count,
            round_up(chunk.count, Chunking::kStep)};
  }

  void multiply(const Product& product) const {
    buffers_.products.multiply(job_, product, execution_);
  }

  /// out = left * right, by way of `sum` unless that is `out` itself.
  void finish(const Product::Operand& left, const Matrix& right, const Matrix& sum,
              const Matrix& out) const {
    multiply({.left = left, .right = {right}, .out = sum, .undoes = pass_.scale});
    round(sum, out);
  }

  void round(const Matrix& sum, const Matrix& out) const {
    if (sum.data != out.data) job_.kernels.convert({operand_of(sum), out}, execution_);
  }

  const Job& job_;
  BackwardPass pass_;
  const LibraryBuffers& buffers_;
  Execution execution_;
  Matrix weight_;  ///< The latest chunk's, readable.
};

}  // namespace

LibraryBuffers::LibraryBuffers(const Sizes& of, const Wanted& wanted, Arena& arena, int64_t width)
    : products(of, arena, width),
      ones(arena.matrix(of.operand_type, wanted.bias ? 1 : 0, of.tokens)),
      bias_sum(arena.matrix(DType::kFloat32, wanted.bias ? 1 : 0, width)) {
  if (of.operand_type != DType::kFloat32) logits = arena.matrix(DType::kFloat32, of.tokens, width);
}

std::unique_ptr<BackwardSteps> library_backward(const Job& job, const BackwardPass& pass,
                                                const LibraryBuffers& buffers,
                                                const Execution& execution) {
  return std::make_unique<LibrarySteps>(job, pass, buffers, execution);
}

}  // namespace rollmark::linear
