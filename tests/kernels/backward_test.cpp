#include <algorithm>

#include "kernels/layouts.h"
#include "kernels/logp_call.h"
#include "kernels/suite.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(Backward);
KERNEL_SUITE(LargeBackward);

Upstreams both() { return {{1, -2.5, 0.125}, {0.5, 3, -1, 0}}; }

// Three rows, of which the middle one is skipped, and whose last columns are padding.
LogpCall call_with_zeros(DType dtype, int64_t columns) {
  LogpCall call = call_on_patterns(dtype, columns, 3);
  call.vocab_size = columns - 3;
  call.ids = {columns - 4, -100, 0};
  return call;
}

TEST_P(Backward, MatchesFloat64) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t columns : kSmallVocabs) {
      ASSERT_NO_FAULT(check_gradient(call_on_patterns(dtype, columns), both()));
    }
  }
}

TEST_P(LargeBackward, MatchesFloat64) {
  int turn = 0;
  for (const int64_t columns : kLargeVocabs) {
    for (const DType dtype : kFloatTypes) {
      if (++turn % 4 != 1 && !on_gpu()) continue;
      // Large enough that float16 keeps the gradients of unlikely tokens.
      ASSERT_NO_FAULT(check_gradient(call_on_patterns(dtype, columns, 2), {{1000}, {-200}}));
    }
  }
}

TEST_P(Backward, TakesEveryCombinationOfOptions) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 1100);
    for (const Upstreams& upstream :
         {Upstreams{.logp = {1, -2.5, 0}}, Upstreams{.entropy = {2, -1}}, both(), Upstreams{}}) {
      call.entropy = !upstream.entropy.empty();
      for (int options = 0; options < 4; ++options) {
        call.softcap = (options & 1) != 0 ? std::optional(10.0) : std::nullopt;
        call.temperature = (options & 2) != 0 ? Row{0.7, 1, 2.5} : Row{1.3};
        ASSERT_NO_FAULT(check_gradient(call, upstream));
      }
    }
  }
}

TEST_P(Backward, TakesHugeLogitsAndLowTemperatures) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    const LogpCall huge{{dtype, {{1e30, 0, -1e30, 1e30}}, Layout::dense(3, 4)}, {0, 1, 2}};
    ASSERT_NO_FAULT(check_gradient(huge, both()));
    LogpCall cold = call_on_patterns(dtype, 1025);
    cold.temperature = {0.01};
    ASSERT_NO_FAULT(check_gradient(cold, both()));
  }
}

TEST_P(Backward, NaNSpoilsItsRowAlone) {
  std::vector<Row> rows = pattern_rows(1025, 3);
  rows[1][1000] = kNotANumber;
  for (const DType dtype : kFloatTypes) {
    ASSERT_NO_FAULT(check_gradient({{dtype, rows}, {5}}, both()));
  }
}

TEST_P(Backward, ABadRowThatTheLossIgnoresGetsZeros) {
  std::vector<Row> rows = pattern_rows(1025, 5);
  rows[0][1000] = kNotANumber;
  rows[1].assign(1025, -kInf);
  for (const DType dtype : kFloatTypes) {
    LogpCall call{{dtype, rows}, {5, 5, -1, 5, 5}, {1, 1, 1, -1, 1}};
    for (const Upstreams& upstream :
         {Upstreams{.logp = {0, 0, -0.0, 0, 1}}, Upstreams{{0}, {0, 0, 0, 0, 1}}}) {
      const Row got = gradient(call, upstream);
      EXPECT_EQ(std::count(got.begin(), got.end() - 1025, 0), 4 * 1025);
      ASSERT_NO_FAULT(check_gradient(call, upstream, got));
      call.softcap = 30;
    }
  }
}

// Reading the gradient also fails on any byte written between or around its elements.
TEST_P(Backward, SameBitsInEveryLayoutAndInPlace) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t columns : {5, 1024, 4099}) {
      const LogpCall dense = call_with_zeros(dtype, columns);
      const Row want = gradient(dense, both());
      ASSERT_NO_FAULT(check_gradient(dense, both(), want));
      for (const Layout& layout : matrix_layouts(dtype, 3, columns)) {
        LogpCall call = dense;
        call.logits = dense.logits.with(layout);
        SCOPED_TRACE("the layout " + describe(call.logits.view));
        const auto output = [&] { return DeviceTensor::output(dtype, layout); };
        ASSERT_NO_FAULT(same_gradient(gradient(call, both()), want)) << "for the logits";
        ASSERT_NO_FAULT(same_gradient(gradient(dense, both(), output()), want)) << "for the output";
        ASSERT_NO_FAULT(same_gradient(gradient(call, both(), output()), want)) << "for both";
        ASSERT_NO_FAULT(same_gradient(gradient(call, both(), call.logits.tensor()), want))
            << "in place";
      }
    }
  }
}

TEST_P(Backward, SameBitsAtEveryBatchSize) {
  const int64_t columns = on_gpu() ? kMediumVocab : 1025;
  const Upstreams upstream{{1, -2.5, 3}, {0.5}};
  LogpCall call = call_with_zeros(DType::kBFloat16, columns);
  const Row want = gradient(call, upstream);
  for (const int64_t rows : kBatchSizes) {
    call.logits = call.logits.with(Layout::dense(rows, columns));
    ASSERT_NO_FAULT(same_gradient(gradient(call, upstream, call.logits.tensor()), want))
        << describe(call);
  }
}

TEST_P(Backward, TakesSlicesAndStridedUpstreams) {
  LogpCall call = call_on_patterns(DType::kFloat16, 131);
  for (const Layout& layout : sliced_layouts(131)) {
    for (const OperandStyle style : {OperandStyle{DType::kInt32, DType::kBFloat16, DType::kBool, 3},
                                     OperandStyle{.reals = DType::kFloat64, .stride = -1}}) {
      call.style = style;
      call.logits = call.logits.with(layout);
      ASSERT_NO_FAULT(check_gradient(call, both()));
      ASSERT_NO_FAULT(check_gradient(call, both(), gradient(call, both(), call.logits.tensor())));
    }
  }
  // The gradient of a sum is one value with strides of 0.
  call.logits = call.logits.with(Layout::dense(4, 131));
  call.ids = {130};
  call.style = {.stride = 0};
  ASSERT_NO_FAULT(check_gradient(call, {{0.25}}));
}

TEST_P(Backward, LeavesTheLogitsAlone) {
  const LogpCall call = call_with_zeros(DType::kBFloat16, 1025);
  const Bytes before = call.logits.tensor().read();
  ASSERT_NO_FAULT(check_gradient(call, both()));
  EXPECT_TRUE(call.logits.tensor().read() == before);
}

}  // namespace
}  // namespace rollmark::test
