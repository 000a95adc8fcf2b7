#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "kernels/sample_check.h"
#include "kernels/suite.h"
#include "rollmark/error.h"

namespace rollmark::test {
namespace {

class SampleRanked : public BackendTest {
 protected:
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped() || device().kind != DeviceKind::kXpu) return;
    EXPECT_THROW(run({.logits = {DType::kFloat32, {{0}}}, .top_n = 1}), Unavailable);
    GTEST_SKIP() << "the SYCL back end refuses max_support and top_n";
  }
};
using LargeSampleRanked = SampleRanked;
ON_EVERY_BACKEND(SampleRanked);
ON_EVERY_BACKEND(LargeSampleRanked);

// Where the counts of rows and settings share no factor, each pair comes up once.
SampleCall each_with_each(DType dtype, const std::vector<Row>& rows,
                          const std::vector<Settings>& settings) {
  const int64_t count = std::ssize(rows) * std::ssize(settings);
  return {{dtype, rows, Layout::dense(count, std::ssize(rows[0]))}, settings, random_words(count)};
}

// One for each way to a threshold.
std::vector<Settings> few_settings() {
  return {{.temperature = 0}, {},
          {.top_k = 2},       {.top_k = 50, .top_p = 0.9},
          {.top_k = 700},     {.temperature = 0.7, .top_p = 0.9},
          {.min_p = 0.05}};
}

TEST_P(SampleRanked, EqualLogitsLeaveTheLowestIds) {
  const SampleCall call{
      .logits = {DType::kBFloat16, {Row(kMediumVocab, 1.5)}, Layout::repeated(3, kMediumVocab)},
      .settings = {{.top_k = 50}},
      .words = {0, word_for(0.51), -1},
      .max_support = 64};
  const SampleResult result = run(call);
  std::vector<int32_t> lowest(64);
  std::iota(lowest.begin(), lowest.end(), 0);
  EXPECT_EQ(std::vector(result.support.begin(), result.support.begin() + 64), lowest);
  EXPECT_EQ(result.support_size, std::vector<int32_t>(3, kMediumVocab));
  EXPECT_EQ(result.token, (std::vector<int64_t>{0, 32, 63}));
  EXPECT_NEAR(result.logp[1], -std::log(64), 1e-6);
}

TEST_P(SampleRanked, ListsOutlastTheVocabulary) {
  const SampleResult result = run({.logits = {DType::kFloat32, {{-kInf, 1, -kInf, 2, 9}}},
                                   .vocab_size = 4,
                                   .max_support = 5,
                                   .top_n = 5});
  EXPECT_EQ(result.support, (std::vector<int32_t>{3, 1, -1, -1, -1}));
  EXPECT_EQ(result.support_size, std::vector<int32_t>{2});
  EXPECT_EQ(result.top_tokens, (std::vector<int64_t>{3, 1, 0, 2, -1}));
  EXPECT_EQ(result.top_logp[2], -kInf);
  EXPECT_EQ(result.top_logp[4], -kInf);
}

// The smallest call in which a team of blocks takes each way to a threshold.
TEST_P(SampleRanked, OneRowUnderEveryKindOfFilter) {
  SampleCall call =
      each_with_each(DType::kBFloat16, {make_row(Pattern::kPeaked, kMediumVocab)}, few_settings());
  ASSERT_NO_FAULT(check(call));
  call.max_support = 512;
  call.top_n = 2;
  ASSERT_NO_FAULT(check_ranked(call));
}

TEST_P(SampleRanked, EveryPatternUnderEveryKindOfFilter) {
  const std::vector<Row> rows = pattern_rows(kMediumVocab);
  for (const auto& [dtype, max_support, top_n] : {std::tuple(DType::kBFloat16, 64, 8),
                                                  {DType::kFloat16, 20, 0},
                                                  {DType::kFloat32, 1024, 2}}) {
    SampleCall call = each_with_each(dtype, rows, few_settings());
    call.max_support = max_support;
    call.top_n = top_n;
    ASSERT_NO_FAULT(check_ranked(call));
  }
}

TEST_P(SampleRanked, FailedRowsListNothing) {
  std::vector<Row> rows(5, make_row(Pattern::kPeaked, 1025));
  rows[1] = Row(1025, -kInf);
  rows[2][7] = kNotANumber;
  rows[3][1024] = kInf;
  SampleCall call = each_with_each(DType::kFloat16, rows, {{.top_k = 50}, {.top_p = 7}, {}});
  call.max_support = 600;
  call.top_n = 3;
  ASSERT_NO_FAULT(check_ranked(call));
}

TEST_P(SampleRanked, RandomCalls) {
  std::mt19937_64 random(16);
  const auto one_of = [&](const auto& values) { return values[random() % std::size(values)]; };
  const std::vector<Settings> settings = varied_settings();
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t columns = trial % 6 == 0 ? kMediumVocab : one_of(kSmallVocabs);
    const auto row = [&] {
      return make_row(static_cast<Pattern>(random() % kPatterns), columns, random());
    };
    SampleCall call = each_with_each(one_of(kFloatTypes), {row(), row()},
                                     {one_of(settings), one_of(settings), one_of(settings)});
    call.max_support = one_of(std::array{0, 1, 2, 50, 513, 1024});
    call.top_n = one_of(std::array{call.max_support == 0 ? 1 : 0, 5, 64});
    if (trial % 3 == 1) call.softcap = 30;
    if (trial % 4 == 1) call.vocab_size = columns - columns / 9;
    if (trial % 5 == 1) call.words = call.offsets = {};
    ASSERT_NO_FAULT(check_ranked(call)) << "trial " << trial;
  }
}

TEST_P(LargeSampleRanked, RealVocabulariesAndEveryLaunchShape) {
  for (const auto& [dtype, columns] :
       {std::pair(DType::kBFloat16, 151936), {DType::kFloat32, 50257}, {DType::kFloat16, 262145}}) {
    const std::vector<Row> rows = pattern_rows(columns, 6);
    const Logits logits(dtype, rows, Layout::dense(on_gpu() ? 140 : 6, columns));
    for (const int64_t batch : {6, 42, 140}) {
      if (batch > logits.rows()) break;
      ASSERT_NO_FAULT(check_ranked(
          {.logits = logits.first(batch),
           .settings = batch == 6 ? std::vector<Settings>{{.top_p = 0.9}} : few_settings(),
           .words = random_words(batch),
           .softcap = batch == 42 ? std::optional(30.0) : std::nullopt,
           .max_support = batch == 42 ? 1024 : 512,
           .top_n = 8}));
    }
  }
}

}  // namespace
}  // namespace rollmark::test
