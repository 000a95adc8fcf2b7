#include <gmock/gmock.h>

#include <cmath>

#include "kernels/layouts.h"
#include "kernels/score_cases.h"
#include "rollmark/error.h"
#include "rollmark/sample.h"

namespace rollmark::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

class Score : public BackendTest {
  void SetUp() override {
    BackendTest::SetUp();
    if (device().kind == DeviceKind::kXpu) GTEST_SKIP() << "SYCL has none of these kernels";
  }
};
using LargeScore = Score;
ON_EVERY_BACKEND(Score);
ON_EVERY_BACKEND(LargeScore);
KERNEL_SUITE(Logsumexp);

TEST_P(Score, RandomCallsMatchFloat64) {
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Chance chance(seed);
    ScoreCall call =
        chance.complete({{chance.dtype(), pattern_rows(chance.of({1, 2, 31, 300, 1025}))}, {}});
    call.in_place = chance.one_in(2);
    ASSERT_NO_FAULT(check(call)) << "seed " << seed;
  }
}

TEST_P(Score, TakesAwkwardSupports) {
  Row logits = make_row(Pattern::kFlat, 40);
  logits[30] -= 100;
  logits[31] -= 100;
  ScoreCall call{{DType::kFloat32, {logits}, Layout::dense(5, 40)}, {}};
  use_awkward_supports(call);
  expect_awkward_results(call);
}

TEST_P(Score, TakesTheLongestLists) {
  Chance chance(1);
  ScoreCall call{{DType::kBFloat16, pattern_rows(3000, 2)}, {chance.list(kMaxIds, 3000, -100)}};
  ASSERT_NO_FAULT(check(call));
  call.support = {Ids(kMaxIds), Ids(kMaxIds, 7)};
  for (int64_t i = 0; i < kMaxIds; ++i) call.support[0][i] = 2 * i;
  ASSERT_NO_FAULT(check(call));
}

TEST_P(Score, SeveralIdsHaveTheBitsOfOne) {
  for (const DType dtype : kFloatTypes) {
    for (const auto softcap : {std::optional<double>{}, {30.0}}) {
      const Ids ids{1024, 3, 777, 3};
      ScoreCall call{.input = {dtype, pattern_rows(1025)},
                     .ids = {ids},
                     .temperature = {0.7},
                     .softcap = softcap};
      const std::vector<float> several = run(call).logp;
      call.several = false;
      for (size_t k = 0; k < ids.size(); ++k) {
        call.ids = {{ids[k]}};
        std::vector<float> column(kPatterns);
        for (int row = 0; row < kPatterns; ++row) column[row] = several[row * ids.size() + k];
        ASSERT_NO_FAULT(same_bits("logp", run(call).logp, column));
      }
    }
  }
}

TEST_P(Score, ARowsBitsDoNotDependOnItsLayoutOrBatch) {
  ScoreCall call{{DType::kBFloat16, pattern_rows(2100, 3)}, {{5, 9}}, {{9, 2099, 5, 0}}};
  const ScoreResult want = run(call);
  std::vector<Layout> layouts = matrix_layouts(DType::kBFloat16, 3, 2100);
  std::ranges::copy(sliced_layouts(2100), back_inserter(layouts));
  for (const Layout& layout : layouts) {
    call.input = call.input.with(layout);
    const ScoreResult got = run(call);
    ASSERT_NO_FAULT(check(call, got));
    ASSERT_NO_FAULT(same_bits("logp", got.logp, want.logp));
    ASSERT_NO_FAULT(same_bits("log_sum_sq_probs", got.log_sum_sq_probs, want.log_sum_sq_probs));
    ASSERT_NO_FAULT(same_bits("mean_logit", got.mean_logit, want.mean_logit));
  }
}

TEST_P(Score, ABadValueSpoilsOnlyWhatDependsOnIt) {
  std::vector<Row> rows = pattern_rows(70, 2);
  rows.resize(5, rows[0]);
  rows[2][11] = kNotANumber;
  rows[3][11] = kInf;
  rows[4].assign(70, -kInf);
  // With no upstream gradient, each row's gradient is zero whatever it holds.
  ScoreCall call{.input = {DType::kFloat32, rows},
                 .ids = {{3, 70, -1}, {70, 70, -100}, {1, 2, 3}, {1, 2, 3}, {1, 2, 3}},
                 .by_logp = {1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0}};
  const ScoreResult result = run(call);
  EXPECT_THAT(result.top_token, testing::ElementsAre(testing::Ge(0), testing::Ge(0), -1, -1, -1));
  ASSERT_NO_FAULT(check(call, result));

  call.by_logp = {0, 1, 0};
  EXPECT_TRUE(std::isnan(run(call).grad_input[0]));

  call = {.input = call.input.first(4),
          .ids = {{3, 5}},
          .support = {{3, 5}, {3, 70}, {3, 5}, {3, 11}},
          .statistics = false,
          .by_logp = {1, 2, 0, 0}};
  ASSERT_NO_FAULT(check(call));
}

TEST_P(Score, UnderACapARowOfMinusInfinityIsFlat) {
  ASSERT_NO_FAULT(check({.input = {DType::kFloat16, {Row(70, -kInf)}},
                         .ids = {{3, 5}},
                         .support = {{3, -1, 5}},
                         .softcap = 5}));
}

TEST_P(Score, AConfidentTokenKeepsItsGradientOverASupport) {
  const ScoreCall call{.input = {DType::kFloat32, {{0, 25, 1, 2}}},
                       .ids = {{1}},
                       .support = {{0, 1, 2}},
                       .several = false};
  ASSERT_NO_FAULT(check(call, run(call), true));
}

TEST_P(Score, ShardsGiveTheWholeResult) {
  for (uint64_t seed = 0; seed < 20; ++seed) {
    Chance chance(seed);
    ASSERT_NO_FAULT(check(sharded(chance.complete({{chance.dtype(), pattern_rows(301)}, {}}))))
        << "seed " << seed;
  }
  // No shard knows where the vocabulary ends, but none holds id 301.
  ASSERT_NO_FAULT(check(sharded(
      {.input = {DType::kFloat32, pattern_rows(301, 2)}, .ids = {{300, 301}}, .by_logp = {1, 0}})));
}

TEST_P(Score, AgreesWithTheSamplerOverItsSupport) {
  constexpr int64_t kPlaces = 64;
  std::vector<Row> rows = pattern_rows(3000);
  rows.emplace_back(3000, 1.5);
  const Logits logits(DType::kBFloat16, rows);
  const auto buffer = [&](DType dtype, int64_t per_row = 1) {
    return output_buffer(dtype, logits.rows() * per_row);
  };
  const DeviceTensor token = buffer(DType::kInt64);
  const DeviceTensor logp = buffer(DType::kFloat32);
  const DeviceTensor unfiltered = buffer(DType::kFloat32);
  const DeviceTensor support = buffer(DType::kInt32, kPlaces);
  const DeviceTensor size = buffer(DType::kInt32);
  for (const auto softcap : {std::optional<double>{}, {30.0}}) {
    sample(logits.view, {token.view(), logp.view(), unfiltered.view(), support.view(), size.view()},
           {.temperature = 0.7,
            .top_k = 50,
            .top_p = 0.9,
            .offset = 0,
            .softcap = softcap,
            .max_support = kPlaces});
    ScoreCall call{.input = logits,
                   .ids = {},
                   .several = false,
                   .temperature = {0.7},
                   .softcap = softcap,
                   .statistics = false};
    const std::vector<int32_t> ids = support.read_as<int32_t>();
    for (auto first = ids.begin(); const int64_t drawn : token.read_as<int64_t>()) {
      call.ids.push_back({drawn});
      call.support.emplace_back(first, first + kPlaces);
      first += kPlaces;
    }
    const std::vector<float> scored = run(call).logp;
    EXPECT_THAT(scored, testing::Pointwise(testing::FloatNear(1e-5), logp.read_as<float>()));
    EXPECT_NEAR(scored.back(), -std::log(kPlaces), 1e-6);
  }
}

TEST_P(LargeScore, TakesRealVocabularies) {
  Chance chance(2);
  std::vector<Row> rows = pattern_rows(on_gpu() ? 128256 : 40001, 4);
  const auto columns = std::ssize(rows[0]);
  // The largest logit comes in several tiles and segments.
  for (const int64_t column : {columns - 1, columns / 2, columns / 2 + 1, int64_t{16500}})
    rows[0][column] = 9;
  ScoreCall call{.input = {DType::kBFloat16, rows},
                 .ids = {chance.list(9, columns, -100)},
                 .by_logsumexp = {0.5}};
  ASSERT_NO_FAULT(check(call));
  call.support = {chance.list(50, columns, -1)};
  call.softcap = 30;
  ASSERT_NO_FAULT(check(call));
}

// These need no kernel beyond selected_logp's, so every back end has them.
TEST_P(Logsumexp, HasItsGradientAloneOrWithOthers) {
  ScoreCall call{.input = {DType::kFloat32, pattern_rows(1025)},
                 .ids = {{1024}},
                 .several = false,
                 .temperature = {0.7, 2},
                 .statistics = false,
                 .by_logp = {1, 0, 1},
                 .by_logsumexp = {1, -2, 0, 0.5}};
  ASSERT_NO_FAULT(check(call));
  call.by_logp.clear();
  ASSERT_NO_FAULT(check(call));
  if (device().kind != DeviceKind::kXpu) return;
  call.statistics = true;
  EXPECT_THAT([&] { run(call); }, ThrowsMessage<Unavailable>(HasSubstr("mean_logit")));
  call.support = {{1, 2}};
  EXPECT_THAT([&] { run(call); }, ThrowsMessage<Unavailable>(HasSubstr("support")));
}

}  // namespace
}  // namespace rollmark::test
