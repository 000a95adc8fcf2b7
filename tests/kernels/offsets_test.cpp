#include "kernels/logp_call.h"
#include "kernels/sample_check.h"
#include "kernels/suite.h"
#include "reference/convert.h"
#include "rollmark/error.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(LargeOffsets);

constexpr DType kType = DType::kBFloat16;
constexpr int64_t kColumns = 151936;
constexpr int64_t kRowBytes = kColumns * 2;

// The last row of a huge batch must equal that row alone. A GPU takes all the rows. The CPU touches
// only the memory of the first and the last: it masks the others, or steps over them.
void check_last_of(int64_t rows) {
  std::shared_ptr<std::byte> memory;
  try {
    memory = allocate(rows * kRowBytes);
  } catch (const OutOfMemory& error) {
    GTEST_SKIP() << error.what();
  }
  const LogpCall alone = call_on_patterns(kType, kColumns, 1);
  std::byte* last = memory.get() + (rows - 1) * kRowBytes;
  runtime().fill(memory.get(), 0, on_gpu() ? rows * kRowBytes : kRowBytes, {});
  runtime().copy(last, alone.logits.view.data, kRowBytes);

  LogpCall call = alone;
  TensorView& view = call.logits.view;
  view = TensorView::dense(memory.get(), kType, {rows, kColumns}, device());
  call.mask.assign(rows, on_gpu() ? 1 : 0);
  call.mask.back() = 1;
  const LogpResult want = run(alone);
  ASSERT_NO_FAULT(check(alone, want));
  EXPECT_EQ(run(call).logp.back(), want.logp[0]);

  if (!on_gpu()) {
    view.shape[0] = 2;
    view.strides[0] = (rows - 1) * kColumns;
    call.mask = {};
  }
  const SampleCall draw{alone.logits, {{.top_k = 50, .top_p = 0.9}}, random_words(1)};
  const SampleResult token = run(draw);
  const SampleResult tokens = run(SampleCall{call.logits, draw.settings, draw.words});
  EXPECT_EQ(tokens.token.back(), token.token[0]);
  EXPECT_EQ(tokens.logp.back(), token.logp[0]);

  run_backward(call, run(call).summary, {{1}}, view);
  ASSERT_NO_FAULT(
      same_gradient(reference::to_doubles(download(last, kRowBytes).data(), kType, kColumns),
                    gradient(alone, {{1}})));
}

TEST_P(LargeOffsets, Past2To31) { check_last_of(14136); }
TEST_P(LargeOffsets, Past2To32) { check_last_of(28270); }

}  // namespace
}  // namespace rollmark::test
