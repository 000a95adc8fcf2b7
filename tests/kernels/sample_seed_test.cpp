#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "kernels/layouts.h"
#include "kernels/sample_check.h"
#include "kernels/suite.h"
#include "reference/sampling.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(SampleSeeds);
KERNEL_SUITE(LargeSampleSeeds);

std::vector<int64_t> counting(int64_t count) {
  std::vector<int64_t> values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

size_t distinct(const std::vector<int64_t>& tokens) {
  return std::set(tokens.begin(), tokens.end()).size();
}

// Equal rows so flat that two independent draws hardly ever meet.
Logits equal_rows(int64_t rows) {
  return {DType::kBFloat16, {Row(4099, 0)}, Layout::repeated(rows, 4099)};
}

// A row for each setting, each with its own seed and offset.
SampleCall mixed_call(DType dtype, int64_t columns, int patterns) {
  const std::vector<Settings> settings = varied_settings();
  const int64_t rows = std::ssize(settings);
  std::vector<Row> values = pattern_rows(columns, patterns);
  for (int64_t i = patterns; i < rows; ++i) values.push_back(values[i - patterns]);
  return {.logits = {dtype, values},
          .settings = settings,
          .seeds = random_words(rows),
          .offsets = counting(rows)};
}

Fault check_batch_sizes(SampleCall call, int64_t most) {
  const SampleResult want = run(call);
  const Logits all = call.logits.with(Layout::dense(most, call.logits.columns()));
  Fault fault = check(call, want);
  for (const int64_t rows : kBatchSizes) {
    call.logits = all.first(rows);
    if (fault.empty() && rows <= most) fault = check_bits(call, want);
  }
  return fault;
}

// Pearson's statistic as a standard normal (Wilson and Hilferty). Neighbouring columns are pooled
// until they expect 20 draws.
double chi_square_score(const std::vector<int64_t>& tokens, const Row& logp) {
  Row counts(logp.size());
  for (const int64_t token : tokens) {
    if (logp.at(token) == -kInf) return kInf;
    ++counts[token];
  }
  double statistic = 0;
  double freedom = -1;
  double expected = 0;
  double seen = 0;
  for (size_t i = 0; i < logp.size(); ++i) {
    expected += std::exp(logp[i]) * static_cast<double>(tokens.size());
    seen += counts[i];
    if (expected < 20) continue;
    statistic += (seen - expected) * (seen - expected) / expected;
    ++freedom;
    expected = seen = 0;
  }
  const double variance = 2 / (9 * freedom);
  return (std::cbrt(statistic / freedom) - 1 + variance) / std::sqrt(variance);
}

TEST_P(SampleSeeds, EachRowGivesWhatItsSeedGivesAlone) {
  SampleCall call{.logits = equal_rows(4), .seeds = {7, -1, int64_t{7} << 32, 0}, .offsets = {3}};
  const SampleResult together = run(call);
  ASSERT_NO_FAULT(check(call, together));
  EXPECT_EQ(distinct(together.token), 4);
  for (int row = 0; row < 4; ++row) {
    const SampleCall alone{
        .logits = equal_rows(1), .seeds = {call.seeds[row], 0}, .offsets = call.offsets};
    EXPECT_EQ(run(alone).token[0], together.token[row]) << "row " << row;
  }
  call.seeds = {7, 7};
  EXPECT_EQ(run(call).token, std::vector(4, together.token[0]));
}

TEST_P(SampleSeeds, OneSeedGivesEachRowItsOwnStream) {
  const SampleCall call{.logits = equal_rows(16), .seeds = {42}};
  const SampleResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_GE(distinct(result.token), 15);

  Operands operands(call.logits, {});
  TensorView scalar = operands.integers(call.seeds);
  scalar.rank = 0;
  EXPECT_EQ(run(call.logits, {.seed = scalar, .offset = 0}).token, result.token);
}

TEST_P(SampleSeeds, OnlyTheSameOffsetRepeatsTheDraw) {
  SampleCall call{.logits = equal_rows(16), .seeds = counting(16), .offsets = {5}};
  const SampleResult first = run(call);
  ASSERT_NO_FAULT(check_bits(call, first));
  call.offsets = {5, 5};
  ASSERT_NO_FAULT(check_bits(call, first));
  for (const int64_t offset : {int64_t{6}, (int64_t{1} << 32) + 5}) {
    call.offsets = {offset};
    const SampleResult other = run(call);
    ASSERT_NO_FAULT(check(call, other));
    EXPECT_NE(other.token, first.token);
  }
}

// One uniform number for all would draw the same column, or its neighbour, from each of these rows.
TEST_P(SampleSeeds, WithNoOffsetOtherLogitsGetAnIndependentDraw) {
  constexpr int64_t kColumns = 200;
  // They share their largest logit, their sum and every other symmetric function.
  std::vector<Row> rows;
  for (int64_t i = 0; i < 1000; ++i) {
    Row& row = rows.emplace_back(kColumns, 0);
    row[i % 100] = 0x1p-6;
    row[100 + i / 100] = -0x1p-6;
  }
  for (const DType dtype : kFloatTypes) {
    const SampleCall call{.logits = {dtype, rows}, .seeds = {7, 7}, .offsets = {}};
    EXPECT_LT(std::abs(chi_square_score(run(call).token, Row(kColumns, -std::log(kColumns)))), 4);
  }
}

TEST_P(SampleSeeds, WithNoOffsetTheSameLogitsGetTheSameDraw) {
  for (const DType dtype : kFloatTypes) {
    SampleCall call = mixed_call(dtype, 5003, kPatterns);
    call.offsets = {};
    call.vocab_size = 4999;
    const SampleResult want = run(call);
    ASSERT_NO_FAULT(check(call, want));
    for (const Layout& layout : matrix_layouts(dtype, call.logits.rows(), 5003)) {
      call.logits = call.logits.with(layout);
      call.threads = call.threads % 3 + 1;
      ASSERT_NO_FAULT(check_bits(call, want));
    }
  }
  // A team of blocks reads the offset from where one of them then writes the token.
  SampleCall call = mixed_call(DType::kBFloat16, kMediumVocab, 3);
  call.offsets = {};
  ASSERT_NO_FAULT(check_batch_sizes(call, 33));
}

TEST_P(SampleSeeds, ScalesBeforeTheCap) {
  for (const DType dtype : kFloatTypes) {
    SampleCall call = mixed_call(dtype, 2051, 3);
    for (const double scale : {0.3, 2.0}) {
      call.scale = scale;
      call.softcap = {};
      ASSERT_NO_FAULT(check(call));
      call.softcap = 8;
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(SampleSeeds, SameBitsAtEveryBatchSize) {
  for (const DType dtype : kFloatTypes) {
    ASSERT_NO_FAULT(check_batch_sizes(mixed_call(dtype, 1025, kPatterns), 300));
  }
  ASSERT_NO_FAULT(check_batch_sizes(mixed_call(DType::kBFloat16, kMediumVocab, 3), 70));
}

TEST_P(LargeSampleSeeds, SameBitsAtEveryBatchSize) {
  for (const DType dtype : kFloatTypes) {
    const SampleCall call = mixed_call(dtype, on_gpu() ? 50257 : kMediumVocab, kPatterns);
    ASSERT_NO_FAULT(check_batch_sizes(call, on_gpu() ? 300 : 33));
  }
  if (on_gpu()) {
    ASSERT_NO_FAULT(check_batch_sizes(mixed_call(DType::kBFloat16, 262145, 2), 300));
  }
}

TEST_P(SampleSeeds, SameBitsInEveryLayoutAndOnAnyThreads) {
  for (const DType dtype : kFloatTypes) {
    SampleCall call = mixed_call(dtype, 2051, 3);
    const SampleResult want = run(call);
    std::vector<Layout> layouts = matrix_layouts(dtype, call.logits.rows(), 2051);
    for (const Layout& layout : sliced_layouts(2051)) layouts.push_back(layout);
    for (const Layout& layout : layouts) {
      call.logits = call.logits.with(layout);
      call.style.stride = call.style.stride == 3 ? -1 : 3;
      call.threads = call.threads % 3 + 1;
      ASSERT_NO_FAULT(check_bits(call, want));
    }
  }
}

TEST_P(SampleSeeds, TakesSettingsOfEveryType) {
  SampleCall call = mixed_call(DType::kFloat16, 1025, kPatterns);
  call.seeds = {-3, 4, 5};
  for (const DType reals : {DType::kFloat16, DType::kBFloat16, DType::kFloat64}) {
    call.style = {.integers = DType::kInt32, .reals = reals};
    ASSERT_NO_FAULT(check(call)) << to_string(reals);
  }
}

TEST_P(LargeSampleSeeds, FrequenciesFit) {
  for (const int64_t columns : {31, 1100}) {
    const int64_t draws = columns < 100 || on_gpu() ? 20000 : 1000;
    const Logits logits(DType::kBFloat16, pattern_rows(columns, 1),
                        Layout::repeated(draws, columns));
    // Each of the three sources of independent draws: rows, seeds and offsets.
    for (const SampleCall& call : {
             SampleCall{.logits = logits, .seeds = {1}},
             SampleCall{.logits = logits, .settings = {{0.8, 20, 0.9}}, .seeds = counting(draws)},
             SampleCall{.logits = logits,
             .settings = {{1.5, 0, 0.95, 0.1}},
             .seeds = {2, 2},
             .offsets = counting(draws)},
         }) {
      const Settings& s = call.settings[0];
      const Row logp =
          reference::kept_logp(logits.row(0), {s.temperature}, {s.top_k, s.top_p, s.min_p});
      EXPECT_LT(std::abs(chi_square_score(run(call).token, logp)), 4)
          << describe(call) << "; " << describe(s);
    }
  }
}

// The tail holds 3.3e-4 of the mass, in steps of 1.25e-9.
TEST_P(LargeSampleSeeds, ReachesTheFarTail) {
  constexpr int64_t kColumns = 262145;
  Row row(kColumns, -20.5);
  row[0] = 0;
  const Logits logits(DType::kBFloat16, {row}, Layout::repeated(100000, kColumns));
  SampleCall call{.logits = logits, .seeds = {1, 1}, .offsets = counting(100000)};
  if (!on_gpu()) {
    // The CPU makes only those draws that come near the tail.
    std::vector<int64_t> near;
    for (const int64_t offset : call.offsets) {
      if (uniform_for(call, offset) > 0.9995) near.push_back(offset);
    }
    call.offsets = near;
    call.logits = logits.first(std::ssize(near));
  }
  const SampleResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_NEAR(std::ssize(result.token) - std::ranges::count(result.token, 0), 33, 18);

  // These uniforms are all the same float32.
  SampleCall close{logits.first(8)};
  for (int i = 0; i < 8; ++i) close.words.push_back(word_for(1 - 0x1p-13 + i * 0x1p-28));
  EXPECT_EQ(distinct(run(close).token), 8);
}

}  // namespace
}  // namespace rollmark::test
