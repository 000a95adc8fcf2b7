// What the fused path plans to hold, which needs no device.
#include <gtest/gtest.h>

#include <array>

#include "ops/linear/cache_growth.h"
#include "ops/linear/sizes.h"

namespace rollmark::linear {
namespace {

constexpr int64_t kMebibyte = 1 << 20;

Sizes on_hopper(int64_t tokens, int64_t hidden, int64_t vocab) {
  return {.tokens = tokens,
          .hidden = hidden,
          .vocab = vocab,
          .dtype = DType::kBFloat16,
          .operand_type = DType::kBFloat16,
          .fused = true,
          .library = {.chunk_bytes = kGpuChunkBytes}};
}

TEST(LinearSizes, TheDefaultCacheDoesNotRaiseThePeak) {
  for (const int64_t tokens : {1, 100, 1024, 1500, 4096, 5000, 8192, 65536}) {
    for (const int64_t hidden : {768, 896, 4096, 8192}) {
      for (const int64_t vocab : {32000, 50257, 151936, 262144}) {
        const Sizes sizes = on_hopper(tokens, hidden, vocab);
        for (LinearTraining training : {LinearTraining{}, LinearTraining{.weight = false},
                                        LinearTraining{.workspace_bytes = 128 * kMebibyte}}) {
          const int64_t cached = peak_bytes(sizes, training);
          training.cache_bytes = 0;
          const int64_t uncached = peak_bytes(sizes, training);
          EXPECT_LE(cached, uncached + kMebibyte) << tokens << " " << hidden << " " << vocab;
        }
      }
    }
  }
}

TEST(LinearSizes, UpToAsManyTokensAsTheHiddenSizeAreCachedWhole) {
  for (const int64_t tokens : {1, 1024, 2048, 4096}) {
    const LinearCachePlan plan = plan_cache(on_hopper(tokens, 4096, 128256), {});
    EXPECT_EQ(plan.columns, 128256);
    EXPECT_EQ(plan.lends, tokens > 1024);
  }
}

TEST(LinearSizes, MoreMemoryCachesMoreAndALimitHolds) {
  const Sizes sizes = on_hopper(8192, 2048, 151936);
  int64_t before = 0;
  for (int64_t limit = 0; limit < 2600 * kMebibyte; limit += 50 * kMebibyte) {
    const LinearCachePlan plan = plan_cache(sizes, {.cache_bytes = limit});
    EXPECT_LE(plan.bytes + (plan.lends ? sizes.vocab * sizes.hidden * 2 : 0), limit);
    EXPECT_GE(plan.columns, before);
    before = plan.columns;
  }
  EXPECT_EQ(before, sizes.vocab);
}

TEST(LinearSizes, AFrozenHeadKeepsOnlyAFloatForEachHiddenValue) {
  const Sizes sizes = on_hopper(16384, 4096, 151936);
  const LinearCachePlan plan = plan_cache(sizes, {.weight = false});
  EXPECT_TRUE(plan.frozen);
  EXPECT_LT(plan.bytes, sizes.hidden_bytes(DType::kFloat32) + kMebibyte);
  EXPECT_FALSE(plan_cache(sizes, {.weight = false, .entropy = true}).frozen);
}

TEST(LinearSizes, TheGrowthOfACacheGivesThePlanForAnyNumberOfTokens) {
  for (const auto& [hidden, vocab] : {std::pair{4096, 128256}, {776, 50257}, {128, 3000}}) {
    for (LinearTraining training : {LinearTraining{}, LinearTraining{.weight = false},
                                    LinearTraining{.workspace_bytes = 128 * kMebibyte}}) {
      const CacheGrowth growth = cache_growth(on_hopper(0, hidden, vocab), training);
      const int64_t last = growth.frozen ? 1 << 20 : growth.default_tokens;
      EXPECT_EQ(growth.frozen, !training.weight);
      training.can_lend = false;
      for (const int64_t tokens :
           std::array<int64_t, 8>{1, 2, 64, 65, 999, last, last + 1, 1 << 19}) {
        SCOPED_TRACE(testing::Message() << tokens << " " << hidden << " " << vocab);
        const Sizes sizes = on_hopper(tokens, hidden, vocab);
        training.cache_bytes = std::nullopt;
        EXPECT_EQ(plan_cache(sizes, training).columns, tokens <= growth.default_tokens ? vocab : 0);
        training.cache_bytes = kCacheAll;
        const int64_t spare =
            growth.fixed_bytes + tokens * growth.token_bytes - plan_cache(sizes, training).bytes;
        EXPECT_TRUE(spare >= 0 && spare < 512) << spare;
      }
    }
  }
  EXPECT_EQ(cache_growth(Sizes{.hidden = 64, .vocab = 1000}, {}).token_bytes, 0);
}

}  // namespace
}  // namespace rollmark::linear
