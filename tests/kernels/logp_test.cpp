#include <algorithm>
#include <cmath>
#include <numbers>

#include "kernels/logp_call.h"
#include "kernels/suite.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(Logp);
KERNEL_SUITE(LargeLogp);

TEST_P(Logp, MatchesFloat64) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t columns : kSmallVocabs) {
      ASSERT_NO_FAULT(check(call_on_patterns(dtype, columns)));
    }
  }
}

TEST_P(LargeLogp, MatchesFloat64) {
  for (const int64_t columns : kLargeVocabs) {
    // Fewer patterns as the rows grow, most of all on the CPU, which runs once for each target.
    const int count =
        std::min(kPatterns, 1 + static_cast<int>((on_gpu() ? 3000000 : 400000) / columns));
    const std::vector<Row> rows = pattern_rows(columns, count);
    for (const DType dtype : kFloatTypes) {
      ASSERT_NO_FAULT(check({{dtype, rows}, spread_ids(columns, count), {0.7}}));
    }
  }
}

TEST_P(Logp, TakesEveryCombinationOfOptions) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 2051);
    call.ids = spread_ids(1500, kPatterns);
    for (int options = 0; options < 16; ++options) {
      call.entropy = (options & 1) != 0;
      call.softcap = (options & 2) != 0 ? std::optional(30.0) : std::nullopt;
      call.vocab_size = (options & 4) != 0 ? std::optional(1500) : std::nullopt;
      call.temperature = (options & 8) != 0 ? Row{0.7, 1, 2.5} : Row{1.3};
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Logp, ScalesBeforeTheCap) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 1025);
    call.temperature = {0.7, 0, 2.5};
    for (const double scale : {0.0625, 0.3, 3.0}) {
      for (const std::optional<double> softcap : {std::optional<double>(), std::optional(5.0)}) {
        call.scale = scale;
        call.softcap = softcap;
        ASSERT_NO_FAULT(check(call));
        ASSERT_NO_FAULT(check_gradient(call, {{1, -2.5}, {0.5}}));
      }
    }
  }
}

TEST_P(Logp, TemperatureZeroScoresAsOne) {
  LogpCall call = call_on_patterns(DType::kBFloat16, 1025);
  const LogpResult at_one = run(call);
  const Row gradient_at_one = gradient(call, {{1}, {0.5}});
  for (const Row& temperature : {Row{0}, Row{0, 1, -0.0}}) {
    call.temperature = temperature;
    ASSERT_NO_FAULT(check_bits(call, at_one));
    ASSERT_NO_FAULT(same_gradient(gradient(call, {{1}, {0.5}}), gradient_at_one));
  }
}

// Scaling before the maximum is subtracted would lose the narrow and the negative rows.
TEST_P(Logp, TakesExtremeTemperatures) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 1025);
    for (const double temperature : {1e-30, 1e-3, 0.01, 100.0, 1e30}) {
      call.temperature = {temperature};
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Logp, TakesHugeLogits) {
  std::vector<Row> rows = pattern_rows(2051, 4);
  rows[0][2050] = 1e30;
  rows[1][0] = rows[1][1500] = 1e30;
  rows[2].assign(2051, -1e30);
  for (double& logit : rows[3]) logit *= 1e30;
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    LogpCall call{{dtype, rows, Layout::dense(8, 2051)}, {2050, 0, 7, 2050, 3, 3, 3, 3}};
    ASSERT_NO_FAULT(check(call));
    call.temperature = {0.7};
    ASSERT_NO_FAULT(check(call));
    call.softcap = 30;
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(Logp, SelectsEveryColumn) {
  constexpr int64_t kColumns = 131;
  std::vector<int64_t> ids(kColumns);
  for (int64_t i = 0; i < kColumns; ++i) ids[i] = i;
  for (const DType dtype : kFloatTypes) {
    ASSERT_NO_FAULT(
        check({{dtype, pattern_rows(kColumns, 1), Layout::dense(kColumns, kColumns)}, ids}));
  }
}

TEST_P(Logp, RaggedLastTileDoesNotCountAsZero) {
  for (const DType dtype : kFloatTypes) {
    const LogpResult result = run({{dtype, {Row(129920, -20)}}, {129919}});
    EXPECT_NEAR(result.logp[0], -std::log(129920), 2e-5) << to_string(dtype);
    EXPECT_NEAR(result.entropy[0], std::log(129920), 2e-5) << to_string(dtype);
  }
}

TEST_P(Logp, OneFiniteLogitIsCertain) {
  Row row(100000, -kInf);
  row[50000] = 10;
  for (const DType dtype : kFloatTypes) {
    SCOPED_TRACE(to_string(dtype));
    const LogpCall call{{dtype, {row}}, {50000}};
    const LogpResult result = run(call);
    EXPECT_EQ(result.logp[0], 0);
    EXPECT_EQ(result.entropy[0], 0);
    EXPECT_TRUE(gradient(call, {{1}, {1}}) == Row(row.size(), 0));
  }
}

TEST_P(Logp, ImpossibleTokensAddNoEntropy) {
  const Upstreams both{{1}, {1}};
  for (const DType dtype : kFloatTypes) {
    const LogpCall call{{dtype, {{0, 0, -kInf}}, Layout::dense(2, 3)}, {0, 2}};
    const LogpResult result = run(call);
    EXPECT_NEAR(result.entropy[0], std::numbers::ln2, 1e-6) << to_string(dtype);
    EXPECT_EQ(result.logp[1], -kInf) << to_string(dtype);
    ASSERT_NO_FAULT(check_gradient(call, both));
  }
  const LogpCall widest{{DType::kFloat16, {{65504, -65504}}, Layout::dense(2, 2)}, {0, 1}};
  EXPECT_EQ(run(widest).entropy, (std::vector<float>{0, 0}));
  ASSERT_NO_FAULT(check(widest));
  ASSERT_NO_FAULT(check_gradient(widest, both));
}

TEST_P(Logp, SkippedRowsGiveZero) {
  const Row good = make_row(Pattern::kPeaked, 1025);
  const Row bad(1025, kNotANumber);
  for (const DType dtype : kFloatTypes) {
    LogpCall call{{dtype, {good, bad, good, bad, good}}, {5, 1 << 20, 7, -100, 9}};
    call.mask = {1, 0, 1, 1, 0};
    ASSERT_NO_FAULT(check(call));
    ASSERT_NO_FAULT(check_gradient(call, {{1, kNotANumber, 2, kInf, 3}, {0.5}}));

    // Another ignore index may lie inside the vocabulary, and makes -100 an id like any other.
    call.mask = {};
    call.ignore_index = 7;
    call.ids = {5, 7, 7, 7, -100};
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(Logp, BadIdsAndTemperaturesSpoilTheirRowAlone) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 1025, 8);
    call.vocab_size = 1000;
    // The last would be a good id if it were cut to 32 bits.
    call.ids = {3, -1, 999, 1000, 1025, INT64_MIN, INT64_MAX, (int64_t{1} << 32) + 3};
    ASSERT_NO_FAULT(check(call));
    ASSERT_NO_FAULT(check_gradient(call, {{1}}));

    call.ids = {3};
    call.temperature = {1, 1e-40, -1, kNotANumber, kInf, 1, 0.5, 2};
    ASSERT_NO_FAULT(check(call));
    ASSERT_NO_FAULT(check_gradient(call, {{1}}));
  }
}

TEST_P(Logp, OneBadLogitSpoilsItsRowAlone) {
  std::vector<Row> rows;
  for (const Pattern pattern : {Pattern::kFlat, Pattern::kSparse}) {
    const Row good = make_row(pattern, kMediumVocab);
    for (const int64_t column : {int64_t{0}, int64_t{5000}, kMediumVocab - 2}) {
      for (const double bad : {kNotANumber, kInf}) rows.emplace_back(good)[column] = bad;
    }
    rows.push_back(good);
  }
  rows.emplace_back(kMediumVocab, -kInf);
  for (const DType dtype : kFloatTypes) {
    LogpCall call{{dtype, rows}, {kMediumVocab - 1}};
    ASSERT_NO_FAULT(check(call));
    call.entropy = false;
    ASSERT_NO_FAULT(check(call));
    // The cap makes both infinities finite, and must leave NaN as it is.
    call.softcap = 5;
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(Logp, PaddingDoesNotCount) {
  for (const int64_t vocab_size : {1, 1023, 1024, 1029}) {
    std::vector<Row> rows = pattern_rows(vocab_size, 2);
    rows[0].resize(2051, kNotANumber);
    rows[1].resize(2051, 1000);
    for (const DType dtype : kFloatTypes) {
      const LogpCall call{
          .logits = {dtype, rows}, .ids = {vocab_size - 1, 0}, .vocab_size = vocab_size};
      ASSERT_NO_FAULT(check(call));
      ASSERT_NO_FAULT(check_gradient(call, {{1}, {0.5}}));
    }
  }
}

TEST_P(Logp, NeedsNoSummary) {
  const LogpCall call = call_on_patterns(DType::kBFloat16, 1025);
  Operands operands(call.logits, {});
  const DeviceTensor logp = output_buffer(DType::kFloat32, kPatterns);
  selected_logp(call.logits.view, operands.integers(call.ids), {logp.view()});
  ASSERT_NO_FAULT(same_bits("logp", logp.read_as<float>(), run(call).logp));
}

TEST_P(Logp, EmptyBatchWritesNothing) {
  const LogpCall call{{DType::kFloat16, {Row(7)}, Layout::dense(0, 7)}, {0}};
  EXPECT_TRUE(run(call).logp.empty());
  EXPECT_TRUE(gradient(call, {{1}}).empty());
}

}  // namespace
}  // namespace rollmark::test
