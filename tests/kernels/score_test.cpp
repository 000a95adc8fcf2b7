#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "kernels/layouts.h"
#include "kernels/linear_suite.h"
#include "kernels/score_call.h"
#include "rollmark/sample.h"

namespace rollmark::test {
namespace {

using testing::Each;
using testing::EndsWith;
using testing::HasSubstr;
using testing::ThrowsMessage;

class Score : public BackendTest {
  void SetUp() override {
    BackendTest::SetUp();
    if (device().kind == DeviceKind::kXpu) GTEST_SKIP() << "SYCL has none of these kernels";
  }
};
using LargeScore = Score;
using LinearScore = LinearTest;
using LargeLinearScore = LinearTest;

#define ON_EVERY_BACKEND(Name) \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::ValuesIn(BackendTest::backends()), BackendTest::suffix)
ON_EVERY_BACKEND(Score);
ON_EVERY_BACKEND(LargeScore);
ON_EVERY_BACKEND(LinearScore);
ON_EVERY_BACKEND(LargeLinearScore);
KERNEL_SUITE(Logsumexp);

/// Draws the parts of a call from a seed.
class Chance {
 public:
  explicit Chance(uint64_t seed) : random_(seed) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool one_in(int64_t count) { return below(count) == 0; }
  template <class T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  DType dtype() { return kFloatTypes.at(below(3)); }

  /// Fills in the ids and the options. They repeat, are ignored, and fall outside the support.
  ScoreCall complete(ScoreCall call) {
    int64_t columns = call.columns();
    if (one_in(4)) call.vocab_size = columns = 1 + below(columns);
    call.several = !one_in(3);
    const int64_t ids = call.several ? of({1, 2, 9, 33, 70}) : 1;
    const int64_t places = one_in(2) ? of({1, 3, 50, 65, 200}) : 0;
    for (int64_t row = 0; row < call.input.rows(); ++row) {
      if (places > 0) call.support.push_back(list(places, columns, -1));
      call.ids.push_back(list(ids, columns, -100));
      for (int64_t& id : call.ids.back()) {
        if (places > 0 && id != -100 && !one_in(4)) id = call.support.back()[below(places)];
      }
    }
    if (one_in(2)) call.temperature = {0.7, 1, 2.5};
    if (one_in(3)) call.mask = {1, 1, 0, 1};
    if (one_in(3)) call.softcap = of({5.0, 30.0});
    if (one_in(3)) call.scale = of({0.25, 1.5});
    call.statistics = !one_in(3);
    if (call.statistics && one_in(2)) call.by_entropy = {0.5, 3, -1, 0};
    if (call.statistics && one_in(2)) call.by_logsumexp = {1, 0, -0.25};
    if (one_in(8)) call.by_logp.clear();
    call.integers = of({DType::kInt32, DType::kInt64});
    call.reversed_lists = one_in(3);
    return call;
  }

  Ids list(int64_t length, int64_t columns, int64_t empty) {
    Ids ids(length);
    for (int64_t& id : ids)
      id = one_in(6) ? empty : below(one_in(4) ? (columns + 99) / 100 : columns);
    return ids;
  }

 private:
  std::mt19937_64 random_;
};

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

/// Splits a call that gathers in three, of which the last may be all padding.
ScoreCall sharded(ScoreCall call) {
  call.several = true;
  call.shard_ends = {call.columns() / 3, call.columns() * 2 / 3};
  return call;
}

/// Over 40 columns, of which 30 and 31 lie 100 below the rest.
void use_awkward_supports(ScoreCall& call) {
  call.support = {{3, -1, 7, -1, 9},
                  {5, 8, 5, 5, 2},
                  {-1, -1, 4, -1, -1},
                  {-1, -1, -1, -1, -1},
                  {30, 31, -1, -1, -1}};
  call.ids = {{7, 8}, {5, 5}, {4, -100}, {0, -1}, {31, 30}};
  call.by_logp = {1, kNotANumber, 2, -0.5, 1, kNotANumber, kInf, 1, 1, 0};
  call.statistics = false;
}

void expect_awkward_results(const ScoreCall& call) {
  const ScoreResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_EQ(result.logp[1], -kInf);
  EXPECT_EQ(result.logp[4], 0);
  EXPECT_EQ(result.logp[6], -kInf);
  EXPECT_EQ(result.logp[7], -kInf);
  const auto rows =
      std::span(result.grad_input).subspan(2 * call.input.columns(), 2 * call.input.columns());
  EXPECT_THAT(Row(rows.begin(), rows.end()), Each(0.0));
}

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
