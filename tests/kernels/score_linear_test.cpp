#include <gmock/gmock.h>

#include <cmath>

#include "kernels/layouts.h"
#include "kernels/linear_suite.h"
#include "kernels/score_cases.h"

namespace rollmark::test {
namespace {

using testing::Each;
using testing::EndsWith;

using LinearScore = LinearTest;
using LargeLinearScore = LinearTest;
ON_EVERY_BACKEND(LinearScore);
ON_EVERY_BACKEND(LargeLinearScore);

/// Every row is distinct, and the logits have this deviation.
ScoreCall head_call(DType dtype, int64_t tokens, int64_t hidden, int64_t vocab,
                    double deviation = 3) {
  return {.input = {dtype, normal_rows(tokens, hidden, 1)},
          .ids = {},
          .weight = Logits(dtype, normal_rows(vocab, hidden, deviation / std::sqrt(hidden)))};
}

ScoreCall random_head_call(Chance& chance) {
  const int64_t tokens = chance.of({1, 6, on_gpu() ? 70 : 11});
  const int64_t hidden = chance.of<int64_t>({1, kFusedHidden, kFusedHidden, kOddHidden});
  const int64_t vocab = chance.of({3, 263, 530});
  ScoreCall call =
      head_call(chance.one_in(2) ? DType::kBFloat16 : chance.dtype(), tokens, hidden, vocab);
  if (chance.one_in(4)) call.input = {chance.dtype(), normal_rows(tokens, hidden, 1)};
  if (chance.one_in(2)) call.bias.emplace(chance.dtype(), normal_rows(1, vocab, 1));
  call.least_workspace = chance.one_in(2);
  call.trains_weight = !chance.one_in(4);
  call.cache_bytes = chance.of({int64_t{0}, kCacheAll});
  return chance.complete(call);
}

TEST_P(LinearScore, RandomCallsMatchFloat64) {
  for (uint64_t seed = 0; seed < (on_gpu() ? 120 : 50); ++seed) {
    Chance chance(seed);
    ASSERT_NO_FAULT(check(random_head_call(chance))) << "seed " << seed;
  }
}

TEST_P(LinearScore, ShardsGiveTheWholeResult) {
  for (uint64_t seed = 1000; seed < 1016; ++seed) {
    Chance chance(seed);
    ASSERT_NO_FAULT(check(sharded(random_head_call(chance)))) << "seed " << seed;
  }
}

TEST_P(LinearScore, TakesAwkwardSupports) {
  ScoreCall call = head_call(DType::kBFloat16, 5, kFusedHidden, 40);
  Row bias(40);
  bias[30] = bias[31] = -100;
  call.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
  use_awkward_supports(call);
  expect_awkward_results(call);
}

TEST_P(LinearScore, MultipliesAnyTwoTypesInTheWider) {
  for (const DType hidden : kFloatTypes) {
    for (const DType weight : kFloatTypes) {
      ScoreCall call = head_call(weight, 5, kFusedHidden, 300);
      call.input = {hidden, normal_rows(5, kFusedHidden, 1)};
      call.ids = {{299}, {0}};
      call.several = false;
      call.least_workspace = true;
      ASSERT_NO_FAULT(check(call));
      call.support = {{0, 299, 7}};
      call.statistics = false;
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(LinearScore, TakesAnyLayout) {
  ScoreCall call = head_call(DType::kBFloat16, 12, kFusedHidden, 20);
  call.ids = {{3, 19}};
  call.support = {{19, 4, 3}};
  call.by_entropy = {1};
  const ScoreCall dense = call;
  for (const Layout& layout : sliced_layouts(kFusedHidden)) {
    call.input = dense.input.with(layout);
    ASSERT_NO_FAULT(check(call));
  }
  for (size_t i = 0; i < 5; ++i) {
    call.input = dense.input.with(matrix_layouts(DType::kBFloat16, 12, kFusedHidden)[i]);
    call.weight = dense.weight;
    ASSERT_NO_FAULT(check(call));
    call.weight = dense.weight->with(matrix_layouts(DType::kBFloat16, 20, kFusedHidden)[i]);
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(LinearScore, ASupportReadsOnlyItsRowsOfTheWeight) {
  std::vector<Row> weight = normal_rows(40, kFusedHidden, 0.3);
  std::vector<Row> hidden = normal_rows(4, kFusedHidden, 1);
  for (const int row : {0, 10, 39}) weight[row].assign(kFusedHidden, kNotANumber);
  // One token is masked, and one has no upstream gradient.
  for (const int row : {1, 2}) hidden[row].assign(kFusedHidden, kNotANumber);
  const ScoreCall call{.input = {DType::kBFloat16, hidden},
                       .ids = {{3}},
                       .support = {{1, 3, 38}},
                       .several = false,
                       .weight = Logits(DType::kBFloat16, weight),
                       .mask = {1, 0, 1, 1},
                       .statistics = false,
                       .by_logp = {1, 1, 0, -2}};
  const ScoreResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_THAT(result.forward_path, EndsWith("-sparse"));
  EXPECT_THAT(result.backward_path, EndsWith("-sparse"));
}

TEST_P(LinearScore, AStatisticWithNoGradientAddsNoDenseBackward) {
  ScoreCall call = head_call(DType::kBFloat16, 3, kFusedHidden, 40);
  call.ids = call.support = {{1, 2}};
  const ScoreResult result = run(call);
  EXPECT_THAT(result.forward_path, testing::Not(EndsWith("-sparse")));
  EXPECT_THAT(result.backward_path, EndsWith("-sparse"));
}

TEST_P(LinearScore, AnIdInEverySupportGetsTheSameGradientOnEveryRun) {
  const int64_t tokens = on_gpu() ? 1500 : 300;
  ScoreCall call = head_call(DType::kFloat32, tokens, 260, 50);
  call.ids = {{7}};
  for (int64_t row = 0; row < tokens; ++row) call.support.push_back({row % 50, 7, row % 11});
  call.statistics = false;
  const ScoreResult first = run(call);
  ASSERT_NO_FAULT(check(call, first));
  for (const int threads : {1, 3}) {
    call.threads = threads;
    EXPECT_TRUE(run(call).grad_weight == first.grad_weight);
  }
}

TEST_P(LinearScore, AConfidentTokenKeepsItsGradientAmongOtherIds) {
  ScoreCall call = head_call(DType::kBFloat16, 6, kFusedHidden, 300, 1);
  Row bias(300);
  bias[17] = 25;
  bias[200] = -200;
  call.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
  call.ids = {{200, 17, 3}};
  call.by_logp = {0, 1, 0, 1, 0, 0, 0, -2, 1e-7};
  for (const int64_t cache_bytes : {int64_t{0}, kCacheAll}) {
    for (const bool trains_weight : {true, false}) {
      call.cache_bytes = cache_bytes;
      call.trains_weight = trains_weight;
      ASSERT_NO_FAULT(check(call, run(call), true));
    }
  }
  call.support = {{3, 17, 200, 5}};
  ASSERT_NO_FAULT(check(call, run(call), true));
}

TEST_P(LinearScore, TheTopTokenIsTheFirstOfEqualsInAnyChunk) {
  // With a weight of zero the logits are the bias, to the bit.
  ScoreCall call = head_call(DType::kBFloat16, 2, kFusedHidden, 800, 0);
  Row bias = make_row(Pattern::kFlat, 800);
  bias[300] = bias[303] = bias[799] = 7;
  bias[5] = -kInf;
  call.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
  call.ids = {{300}, {799}};
  call.several = false;
  call.least_workspace = true;
  const ScoreResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_THAT(result.top_token, Each(300));
}

TEST_P(LinearScore, OnTheFusedPathSeveralIdsHaveTheBitsOfOne) {
  if (!on_hopper()) GTEST_SKIP() << "only Hopper has the fused path";
  ScoreCall call = head_call(DType::kBFloat16, 70, 896, 300);
  const Ids ids{299, 3, 128};
  call.ids = {ids};
  const std::vector<float> several = run(call).logp;
  call.several = false;
  for (size_t k = 0; k < ids.size(); ++k) {
    call.ids = {{ids[k]}};
    std::vector<float> column(70);
    for (size_t row = 0; row < column.size(); ++row) column[row] = several[row * ids.size() + k];
    ASSERT_NO_FAULT(same_bits("logp", run(call).logp, column));
  }
}

TEST_P(LargeLinearScore, TakesLongRowsAndManyOfThem) {
  Chance chance(3);
  ScoreCall call = head_call(DType::kBFloat16, 3, 4104, 30);
  call.ids = call.support = {chance.list(20, 30, -1)};
  ASSERT_NO_FAULT(check(call));
  if (!on_gpu()) return;
  // Three turns of rows on the fused path.
  call = head_call(DType::kBFloat16, 600, kFusedHidden, 1100);
  call.ids = {chance.list(9, 1100, -100), chance.list(9, 1100, -100)};
  call.least_workspace = true;
  call.by_logsumexp = {0.5, 0};
  ASSERT_NO_FAULT(check(call));
  call.support = {chance.list(kMaxIds, 1100, -1)};
  ASSERT_NO_FAULT(check(call));
}

}  // namespace
}  // namespace rollmark::test
