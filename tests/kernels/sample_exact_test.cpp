#include <algorithm>
#include <cmath>

#include "kernels/sample_check.h"
#include "kernels/suite.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(SampleExact);
KERNEL_SUITE(LargeSampleExact);

// One row under every setting, `draws` times each, the lowest and the highest uniform among them.
SampleCall call_on_row(DType dtype, const Row& row, const std::vector<Settings>& settings,
                       int64_t draws) {
  const int64_t rows = std::ssize(settings) * draws;
  SampleCall call{{dtype, {row}, Layout::repeated(rows, std::ssize(row))}, {}};
  call.words = random_words(rows, row.size());
  for (int64_t i = 0; i < rows; ++i) {
    call.settings.push_back(settings[i / draws]);
    if (draws > 2 && i % draws < 2) call.words[i] = -(i % draws);
  }
  return call;
}

// Every `step`-th pair of a pattern and a type. The step is prime to 3, so that all types come up.
Fault check_patterns(int64_t columns, int step, int64_t draws, std::optional<double> softcap = {}) {
  for (auto pair = static_cast<int>(columns % step); pair < 3 * kPatterns; pair += step) {
    const auto pattern = static_cast<Pattern>(pair / 3);
    SampleCall call =
        call_on_row(kFloatTypes.at(pair % 3), make_row(pattern, columns), varied_settings(), draws);
    call.softcap = softcap;
    const Fault fault = check(call);
    if (!fault.empty()) return fault + "on the pattern " + std::string(to_string(pattern));
  }
  return {};
}

TEST_P(SampleExact, SmallVocabularies) {
  for (const int64_t columns : kSmallVocabs) ASSERT_NO_FAULT(check_patterns(columns, 4, 3));
}

// 22 rows, so that a GPU's sampler splits each over two blocks.
TEST_P(SampleExact, FewRowsOfManyTiles) { ASSERT_NO_FAULT(check_patterns(kMediumVocab, 2, 1)); }

// Eight blocks for each row, on every path, in a call that is light enough for racecheck. The check
// runs selected_logp in that shape too.
TEST_P(SampleExact, FewRowsOfARealVocabulary) {
  constexpr int64_t kColumns = 128256;
  const std::vector<Settings> settings{
      {.temperature = 0}, {}, {.top_p = 0.9}, {.top_k = 50, .top_p = 0.9}, {.top_k = 5000}};
  Row spoilt(kColumns, 1);
  spoilt[100000] = kNotANumber;
  for (const Row& row :
       {make_row(Pattern::kPeaked, kColumns), make_row(Pattern::kZeros, kColumns), spoilt}) {
    ASSERT_NO_FAULT(check(call_on_row(DType::kBFloat16, row, settings, 1)));
  }
}

TEST_P(SampleExact, SoftCap) {
  ASSERT_NO_FAULT(check_patterns(1025, 2, 3, 30));
  ASSERT_NO_FAULT(check_patterns(2051, 4, 3, 2));
}

TEST_P(LargeSampleExact, EveryPatternAndType) {
  for (const int64_t columns : kSmallVocabs) {
    ASSERT_NO_FAULT(check_patterns(columns, 1, on_gpu() ? 16 : 4));
  }
}

// The float64 sort sets the pace. The CPU, which runs this once for each target, takes a sample.
TEST_P(LargeSampleExact, LargeVocabularies) {
  ASSERT_NO_FAULT(check_patterns(50257, on_gpu() ? 1 : 7, 3));
  ASSERT_NO_FAULT(check_patterns(128256, on_gpu() ? 2 : 14, on_gpu() ? 8 : 1));
  ASSERT_NO_FAULT(check_patterns(262145, on_gpu() ? 4 : 29, on_gpu() ? 3 : 1));
  const std::vector<Settings> few{{.top_p = 0.9}, {.top_k = 50, .min_p = 0.01}};
  ASSERT_NO_FAULT(check(call_on_row(DType::kBFloat16, make_row(Pattern::kFlat, 1100003), few, 1)));
  if (on_gpu()) {
    ASSERT_NO_FAULT(check_patterns(1100003, 14, 3));
    ASSERT_NO_FAULT(check_patterns(128256, 7, 3, 30));
  }
}

// A back end may choose its kernel from scalar settings.
TEST_P(SampleExact, ScalarSettings) {
  int turn = 0;
  for (const Settings& settings : varied_settings()) {
    const DType dtype = kFloatTypes.at(++turn % 3);
    ASSERT_NO_FAULT(
        check({{dtype, pattern_rows(4099)}, {settings}, random_words(kPatterns, turn)}));
  }
}

TEST_P(LargeSampleExact, ScalarSettingsOnARealVocabulary) {
  const Logits all(DType::kBFloat16, pattern_rows(128256, 2),
                   Layout::dense(on_gpu() ? 300 : 2, 128256));
  for (const Settings& settings :
       {Settings{}, Settings{.top_p = 0.9}, Settings{.top_k = 50, .top_p = 0.9}}) {
    SampleCall call{all.first(2), {settings}, random_words(2)};
    const SampleResult want = run(call);
    ASSERT_NO_FAULT(check(call, want));
    for (const int64_t rows : kBatchSizes) {
      call.logits = all.first(std::min(rows, all.rows()));
      ASSERT_NO_FAULT(check_bits(call, want));
    }
  }
}

// At these temperatures the narrow and the tiny rows are no longer nearly uniform.
TEST_P(SampleExact, ExtremeTemperatures) {
  for (const double temperature : {1e-30, 0.01, 1e30}) {
    std::vector<Settings> settings{{}, {.top_k = 50}, {.top_p = 0.9}, {.min_p = 0.1}};
    for (Settings& each : settings) each.temperature = temperature;
    for (const Pattern pattern :
         {Pattern::kPeaked, Pattern::kSparse, Pattern::kNarrow, Pattern::kTiny}) {
      for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
        ASSERT_NO_FAULT(check(call_on_row(dtype, make_row(pattern, 2051), settings, 4)))
            << to_string(pattern);
      }
    }
  }
}

TEST_P(SampleExact, HugeLogits) {
  Row row = make_row(Pattern::kFlat, 2051);
  row[3] = -1e30;
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    ASSERT_NO_FAULT(check(call_on_row(dtype, row, varied_settings(), 3)));
  }
  row[5] = row[2050] = 1e30;
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    ASSERT_NO_FAULT(check(call_on_row(dtype, row, varied_settings(), 3)));
  }
}

// The large logits all fall to one lane of one warp, which defeats a bound taken from maxima.
TEST_P(SampleExact, LargestLogitsAtAFixedStride) {
  for (const int64_t stride : {8, 256, 1024}) {
    Row row = make_row(Pattern::kFlat, kMediumVocab);
    for (int64_t i = 0; i < kMediumVocab; i += stride) row[i] += 8;
    ASSERT_NO_FAULT(check(call_on_row(DType::kFloat16, row, varied_settings(), 1))) << stride;
  }
}

// A GPU guesses a filter's cut from evenly spaced vectors, and lists the logits near it. Here the
// guess is too high, too low, or right but among more ties than the list holds.
TEST_P(SampleExact, RowsThatDefeatAGuess) {
  constexpr int64_t kColumns = 65536;
  std::vector<Row> rows(3, make_row(Pattern::kFlat, kColumns));
  for (int64_t i = 0; i < kColumns; ++i) {
    rows[0][i] += i % 64 < 8 ? 1 : 0;
    rows[1][i] -= i % 64 < 8 ? 1 : 0;
    rows[2][i] = std::round(rows[2][i]);
  }
  const std::vector<Settings> settings{{.top_p = 0.9},
                                       {.top_p = 0.5, .min_p = 0.01},
                                       {.top_k = 2048},
                                       {.top_k = 4096, .top_p = 0.9}};
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    for (const Row& row : rows) ASSERT_NO_FAULT(check(call_on_row(dtype, row, settings, 1)));
  }
}

// Distinct logits, so that every k has its own kept set: around the shortlist's size, and V's.
TEST_P(SampleExact, TopKAroundItsLimits) {
  std::vector<Settings> settings;
  for (const int64_t middle : {32, 64, 128, 256, 512, 1024, 2051}) {
    for (const int64_t k : {middle - 1, middle, middle + 1}) settings.push_back({4, k});
  }
  settings.push_back({.top_k = (int64_t{1} << 32) + 1});
  settings.push_back({.top_k = INT64_MIN});
  ASSERT_NO_FAULT(check(call_on_row(DType::kFloat32, make_row(Pattern::kFlat, 2051), settings, 3)));
}

}  // namespace
}  // namespace rollmark::test
