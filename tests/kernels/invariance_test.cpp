#include "kernels/layouts.h"
#include "kernels/logp_call.h"
#include "kernels/suite.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(LogpInvariance);
KERNEL_SUITE(LargeLogpInvariance);

LogpCall moved(LogpCall call, const Layout& layout) {
  call.logits = call.logits.with(layout);
  return call;
}

// The call's rows fill ever larger batches, with entropy and without.
Fault check_batch_sizes(const LogpCall& few, const Layout& layout) {
  const LogpResult want = run(few);
  LogpCall call = moved(few, layout);
  const Logits all = call.logits;
  for (const int64_t rows : kBatchSizes) {
    if (rows > all.rows()) break;
    call.logits = all.first(rows);
    for (const bool entropy : {true, false}) {
      call.entropy = entropy;
      if (Fault fault = check_bits(call, want); !fault.empty()) return fault;
    }
  }
  return {};
}

TEST_P(LogpInvariance, BatchSizePositionAndEntropy) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t columns : {int64_t{31}, int64_t{1025}, kMediumVocab}) {
      // Seven rows, a number prime to 8, so that each meets every alignment.
      LogpCall call = call_on_patterns(dtype, columns, 7);
      call.temperature = {0.7};
      const int64_t rows = on_gpu() || columns < kMediumVocab ? 300 : 16;
      ASSERT_NO_FAULT(check_batch_sizes(call, Layout::dense(rows, columns)));
      call.softcap = 30;
      ASSERT_NO_FAULT(check_batch_sizes(call, Layout::dense(rows, columns)));
    }
  }
}

TEST_P(LargeLogpInvariance, BatchSizeAndEntropy) {
  for (const int64_t columns : kLargeVocabs) {
    const Row row = make_row(Pattern::kPeaked, columns);
    for (const DType dtype : kFloatTypes) {
      const Layout unaligned{{on_gpu() ? 300 : 3, columns}, {0, 1}, 3};
      ASSERT_NO_FAULT(check_batch_sizes({{dtype, {row}}, {columns - 1}}, unaligned));
    }
  }
}

TEST_P(LogpInvariance, AlignmentAndStrides) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t columns : {int64_t{1}, int64_t{7}, int64_t{1024}, kMediumVocab}) {
      const LogpCall call = call_on_patterns(dtype, columns, 3);
      const LogpResult want = run(call);
      ASSERT_NO_FAULT(check(call, want));
      for (const Layout& layout : matrix_layouts(dtype, 3, columns)) {
        ASSERT_NO_FAULT(check_bits(moved(call, layout), want));
      }
    }
  }
}

TEST_P(LogpInvariance, StridesOfZero) {
  for (const DType dtype : kFloatTypes) {
    const LogpCall constant{{dtype, {Row(1025, 3), Row(1025, -7)}}, {0, 1024}};
    ASSERT_NO_FAULT(check_bits(moved(constant, {{2, 1025}, {1, 0}}), run(constant)));
    LogpCall call = call_on_patterns(dtype, 1025, 1);
    const LogpResult want = run(call);
    call.style.stride = 0;
    ASSERT_NO_FAULT(check_bits(moved(call, Layout::repeated(5, 1025)), want));
    ASSERT_NO_FAULT(check_bits(moved(call, {{1025}, {1}}), want));
  }
}

TEST_P(LogpInvariance, SlicesAndPerRowOperands) {
  const std::array<OperandStyle, 4> styles{{{DType::kInt32, DType::kFloat16, DType::kBool, 1},
                                            {DType::kInt64, DType::kBFloat16, DType::kInt32, 3},
                                            {DType::kInt32, DType::kFloat64, DType::kInt64, -2},
                                            {DType::kInt64, DType::kFloat32, DType::kBool, 2}}};
  LogpCall call = call_on_patterns(DType::kBFloat16, 1025);
  call = moved(call, Layout::dense(12, 1025));
  call.ids[3] = -100;
  call.temperature = {0.5, 1, 1.5, 0.75, 2};
  call.mask = {1, 1, 0, 1, 1, 1, 1};
  const LogpResult want = run(call);
  ASSERT_NO_FAULT(check(call, want));
  for (const Layout& layout : sliced_layouts(1025)) {
    for (const OperandStyle& style : styles) {
      call.style = style;
      ASSERT_NO_FAULT(check_bits(moved(call, layout), want)) << "operand stride " << style.stride;
    }
  }
}

TEST_P(LogpInvariance, Threads) {
  LogpCall call = call_on_patterns(DType::kFloat16, 50257, 7);
  const LogpResult want = run(call);
  for (const int64_t rows : {7, 1}) {
    call.logits = call.logits.first(rows);
    for (const int threads : {1, 2, 5}) {
      call.threads = threads;
      ASSERT_NO_FAULT(check_bits(call, want));
    }
  }
}

// More rows than the second dimension of a grid can hold.
TEST_P(LargeLogpInvariance, LongSequenceWithItsLastPositionSlicedOff) {
  const LogpCall call = call_on_patterns(DType::kBFloat16, 128, 7);
  const LogpResult want = run(call);
  ASSERT_NO_FAULT(check(call, want));
  for (const int64_t batch : {1, 4}) {
    const Layout sliced{{batch, 65536, 128}, {int64_t{65537} * 128, 128, 1}};
    ASSERT_NO_FAULT(check_bits(moved(call, sliced), want));
  }
}

TEST_P(LargeLogpInvariance, PaddedRowStride) {
  const LogpCall call =
      moved(call_on_patterns(DType::kBFloat16, 100278, 3), Layout::dense(192, 100278));
  ASSERT_NO_FAULT(check_bits(moved(call, {{192, 100278}, {100288, 1}}), run(call)));
}

}  // namespace
}  // namespace rollmark::test
