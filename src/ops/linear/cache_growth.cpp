#include "ops/linear/cache_growth.h"

#include <algorithm>
#include <ranges>

#include "ops/linear/job.h"

namespace rollmark::linear {

CacheGrowth cache_growth(Sizes of, LinearTraining training) {
  training.can_lend = false;
  const auto plan = [&](int64_t tokens, std::optional<int64_t> cache_bytes) {
    of.tokens = tokens;
    training.cache_bytes = cache_bytes;
    return plan_cache(of, training);
  };
  // Each buffer is padded most for one token, and its padding repeats after a block of them.
  const LinearCachePlan one = plan(1, kCacheAll);
  const int64_t token_bytes =
      (plan(1 + fused::kBlock, kCacheAll).bytes - one.bytes) / fused::kBlock;
  const auto counts = std::views::iota(int64_t{1}, kMaxTokens + 1);
  const auto is_cached = [&](int64_t tokens) { return plan(tokens, std::nullopt).bytes > 0; };
  const int64_t default_tokens = std::ranges::partition_point(counts, is_cached) - counts.begin();
  return {one.bytes - token_bytes, token_bytes, default_tokens, one.frozen};
}

CacheGrowth cache_growth(Device device, int64_t vocab, int64_t hidden,
                         const LinearTraining& training) {
  alignas(16) static std::byte unread;
  const auto matrix = [&](int64_t rows) {
    return TensorView::dense(&unread, DType::kBFloat16, {rows, hidden}, device);
  };
  return cache_growth(Job("linear_score", {matrix(1), matrix(vocab)}).sizes, training);
}

}  // namespace rollmark::linear
