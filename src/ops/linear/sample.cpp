#include <ranges>

#include "ops/linear/products.h"
#include "ops/sampling.h"
#include "rollmark/linear_sample.h"

namespace rollmark::linear {
namespace {

/// The same call, for `count` of its rows from `first` on.
SampleArgs turn_of(SampleArgs args, int64_t first, int64_t count) {
  const auto skip = [&]<class T>(T*& output, int64_t per_row) {
    if (output != nullptr) output += first * per_row;
  };
  RankedOutputs& ranked = args.ranked;
  skip(args.token, 1);
  skip(args.logp, 1);
  skip(args.unfiltered_logp, 1);
  skip(ranked.support, ranked.max_support);
  skip(ranked.support_size, 1);
  skip(ranked.top_tokens, ranked.top_n);
  skip(ranked.top_logp, ranked.top_n);
  args.first_row = first;
  args.rows = count;
  return args;
}

/// Takes the rows in turns: stores their float32 logits, and samples from those.
class Sampler {
 public:
  Sampler(const Sizes& of, Arena& arena, int64_t rows)
      : hidden_(of, arena),
        products_(of, arena, of.stages_weight ? chunk_columns(of) : 0),
        logits_(arena.matrix(DType::kFloat32, rows, of.vocab)) {
    if (!of.fused) return;
    bias_ = fused_scratch(of, arena, 0, false).bias;
    tiles_ = arena.take(TileSummaries::bytes(rows, tiles(of.vocab))).data;
  }

  static int64_t bytes(const Sizes& of, int64_t rows) {
    Arena arena;
    Sampler(of, arena, rows);
    return arena.needed();
  }

  /// The longest turns that fit. A product's tiles are whole where that leaves a choice.
  static int64_t rows_within(const Sizes& of, int64_t workspace_bytes) {
    const auto choices = std::views::iota(int64_t{1}, of.tokens + 1);
    const auto fits = [&](int64_t rows) { return bytes(of, rows) <= workspace_bytes; };
    const int64_t most = std::ranges::partition_point(choices, fits) - choices.begin();
    return most == of.tokens || most < fused::kTile ? most : most / fused::kTile * fused::kTile;
  }

  void run(const Job& job, const SampleArgs& all, const Execution& execution) const {
    const Matrix hidden = hidden_.prepare(job, execution);
    for (int64_t first = 0; first < all.rows; first += logits_.rows) {
      SampleArgs args = turn_of(all, first, std::min(logits_.rows, all.rows - first));
      const Matrix rows = rows_of(hidden, first, args.rows);
      const Matrix logits = columns_of(rows_of(logits_, 0, args.rows), 0, args.columns);
      args.logits = operand_of(logits);
      if (job.fused != nullptr) {
        args.tiles = TileSummaries::in(tiles_, args.rows, tiles(args.columns));
        job.fused->store_logits(job.head(rows, 0, args.columns), args, bias_, execution);
      } else {
        multiply(job, rows, logits, execution);
      }
      draw(args, job.backend, execution);
    }
  }

 private:
  static int64_t tiles(int64_t columns) { return ceil_div(columns, TileSummaries::kColumns); }

  /// A weight that the library cannot read in place is staged in chunks.
  static int64_t chunk_columns(const Sizes& of) {
    const int64_t fitting = of.library.chunk_bytes / (of.hidden * size_of(of.operand_type));
    const int64_t columns = of.stages_weight ? std::min(fitting, of.vocab) : of.vocab;
    return round_up(std::max<int64_t>(columns, 1), Chunking::kStep);
  }

  void multiply(const Job& job, const Matrix& hidden, const Matrix& logits,
                const Execution& execution) const {
    for (int64_t first = 0; first < logits.columns;) {
      const int64_t count = Chunking::next(chunk_columns(job.sizes), logits.columns - first);
      Head head = job.head(hidden, first, count);
      head.weight = products_.readable(job, head.weight, execution);
      products_.logits(job, head, columns_of(logits, first, count), execution);
      first += count;
    }
  }

  HiddenMatrix hidden_;
  Products products_;
  Matrix logits_;
  float* bias_ = nullptr;
  void* tiles_ = nullptr;
};

}  // namespace

LinearPlan plan_sample(const Sizes& of) {
  // By so many rows the product's arithmetic sets the pace, and not the reading of the weight.
  constexpr int64_t kEnoughRows = 512;
  return {{},
          Sampler::bytes(of, 1),
          Sampler::bytes(of, std::clamp<int64_t>(of.tokens, 1, kEnoughRows))};
}

}  // namespace rollmark::linear

namespace rollmark {

LinearPlan plan_linear_sample(const LinearInputs& inputs) {
  const linear::Job job("linear_sample", inputs);
  return job.named(linear::plan_sample(job.sizes));
}

void linear_sample(const LinearInputs& inputs, const SampleOutputs& out,
                   std::span<std::byte> workspace, const SampleOptions& options,
                   const Execution& execution) {
  using linear::Sampler;
  const linear::Job job("linear_sample", inputs);
  const linear::Sizes& of = job.sizes;
  SampleArgs args = checked_sampling(job.tokens, of.vocab, out, options);
  if (args.rows == 0) return;
  linear::Arena arena(job, workspace, Sampler::bytes(of, 1));
  derive_offsets(args, options, job.hidden, of.hidden, job.backend, execution);
  Sampler(of, arena, Sampler::rows_within(of, std::ssize(workspace))).run(job, args, execution);
}

}  // namespace rollmark
