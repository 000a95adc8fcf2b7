#include <algorithm>
#include <ranges>

#include "ops/linear/dense.h"
#include "ops/linear/products.h"

namespace rollmark::linear {
namespace {

using fused::kTile;

/// Takes the rows in turns, since each has a partial sum for every tile of the vocabulary.
class FusedForward {
 public:
  /// `width` is that of a frozen head's chunks.
  FusedForward(const Sizes& of, Arena& arena, bool frozen, int64_t rows, int64_t width)
      : rows_(rows),
        width_(width),
        hidden_(of, arena),
        scratch_(fused_scratch(of, arena, rows, frozen)),
        partials_(arena.take(fused::partials_bytes(rows, of.vocab)).data),
        statistics_(arena.take(of.statistics ? fused::statistics_bytes(rows, of.vocab) : 0).data),
        panels_(arena.take(frozen ? fused::panels_bytes(rows, width) : 0).data) {}

  static Chunking chunking(const Sizes& of, bool frozen, int64_t rows) {
    return {frozen ? of.vocab : 0,
            [&](Arena& arena, int64_t width) { FusedForward(of, arena, frozen, rows, width); }};
  }

  static LinearPlan plan(const Sizes& of, bool frozen) {
    // Enough rows to fill the chip many times over in each turn.
    constexpr int64_t kPartialsBytes = int64_t{56} << 20;
    const int64_t fitting =
        kPartialsBytes / std::max<int64_t>(fused::partials_bytes(1, of.vocab), 1);
    const int64_t rows = equal_turns(of, fitting / kTile);
    const int64_t room =
        std::min(chunk_bytes(of), of.library.chunk_bytes) - fused::partials_bytes(rows, of.vocab);
    return {{},
            chunking(of, frozen, equal_turns(of, 1)).minimum_bytes(),
            chunking(of, frozen, rows).plan(room).recommended_bytes};
  }

  /// The longest turns that fit, and that leave a frozen head no more than about 16 chunks.
  static int64_t rows_within(const Sizes& of, bool frozen, int64_t bytes) {
    const auto fits = [&](int64_t tiles) {
      Arena arena;
      FusedForward(of, arena, frozen, std::min(tiles * kTile, of.tokens),
                   round_up(of.vocab / 16 + 1, kTile));
      return arena.needed() <= bytes;
    };
    const auto choices = std::views::iota(int64_t{1}, ceil_div(of.tokens, kTile) + 1);
    return equal_turns(of, std::ranges::partition_point(choices, fits) - choices.begin());
  }

  void run(const Job& job, const LogpArgs& args, const Cache& cache,
           const Execution& execution) const {
    const Matrix hidden = hidden_.prepare(job, execution);
    const int64_t columns = args.in.columns;
    for (int64_t first = 0; first < args.in.rows; first += rows_) {
      const int64_t rows = std::min(rows_, args.in.rows - first);
      const auto of_turn = [&](float* values) {
        return values != nullptr ? values + first : values;
      };
      const auto steps =
          job.fused->forward({job.head(rows_of(hidden, first, rows), 0, columns), args, first,
                              of_turn(cache.complement), of_turn(cache.reference), scratch_,
                              partials_, job.sizes.statistics ? statistics_ : nullptr},
                             execution);
      const auto fill_cache = [&] {
        for (const Chunk& chunk : {cache.lent, cache.own}) {
          if (chunk.count > 0) steps->summarise(chunk.rows_from(first));
        }
        for (int64_t at = 0; cache.shape.frozen && at < columns; at += width_) {
          const Chunk chunk{at, std::min(width_, columns - at), panels_, rows};
          steps->summarise(chunk);
          steps->multiply_by_weight(chunk, rows_of(cache.sum, first, rows));
        }
      };
      fill_cache();
      if (!cache.shape.frozen && cache.end() < columns) {
        steps->summarise({cache.end(), columns - cache.end()});
      }
      steps->merge();
      fill_cache();  // For the rows that left the range. With none, its kernels end at once.
    }
  }

 private:
  /// The rows of nearly equal turns, none of more than so many tiles.
  static int64_t equal_turns(const Sizes& of, int64_t most_tiles) {
    const int64_t tiles = std::max<int64_t>(ceil_div(of.tokens, kTile), 1);
    const int64_t turns = ceil_div(tiles, std::max<int64_t>(most_tiles, 1));
    return std::min(ceil_div(tiles, turns) * kTile, of.tokens);
  }

  int64_t rows_;
  int64_t width_;
  HiddenMatrix hidden_;
  FusedScratch scratch_;
  void* partials_;
  void* statistics_;
  void* panels_;
};

/// The general path: float32 logits chunk by chunk, each reduced by selected_logp.
class ChunkedForward {
 public:
  ChunkedForward(const Sizes& of, Arena& arena, int64_t width)
      : hidden_(of, arena),
        products_(of, arena, width),
        logits_(arena.matrix(DType::kFloat32, of.tokens, width)),
        others_(arena.array<RowSummary>(of.tokens)),
        latest_(arena.array<RowSummary>(of.tokens)),
        taken_(arena.array<float>(of.tokens)),
        statistics_(arena.array<RowStatistics>(of.statistics ? of.tokens : 0)) {}

  static Chunking chunking(const Sizes& of) {
    return {std::max<int64_t>(of.vocab, 1),
            [&](Arena& arena, int64_t width) { ChunkedForward(of, arena, width); }};
  }

  void run(const Job& job, const LogpArgs& args, const Cache& cache,
           const Execution& execution) const {
    const Matrix hidden = hidden_.prepare(job, execution);
    // A shard that is all padding has one empty chunk, which gives its summary.
    int64_t first = 0;
    do {
      const int64_t count = Chunking::next(logits_.columns, args.in.columns - first);
      const Matrix logits = columns_of(logits_, 0, count);
      Head head = job.head(hidden, first, count);
      head.weight = products_.readable(job, head.weight, execution);
      products_.logits(job, head, logits, execution);

      LogpArgs chunk = args;
      chunk.in = chunk_of(args.in, logits, first);
      chunk.summary = latest_;
      if (job.sizes.statistics) {
        job.backend.statistics({chunk.in, args.statistics, first, args.in.columns, statistics_},
                               execution);
      }
      job.kernels.each_row(args.in.rows, TakeId{chunk.in, taken_}, execution);
      job.backend.selected_logp(chunk, execution);
      job.kernels.each_row(args.in.rows,
                           MergeChunk{args, latest_, taken_, others_, cache.complement, first == 0},
                           execution);
      first += count;
    } while (first < args.in.columns);
  }

 private:
  HiddenMatrix hidden_;
  Products products_;
  Matrix logits_;
  RowSummary* others_;
  RowSummary* latest_;
  float* taken_;
  RowStatistics* statistics_;
};

}  // namespace

LinearPlan plan_forward(const Sizes& of, const CacheShape& cache) {
  return of.fused ? FusedForward::plan(of, cache.frozen)
                  : ChunkedForward::chunking(of).plan(chunk_bytes(of));
}

void dense_forward(const Job& job, const LogpArgs& args, const Cache& cache,
                   std::span<std::byte> workspace, const Execution& execution) {
  const Sizes& of = job.sizes;
  Arena arena(job, workspace, plan_forward(of, cache.shape).minimum_bytes);
  const int64_t bytes = std::ssize(workspace);
  if (!of.fused) {
    ChunkedForward(of, arena, ChunkedForward::chunking(of).width(bytes))
        .run(job, args, cache, execution);
    return;
  }
  const bool frozen = cache.shape.frozen;
  const int64_t rows = FusedForward::rows_within(of, frozen, bytes);
  FusedForward(of, arena, frozen, rows, FusedForward::chunking(of, frozen, rows).width(bytes))
      .run(job, args, cache, execution);
}

}  // namespace rollmark::linear
