// Chunks run over the vocabulary, the cached ones first. So each slice of the weight's gradient is
// finished by one product over all the tokens, and only the hidden gradient is summed across
// chunks.
#include "ops/linear/dense.h"
#include "ops/linear/library_backward.h"

namespace rollmark::linear {
namespace {

class Backward {
 public:
  Backward(const Sizes& of, const Wanted& wanted, const CacheShape& cache, Arena& arena,
           int64_t width)
      : width_(width), chunk_(arena.matrix(of.operand_type, of.tokens, width).data) {
    pass_.summed = cache.frozen;
    if (of.fused)
      pass_.scratch = fused_scratch(of, arena, of.tokens, wanted.hidden && !cache.frozen);
    if (cache.frozen) return;
    hidden_.emplace(of, arena, !of.fused && wanted.weight);
    if (!of.fused) library_.emplace(of, wanted, arena, width);
    if (of.fused && wanted.weight)
      pass_.scaled_hidden = arena.matrix(of.dtype, of.tokens, of.hidden);
    if (of.operand_type == DType::kFloat16) scale_ = arena.array<GradientScale>(1);
    if (wanted.hidden.value_or(DType::kFloat32) != DType::kFloat32) {
      pass_.hidden_sum = arena.matrix(DType::kFloat32, of.tokens, of.hidden);
    }
  }

  static Chunking chunking(const Sizes& of, const Wanted& wanted, const CacheShape& cache) {
    return {cache.uncached(of),
            [&](Arena& arena, int64_t width) { Backward(of, wanted, cache, arena, width); }};
  }

  /// There is at least one token, and one column that counts.
  void run(const Job& job, const LogpBackwardArgs& args, const Cache& cache, const Gradients& out,
           const Execution& execution) const {
    const std::unique_ptr<BackwardSteps> steps = start(job, args, cache, out, execution);
    const auto take = [&](const Chunk& chunk, bool lent) {
      if (chunk.count == 0) return;
      steps->differentiate(chunk);
      if (out.hidden) steps->add_to_hidden(chunk);
      if (out.bias) steps->write_bias(chunk, columns_of(*out.bias, chunk.first, chunk.count));
      const int64_t end = chunk.first + chunk.count;
      for (int64_t first = chunk.first; out.weight && first < end;) {
        const int64_t count =
            lent ? steps->next_count(cache.room_from(first), end - first) : chunk.count;
        const Chunk piece = chunk.columns(first, first + count);
        steps->write_weight(piece, rows_of(*out.weight, first, piece.count));
        first += piece.count;
      }
    };
    take(cache.lent, true);
    take(cache.own, false);
    for (int64_t first = cache.end(); !cache.shape.frozen && first < args.in.columns;) {
      const int64_t count = steps->next_count(width_, args.in.columns - first);
      take({first, count, chunk_, args.in.rows}, false);
      first += count;
    }
    if (out.hidden) steps->write_hidden(*out.hidden);
  }

 private:
  std::unique_ptr<BackwardSteps> start(const Job& job, const LogpBackwardArgs& args,
                                       const Cache& cache, const Gradients& out,
                                       const Execution& execution) const {
    BackwardPass pass = pass_;
    pass.head =
        job.head(hidden_ ? hidden_->prepare(job, execution, args) : Matrix{}, 0, args.in.columns);
    pass.args = args;
    pass.complement = cache.complement;
    pass.reference = cache.reference;
    pass.scale = scale_;
    if (scale_ != nullptr) job.kernels.choose_scale(args, scale_, execution);
    if (out.hidden && out.hidden->dtype == DType::kFloat32) pass.hidden_sum = *out.hidden;
    if (cache.shape.frozen) pass.hidden_sum = cache.sum;
    return library_ ? library_backward(job, pass, *library_, execution)
                    : job.fused->backward(pass, execution);
  }

  int64_t width_;
  void* chunk_;
  BackwardPass pass_;  ///< Only its buffers are filled in.
  std::optional<HiddenMatrix> hidden_;
  std::optional<LibraryBuffers> library_;
  GradientScale* scale_ = nullptr;
};

}  // namespace

LinearPlan plan_backward(const Sizes& of, const Wanted& wanted, const CacheShape& cache) {
  // A second copy of the hidden states comes out of the chunk's share, unless one chunk does.
  const bool two_copies = of.fused && of.packs_hidden && wanted.weight &&
                          chunk_bytes(of) < fused::panels_bytes(of.tokens, of.vocab);
  return Backward::chunking(of, wanted, cache)
      .plan(chunk_bytes(of) - (two_copies ? of.hidden_bytes(of.dtype) : 0));
}

void dense_backward(const Job& job, const LogpBackwardArgs& args, const Cache& cache,
                    const Gradients& out, std::span<std::byte> workspace,
                    const Execution& execution) {
  const Chunking chunking = Backward::chunking(job.sizes, out.wanted(), cache.shape);
  Arena arena(job, workspace, chunking.minimum_bytes());
  Backward(job.sizes, out.wanted(), cache.shape, arena, chunking.width(std::ssize(workspace)))
      .run(job, args, cache, out, execution);
}

}  // namespace rollmark::linear
