#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/layouts.h"
#include "kernels/linear_suite.h"
#include "kernels/sample_linear_call.h"
#include "rollmark/linear_sample.h"

namespace rollmark::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

using LinearSample = LinearTest;
using LargeLinearSample = LinearTest;
ON_EVERY_BACKEND(LinearSample);
ON_EVERY_BACKEND(LargeLinearSample);

constexpr DType kBFloat16 = DType::kBFloat16;
constexpr int64_t kTile = 256;  // On Hopper, a filter skips tiles of columns by their maxima.
constexpr int64_t kFilters = 11;

// One for each way to a threshold. They are a prime number, so each meets every row that repeats.
std::vector<Settings> filters() {
  return {{.temperature = 0},
          {},
          {.top_k = 1},
          {.top_k = 50, .top_p = 0.9},
          {.temperature = 1.5, .top_k = 50},
          {.top_k = 256},
          {.top_k = 300},
          {.top_k = 1000, .top_p = 0.99, .min_p = 1e-4},
          {.temperature = 0.7, .top_p = 0.9},
          {.top_p = 0.3},
          {.min_p = 0.02}};
}

SampleCall ranked(SampleCall call, int64_t max_support, int64_t top_n) {
  call.max_support = max_support;
  call.top_n = top_n;
  return call;
}

// Rows whose likeliest tokens crowd into one tile, lie in the last one, tie across all the tiles,
// and lead each tile in turn; and a row of equal logits.
std::vector<Row> tile_rows(int64_t vocab) {
  std::vector<Row> rows(4, make_row(Pattern::kFlat, vocab));
  const int64_t last = (vocab - 1) / kTile;
  for (int64_t id = 0; id < vocab; ++id) {
    const int64_t tile = id / kTile;
    if (tile == last / 2) rows[0][id] += 12;
    if (tile == last) rows[1][id] += 12;
    if (id % kTile == tile * 37 % kTile) rows[2][id] = 9;
    if (id % kTile == kTile - 1) rows[3][id] = 9 + static_cast<double>(tile) / 128;
  }
  rows.emplace_back(vocab, 1.5);
  return rows;
}

std::vector<Row> finite_patterns(int64_t vocab) {
  std::vector<Row> rows;
  for (const Pattern pattern :
       {Pattern::kFlat, Pattern::kPeaked, Pattern::kTied, Pattern::kAscending, Pattern::kDescending,
        Pattern::kNarrow, Pattern::kNegative}) {
    rows.push_back(make_row(pattern, vocab));
  }
  return rows;
}

LinearCall with_each_filter(DType dtype, const std::vector<Row>& rows) {
  return head_giving(dtype, rows, kFilters * std::ssize(rows));
}

TEST_P(LinearSample, TakesThePathOfLinearLogp) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t hidden : kHiddenSizes) {
      const LinearCall head = exact_head(dtype, 3, hidden, 10);
      EXPECT_EQ(plan_linear_sample(head.inputs()).path, plan_linear_logp(head.inputs()).path);
    }
  }
}

TEST_P(LinearSample, EverySettingInEveryTypeAndHiddenSize) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t hidden : kHiddenSizes) {
      const LinearCall head = exact_head(dtype, 44, hidden, 1301);
      const SampleCall call = call_on(head, varied_settings());
      ASSERT_NO_FAULT(check(head, call));
      ASSERT_NO_FAULT(check(head, ranked(call, 64, 2)));
    }
  }
}

TEST_P(LinearSample, ScalarSettingsAndSeeds) {
  const LinearCall head = exact_head(kBFloat16, 3, kFusedHidden, 1301);
  SampleCall call = call_on(head);
  call.seeds = {7};
  call.offsets = {3};
  for (const Settings& settings : varied_settings()) {
    call.settings = {settings};
    ASSERT_NO_FAULT(check(head, call));
  }
}

TEST_P(LinearSample, EveryWidthAroundATile) {
  for (const int64_t vocab : {1, 2, 7, 255, 256, 257, 513}) {
    const LinearCall head = with_each_filter(DType::kFloat16, tile_rows(vocab));
    const SampleCall call = call_on(head, filters());
    ASSERT_NO_FAULT(check(head, call));
    ASSERT_NO_FAULT(check(head, ranked(call, 300, 3)));
  }
  const LinearCall smallest = exact_head(kBFloat16, 1, 1, 1);
  ASSERT_NO_FAULT(check(smallest, ranked(call_on(smallest), 2, 2)));
}

TEST_P(LinearSample, EveryKindOfRowUnderEveryFilter) {
  for (const std::vector<Row>& rows : {tile_rows(3001), finite_patterns(3001)}) {
    const LinearCall head = with_each_filter(kBFloat16, rows);
    const SampleCall call = call_on(head, filters());
    ASSERT_NO_FAULT(check(head, call));
    ASSERT_NO_FAULT(check(head, ranked(call, 20, 2)));
    ASSERT_NO_FAULT(check(head, ranked(call, 1024, 0)));
  }
  const LinearCall head = head_giving(kBFloat16, tile_rows(3001), 5);
  ASSERT_NO_FAULT(check(head, ranked(call_on(head, filters()), 0, 64)));
}

TEST_P(LinearSample, GivesTheTokensAndListsOfSample) {
  const LinearCall head = exact_head(kBFloat16, 7 * kFilters, kFusedHidden, 1301);
  const SampleCall call = ranked(call_on(head, filters()), 64, 8);
  const SampleResult got = run(head, call);
  const SampleResult want = run(call);
  EXPECT_EQ(got.token, want.token);
  EXPECT_EQ(got.support, want.support);
  EXPECT_EQ(got.top_tokens, want.top_tokens);
}

TEST_P(LinearSample, EqualLogitsLeaveTheLowestIds) {
  const LinearCall head = head_giving(kBFloat16, {Row(kMediumVocab, 1.5)}, 3);
  SampleCall call = ranked(call_on(head, {{.top_k = 50}}), 64, 0);
  call.words = {0, word_for(0.51), -1};
  const SampleResult result = run(head, call);
  std::vector<int32_t> lowest(64);
  std::iota(lowest.begin(), lowest.end(), 0);
  EXPECT_EQ(std::vector(result.support.begin(), result.support.begin() + 64), lowest);
  EXPECT_EQ(result.support_size, std::vector<int32_t>(3, kMediumVocab));
  EXPECT_EQ(result.token, (std::vector<int64_t>{0, 32, 63}));
  EXPECT_NEAR(result.logp[1], -std::log(64), 1e-6);
}

TEST_P(LinearSample, TheSmallestAndLargestUniformNumbers) {
  const LinearCall head = head_giving(kBFloat16, tile_rows(700), 2 * 5 * kFilters);
  SampleCall call = call_on(head, filters());
  call.words = {0, -1};
  ASSERT_NO_FAULT(check(head, call));
}

TEST_P(LinearSample, TakesBiasScaleAndCap) {
  for (int i = 0; i < 3; ++i) {
    for (const int64_t hidden : kHiddenSizes) {
      LinearCall head = exact_head(kFloatTypes.at(i), 2 * kFilters, hidden, 601);
      head.bias = exact_bias(kFloatTypes.at(2 - i), 601);
      SampleCall call = call_on(head, filters());
      call.scale = 0.3;
      ASSERT_NO_FAULT(check(head, call));
      call.softcap = 5;
      ASSERT_NO_FAULT(check(head, call));
      call.scale = 1;
      ASSERT_NO_FAULT(check(head, ranked(call, 64, 2)));
    }
  }
}

TEST_P(LinearSample, ABiasOfMinusInfinityBansWholeTiles) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall head = exact_head(kBFloat16, kFilters, hidden, 1100);
    Row bias(1100, -kInf);
    bias[600] = bias[601] = bias[1023] = 0;
    head.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
    SampleCall call = call_on(head, filters());
    ASSERT_NO_FAULT(check(head, call));
    ASSERT_NO_FAULT(check(head, ranked(call, 8, 5)));
    call.softcap = 2;
    ASSERT_NO_FAULT(check(head, ranked(call, 8, 5)));
  }
}

TEST_P(LinearSample, PaddingIsNeverDrawnAndMayHoldNaN) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall head = exact_head(kBFloat16, kFilters, hidden, 800);
    for (const double padding : {50.0, kNotANumber}) {
      Row bias(800, padding);
      std::fill_n(bias.begin(), 301, 0);
      head.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
      SampleCall call = call_on(head, filters());
      call.vocab_size = 301;
      ASSERT_NO_FAULT(check(head, call));
      ASSERT_NO_FAULT(check(head, ranked(call, 512, 2)));
    }
  }
}

TEST_P(LinearSample, AFailedRowSpoilsNoOther) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall head = exact_head(kBFloat16, 28, hidden, 700);
    std::vector<Row> states(4, Row(hidden, 0.25));
    states[1][hidden - 1] = kNotANumber;
    states[2][0] = kInf;
    head.hidden = {kBFloat16, states, Layout::dense(28, hidden)};
    const SampleCall call = call_on(head, {{},
                                           {.top_k = 50},
                                           {.top_p = 0.9},
                                           {.top_p = 7},
                                           {.temperature = -1},
                                           {.min_p = kNotANumber},
                                           {.temperature = 0}});
    ASSERT_NO_FAULT(check(head, call));
    ASSERT_NO_FAULT(check(head, ranked(call, 64, 2)));
  }
}

TEST_P(LinearSample, OneBadLogitOrNoFiniteOneFailsTheRow) {
  LinearCall head = exact_head(kBFloat16, kFilters, kFusedHidden, 700);
  std::vector<Row> biases{Row(700), Row(700), Row(700, -kInf)};
  biases[0][699] = kNotANumber;
  biases[1][300] = kInf;
  for (const Row& bias : biases) {
    head.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
    const SampleCall call = call_on(head, filters());
    ASSERT_NO_FAULT(check(head, call));
    ASSERT_NO_FAULT(check(head, ranked(call, 4, 2)));
  }
}

TEST_P(LinearSample, EachTurnTakesItsOwnRowsSettingsAndStreams) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall head = exact_head(kBFloat16, on_gpu() ? 600 : 270, hidden, 300);
    head.least_workspace = true;
    SampleCall call = call_on(head, filters());
    call.offsets = {0, 1, 2};
    call.style = {.reals = DType::kFloat64, .stride = 3};
    ASSERT_NO_FAULT(check(head, ranked(call, 20, 1)));
    call.seeds = {7};
    ASSERT_NO_FAULT(check(head, call));
  }
}

TEST_P(LinearSample, AMissingOffsetFollowsTheHiddenRow) {
  for (const int64_t hidden : kHiddenSizes) {
    // Every row has the same flat logits and the same seed, and the states repeat after 7 rows.
    LinearCall head = exact_head(kBFloat16, 280, hidden, 700);
    head.weight = {kBFloat16, {Row(hidden)}, Layout::dense(700, hidden)};
    head.least_workspace = true;
    SampleCall call = call_on(head);
    call.seeds = {7, 7};
    call.offsets = {};
    const std::vector<int64_t> token = run(head, call).token;
    EXPECT_GE(std::set(token.begin(), token.end()).size(), 6);
    EXPECT_TRUE(std::equal(token.begin() + 7, token.end(), token.begin()));
  }
}

TEST_P(LinearSample, ReadsEveryLayout) {
  LinearCall dense = exact_head(DType::kFloat16, 12, 16, 40);
  dense.bias = exact_bias(DType::kFloat16, 40);
  dense.least_workspace = true;
  const SampleCall call = call_on(dense, filters());
  LinearCall head = dense;
  for (const auto& layouts : {matrix_layouts(DType::kFloat16, 12, 16), sliced_layouts(16)}) {
    for (const Layout& layout : layouts) {
      head.hidden = dense.hidden.with(layout);
      ASSERT_NO_FAULT(check(head, call));
    }
  }
  head.bias = dense.bias->with({{1, 40}, {0, -3}, 1});
  for (const Layout& layout : matrix_layouts(DType::kFloat16, 40, 16)) {
    head.weight = dense.weight.with(layout);
    ASSERT_NO_FAULT(check(head, call));
  }
}

// These products round, so their order shows.
TEST_P(LinearSample, AgreesWithTheTrainerAtAnyBatchSize) {
  for (const DType dtype : kFloatTypes) {
    LinearCall trained = linear_call(dtype, on_gpu() ? 600 : 40, 328, 777);
    if (dtype == DType::kFloat16) trained = with_bias(trained, dtype);
    SampleCall call = ranked(call_on(trained, filters()), 0, 2);
    if (dtype == DType::kFloat16) call.softcap = 30;
    for (const int64_t batch : {1, 8, 33, 64, 65, 130, 257, 600}) {
      if (batch > trained.hidden.rows()) break;
      LinearCall head = trained;
      head.hidden = trained.hidden.first(batch);
      ASSERT_NO_FAULT(check_trainer(trained, call, run(head, call))) << "batch " << batch;
      ASSERT_NO_FAULT(check_trainer(trained, call, run(head, ranked(call, 0, 0))));
    }
  }
}

TEST_P(LinearSample, TheFusedPathIsBatchInvariant) {
  if (!on_hopper()) GTEST_SKIP() << "only Hopper has the fused path";
  const LinearCall whole = linear_call(kBFloat16, 600, 328, 3001);
  for (const int64_t max_support : {0, 64}) {
    const SampleCall call = ranked(call_on(whole, filters()), max_support, 0);
    const SampleResult want = run(whole, call);
    for (const int64_t batch : {1, 11, 64, 65, 130, 257, 600}) {
      LinearCall head = whole;
      head.hidden = whole.hidden.first(batch);
      head.least_workspace = true;
      const SampleResult got = run(head, call);
      ASSERT_EQ(got.token, std::vector(want.token.begin(), want.token.begin() + batch));
      ASSERT_NO_FAULT(same_bits("logp", got.logp, want.logp)) << "batch " << batch;
      ASSERT_NO_FAULT(same_bits("unfiltered_logp", got.unfiltered_logp, want.unfiltered_logp));
    }
  }
}

TEST_P(LinearSample, RefusesBadArgumentsByName) {
  const LinearCall head = exact_head(kBFloat16, 2, kFusedHidden, 300);
  const int64_t bytes = plan_linear_sample(head.inputs()).minimum_bytes;
  const std::shared_ptr<std::byte> memory = allocate(bytes);
  const auto expect_refusal = [&](const LinearInputs& inputs, const SampleOptions& options,
                                  int64_t room, const char* words) {
    const auto call = [&](const SampleOutputs& out) {
      linear_sample(inputs, out, {memory.get(), static_cast<size_t>(room)}, options);
    };
    EXPECT_THAT([&] { collect(2, {}, call); }, ThrowsMessage<InvalidArgument>(testing::AllOf(
                                                   HasSubstr("linear_sample"), HasSubstr(words))));
  };
  expect_refusal(head.inputs(), {}, bytes - 1, "the workspace must hold at least");
  expect_refusal(head.inputs(), {.top_p = 1.5}, bytes, "top_p");
  expect_refusal(head.inputs(), {.vocab_size = 301}, bytes, "vocab_size");
  expect_refusal(head.inputs(), {.max_support = kMaxSupport + 1}, bytes, "max_support");
  expect_refusal(head.inputs(), {.top_n = 2}, bytes, "top_tokens");
  const LinearCall wider = exact_head(kBFloat16, 2, kOddHidden, 300);
  expect_refusal({head.hidden.view, wider.weight.view}, {}, bytes, "weight");
}

TEST_P(LargeLinearSample, RealVocabularies) {
  for (const int64_t vocab : {50257, 151936}) {
    for (const std::vector<Row>& rows : {tile_rows(vocab), finite_patterns(vocab)}) {
      const LinearCall head =
          on_gpu() ? with_each_filter(kBFloat16, rows) : head_giving(kBFloat16, rows, kFilters);
      const SampleCall call = call_on(head, filters());
      ASSERT_NO_FAULT(check(head, call));
      if (!on_gpu()) return;  // A CPU hands the logits to `sample`, which has its own such tests.
      ASSERT_NO_FAULT(check(head, ranked(call, vocab == 50257 ? 64 : 512, 8)));
    }
  }
}

// A warp's rows must all have a small top-k, and the chip must take the tiles in several rounds.
TEST_P(LargeLinearSample, LogitsThatAreNotStoredChangeNothing) {
  if (!on_hopper()) GTEST_SKIP() << "only Hopper leaves any out";
  constexpr int64_t kVocab = 70001;
  const std::vector<Settings> small{
      {.top_k = 1}, {.top_k = 3}, {.temperature = 1.5, .top_k = 64}, {.top_k = 50, .top_p = 0.9}};
  for (const std::vector<Row>& rows : {tile_rows(kVocab), finite_patterns(kVocab)}) {
    LinearCall head = head_giving(kBFloat16, rows, std::ssize(rows) == 5 ? 100 : 150);
    head.stale = 0x7F;  // 3e38 wins if it is read for a logit, where a NaN would be passed over.
    LinearCall few = head;  // These have all their logits stored.
    few.hidden = head.hidden.first(28);
    SampleCall capped = call_on(head, small);
    capped.softcap = 30;
    const SampleCall plain = call_on(head, small);
    for (const SampleCall& call : {plain, ranked(plain, 512, 64), ranked(capped, 16, 2)}) {
      ASSERT_NO_FAULT(check(head, call));
      ASSERT_NO_FAULT(same_bits("logp", run(few, call).logp, run(head, call).logp));
    }
  }
}

TEST_P(LargeLinearSample, RealHiddenSizesAndMoreTilesThanTheChipHoldsAtOnce) {
  for (const auto& [tokens, hidden, vocab] :
       {std::tuple(1, 896, 40001), {33, 2880, 500}, {530, 136, 6001}}) {
    const LinearCall head = on_gpu() ? exact_head(kBFloat16, tokens, hidden, vocab)
                                     : exact_head(kBFloat16, 3, hidden, 300);
    ASSERT_NO_FAULT(check(head, ranked(call_on(head, filters()), 64, 1)));
  }
}

}  // namespace
}  // namespace rollmark::test
