#include "ops/linear/cache.h"

#include "ops/linear/workspace.h"

namespace rollmark::linear {
namespace {

using fused::kTile;

/// The gap before a lent chunk is this part of the gradient, and so is the least of its pieces.
constexpr int64_t kPieces = 8;

/// What the fused products take is the weight's type, and only bfloat16 has the range for
/// exponentials that share one reference across a row.
bool can_cache(const Sizes& of) {
  return of.fused && of.dtype == DType::kBFloat16 && of.tokens > 0;
}

int64_t gradient_bytes(const Sizes& of, int64_t rows) {
  return rows * of.hidden * size_of(of.dtype);
}

struct OwnMemory {
  OwnMemory(const Sizes& of, Arena& arena, const CacheShape& shape)
      : reference(arena.array<float>(of.tokens)),
        sum(arena.matrix(DType::kFloat32, shape.frozen ? of.tokens : 0, of.hidden)),
        panels(arena.take(fused::panels_bytes(of.tokens, shape.own_columns)).data) {}

  static int64_t bytes(const Sizes& of, const CacheShape& shape) {
    Arena arena;
    OwnMemory(of, arena, shape);
    return arena.needed();
  }

  float* reference;
  Matrix sum;
  void* panels;
};

Wanted wanted_by(const Sizes& of, const LinearTraining& training) {
  return {training.hidden ? std::optional(of.dtype) : std::nullopt, training.weight, training.bias};
}

int64_t backward_workspace(const Sizes& of, const LinearTraining& training,
                           const CacheShape& shape) {
  return std::min(plan_backward(of, wanted_by(of, training), shape).recommended_bytes,
                  training.workspace_bytes.value_or(kCacheAll));
}

/// Caches everything if that takes no more than the chunk that it saves. Else only a lent gradient
/// is free.
CacheShape default_shape(const Sizes& of, const LinearTraining& training, bool can_lend) {
  const int64_t allowed = backward_workspace(of, training, {}) + OwnMemory::bytes(of, {});
  for (const bool lends : {false, can_lend}) {
    const CacheShape whole = cache_shape(of, kCacheAll, lends, false);
    if (OwnMemory::bytes(of, whole) + backward_workspace(of, training, whole) <= allowed) {
      return whole;
    }
  }
  return cache_shape(of, OwnMemory::bytes(of, {}), can_lend, false);
}

CacheShape chosen_shape(const Sizes& of, const LinearTraining& training) {
  const int64_t limit = training.cache_bytes.value_or(kCacheAll);
  const CacheShape frozen{.frozen = true};
  if (!training.weight && !training.bias && !training.entropy &&
      OwnMemory::bytes(of, frozen) <= limit) {
    return frozen;
  }
  const bool can_lend = training.weight && training.can_lend;
  const CacheShape usual = default_shape(of, training, can_lend);
  if (!training.cache_bytes) return usual;

  const CacheShape alone = cache_shape(of, limit, false, false);
  const CacheShape with_loan =
      cache_shape(of, limit - gradient_bytes(of, of.vocab), can_lend, false);
  // A loan lowers the peak, but holds the whole gradient even for a few tokens.
  const bool loan_helps = usual.lent_columns > 0 && with_loan.uncached(of) <= alone.uncached(of);
  return loan_helps ? with_loan : alone;
}

std::byte* aligned(const Job& job, std::string_view name, void* start) {
  if (reinterpret_cast<uintptr_t>(start) % 16 != 0) {
    job.tokens.refuse(name, "start at a multiple of 16 bytes", "another address");
  }
  return static_cast<std::byte*>(start);
}

}  // namespace

CacheShape cache_shape(const Sizes& of, int64_t bytes, bool lends, bool frozen) {
  const int64_t least = OwnMemory::bytes(of, {.frozen = frozen});
  if (!can_cache(of) || bytes < least) return {};
  if (frozen) return {.frozen = true};
  const int64_t tile_bytes = fused::panels_bytes(of.tokens, kTile);
  const int64_t after_gap = of.vocab / kTile - ceil_div(of.vocab / kTile, kPieces);
  const int64_t lent =
      lends ? std::min(after_gap, gradient_bytes(of, after_gap * kTile) / tile_bytes) : 0;
  const int64_t own = std::min(ceil_div(of.vocab, kTile) - lent, (bytes - least) / tile_bytes);
  return {lent * kTile, own * kTile};
}

LinearCachePlan plan_cache(const Sizes& of, const LinearTraining& training) {
  if (!can_cache(of) || !(training.hidden || training.weight || training.bias)) return {};
  const CacheShape shape = chosen_shape(of, training);
  const int64_t columns = of.vocab - shape.uncached(of);
  if (columns == 0) return {};
  return {OwnMemory::bytes(of, shape), shape.lent_columns > 0, shape.frozen, columns};
}

int64_t peak_bytes(const Sizes& of, const std::optional<LinearTraining>& training) {
  if (!training) return plan_forward(of, {}).recommended_bytes;
  const LinearCachePlan cache = plan_cache(of, *training);
  const CacheShape shape = cache_shape(of, cache.bytes, cache.lends, cache.frozen);
  const int64_t weight = training->weight ? gradient_bytes(of, of.vocab) : 0;
  const int64_t gradients = weight + (training->hidden ? of.hidden_bytes(of.dtype) : 0);
  return cache.bytes +
         std::max(plan_forward(of, shape).recommended_bytes + (cache.lends ? weight : 0),
                  backward_workspace(of, *training, shape) + gradients);
}

Cache::Cache(const Job& job, const LinearCache& given, int64_t columns) {
  const Sizes& of = job.sizes;
  if (given.complement) {
    complement =
        static_cast<float*>(job.tokens.buffer("complement", *given.complement, DType::kFloat32));
  }
  const int64_t bytes = given.memory.data() != nullptr ? std::ssize(given.memory) : 0;
  shape = cache_shape(of, bytes, given.grad_weight.has_value(), given.frozen);
  if (shape.uncached(of) == of.vocab) return;

  Arena arena(aligned(job, "the cache", given.memory.data()));
  const OwnMemory memory(of, arena, shape);
  reference = memory.reference;
  sum = memory.sum;
  lent = {0, std::min(shape.lent_columns, columns), nullptr, of.tokens, true};
  own = {lent.count, std::min(shape.own_columns, columns - lent.count), memory.panels, of.tokens,
         true};
  if (!given.grad_weight || shape.lent_columns == 0) return;

  constexpr std::string_view kName = "the lent grad_weight";
  std::byte* start =
      aligned(job, kName, job.vocabulary.buffer(kName, *given.grad_weight, of.dtype, of.hidden));
  gradient_ = {start, of.dtype, of.vocab, of.hidden, of.hidden};
  lent.memory = start + gradient_bytes(of, of.vocab / kTile * kTile) -
                fused::panels_bytes(of.tokens, shape.lent_columns);
}

int64_t Cache::room_from(int64_t first) const {
  const int64_t free_bytes = static_cast<std::byte*>(lent.columns(first, lent.count).memory) -
                             static_cast<std::byte*>(gradient_.data);
  const int64_t free_rows = free_bytes / (gradient_.row_stride * size_of(gradient_.dtype));
  return free_rows / kTile * kTile - first;
}

}  // namespace rollmark::linear

namespace rollmark {

LinearCachePlan plan_linear_cache(const LinearInputs& inputs, const LinearTraining& training) {
  const linear::Job job("linear_logp", inputs);
  if (const int64_t bytes = training.cache_bytes.value_or(0); bytes < 0) {
    job.tokens.refuse("cache_bytes", "be at least 0", std::to_string(bytes));
  }
  return linear::plan_cache(job.sizes, training);
}

}  // namespace rollmark
