#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <algorithm>
#include <sstream>

#include "kernels/logp_call.h"
#include "kernels/sample_check.h"
#include "kernels/suite.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(Properties);

// From `low` to `high`, shrinking towards `low`.
int64_t between(int64_t low, int64_t high) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(low, high + 1));
}

// The first choice is the plainest.
template <class T>
T one_of(std::initializer_list<T> choices) {
  return std::data(choices)[between(0, std::ssize(choices) - 1)];
}

Logits any_logits() {
  const DType dtype = kFloatTypes.at(between(0, 2));
  const int64_t rows = between(1, 5);
  const int64_t columns = between(1, one_of({40, 1100, 9000}));
  std::vector<Row> values(rows);
  for (Row& row : values) {
    const auto pattern = static_cast<Pattern>(between(0, kPatterns - 1));
    row = make_row(pattern, columns, between(0, 1000));
  }
  const int64_t column_stride = one_of({1, 1, 1, 2, -1});
  const int64_t row_stride = columns * std::abs(column_stride) + between(0, 9);
  return {dtype, values, Layout{{rows, columns}, {row_stride, column_stride}, between(0, 7)}};
}

std::optional<double> any_softcap() { return one_of<std::optional<double>>({{}, {}, 30, 5}); }

// The seed is fixed, so that a failure repeats.
void for_all(Fault (*property)()) {
  rc::detail::TestParams params;
  params.seed = 1;
  params.maxSuccess = 100;
  rc::detail::TestListenerAdapter quiet;
  const rc::detail::TestResult result = rc::detail::checkTestable(
      [property] {
        if (const Fault fault = property(); !fault.empty()) RC_FAIL(fault);
      },
      rc::detail::TestMetadata{}, params, quiet);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.is<rc::detail::SuccessResult>()) << report.str();
}

TEST_P(Properties, LogpAndItsGradientMatchFloat64) {
  for_all([] {
    LogpCall call{.logits = any_logits(), .temperature = {}, .softcap = any_softcap()};
    const int64_t columns = call.logits.columns();
    call.vocab_size = columns - between(0, std::min<int64_t>(columns - 1, 20));
    call.entropy = one_of({false, true});
    Upstreams upstream;
    for (int64_t row = 0; row < call.logits.rows(); ++row) {
      call.ids.push_back(between(0, *call.vocab_size - 1));
      call.mask.push_back(one_of({1, 1, 1, 0}));
      call.temperature.push_back(one_of({1.0, 0.7, 3.0}));
      upstream.logp.push_back(one_of({1.0, 0.0, -30.0}));
      if (call.entropy) upstream.entropy.push_back(one_of({0.0, 0.01, -2.0}));
    }
    return check(call) + check_gradient(call, upstream);
  });
}

TEST_P(Properties, SampleDrawsFromTheKeptDistribution) {
  for_all([] {
    SampleCall call{.logits = any_logits(), .settings = {}, .softcap = any_softcap()};
    const int64_t columns = call.logits.columns();
    call.vocab_size = columns - between(0, std::min<int64_t>(columns - 1, 20));
    call.seeds = random_words(call.logits.rows(), between(0, 1000));
    const auto share = [] { return static_cast<double>(between(0, 1000)) / 1000; };
    for (int64_t row = 0; row < call.logits.rows(); ++row) {
      call.settings.push_back({one_of({1.0, 0.7, 3.0, 0.0}),
                               between(0, one_of<int64_t>({0, 100, columns + 1})),
                               one_of({1.0, share()}), one_of({0.0, 0.0, share()})});
    }
    return check(call);
  });
}

}  // namespace
}  // namespace rollmark::test
