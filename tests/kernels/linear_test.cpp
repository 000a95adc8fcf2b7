#include <gmock/gmock.h>

#include <cmath>
#include <utility>

#include "kernels/layouts.h"
#include "kernels/linear_suite.h"

namespace rollmark::test {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

using Linear = LinearTest;
using LargeLinear = LinearTest;
ON_EVERY_BACKEND(Linear);
ON_EVERY_BACKEND(LargeLinear);

TEST_P(Linear, NamesItsPath) {
  const auto path = [](DType dtype, int64_t hidden) {
    return plan_linear_logp(linear_call(dtype, 3, hidden, 10).inputs()).path;
  };
  if (!on_gpu()) {
    EXPECT_THAT(path(DType::kBFloat16, 8), testing::StartsWith("cpu-" + GetParam() + "-"));
    return;
  }
  const std::string library = backend_for(device()).name() + "-cublaslt";
  EXPECT_EQ(path(DType::kBFloat16, kFusedHidden), on_hopper() ? "cuda-wgmma" : library);
  EXPECT_EQ(path(DType::kBFloat16, kOddHidden), library);
  EXPECT_EQ(path(DType::kFloat32, kFusedHidden), library);
}

TEST_P(Linear, MatchesFloat64InOneChunkAndInSeveral) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t hidden : kHiddenSizes) {
      LinearCall call = linear_call(dtype, 19, hidden, 777);
      ASSERT_NO_FAULT(check(call));
      call.least_workspace = true;
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Linear, TakesTheSmallestSizes) {
  for (const DType dtype : kFloatTypes) {
    ASSERT_NO_FAULT(check(with_bias(linear_call(dtype, 1, 1, 1), dtype)));
    ASSERT_NO_FAULT(check(linear_call(dtype, 1, 8, 2)));
    LinearCall call = linear_call(dtype, 2, 8, 257);  // The last chunk has one column.
    call.least_workspace = true;
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(Linear, TakesBiasCapAndTemperatures) {
  for (int i = 0; i < 3; ++i) {
    for (const int64_t hidden : kHiddenSizes) {
      LinearCall call = with_bias(linear_call(kFloatTypes[i], 11, hidden, 601), kFloatTypes[2 - i]);
      call.least_workspace = true;
      call.temperature = {0.7, 1, 2.5};
      ASSERT_NO_FAULT(check(call));
      call.softcap = 5;
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Linear, ABiasOfMinusInfinityBansAWholeChunk) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall call = linear_call(DType::kBFloat16, 5, hidden, 700);
    Row bias(700);
    std::fill_n(bias.begin(), 600, -kInf);
    call.bias.emplace(DType::kFloat32, std::vector<Row>{bias});
    call.ids = {600, 699, 650};
    call.least_workspace = true;
    ASSERT_NO_FAULT(check(call));
  }
}

TEST_P(Linear, MaskedRowsAndPaddingMayHoldNaN) {
  for (const DType dtype : kFloatTypes) {
    for (const int64_t hidden : kHiddenSizes) {
      std::vector<Row> states = normal_rows(5, hidden, 1);
      std::vector<Row> weight = normal_rows(310, hidden, 0.3);
      states[1] = states[3] = Row(hidden, kNotANumber);
      std::fill(weight.begin() + 301, weight.end(), states[1]);
      LinearCall call =
          with_bias({{dtype, states}, {dtype, weight}, {300, 7, 0, -100, 256}}, dtype);
      call.mask = {1, 0, 1, 1, 1};
      call.vocab_size = 301;
      call.least_workspace = true;
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Linear, AnIdOutsideTheVocabularySpoilsItsRowAlone) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall call = linear_call(DType::kBFloat16, 3, hidden, 600);
    call.ids = {599, 600, -1};
    call.least_workspace = true;
    const LinearForward result = run(call);
    EXPECT_TRUE(std::isfinite(result.logp[0]));
    EXPECT_TRUE(std::isnan(result.logp[1]) && std::isnan(result.logp[2]));
  }
}

TEST_P(Linear, ReadsEveryLayout) {
  for (const DType dtype : {DType::kFloat16, DType::kFloat32}) {
    const LinearCall dense = with_bias(linear_call(dtype, 12, 16, 40), dtype);
    LinearCall call = dense;
    for (const auto& layouts : {matrix_layouts(dtype, 12, 16), sliced_layouts(16)}) {
      for (const Layout& layout : layouts) {
        call.hidden = dense.hidden.with(layout);
        ASSERT_NO_FAULT(check(call));
      }
    }
    call.bias = dense.bias->with({{1, 40}, {0, -3}, 1});
    for (const Layout& layout : matrix_layouts(dtype, 40, 16)) {
      call.weight = dense.weight.with(layout);
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Linear, WeighsEachTokenByItsOwnUpstreamGradient) {
  LinearCall call = linear_call(DType::kBFloat16, 8, 16, 50);
  call.upstream = {.logp = {0, 1, 2, 3, 4, 5, 6, 7}};
  ASSERT_NO_FAULT(check(call));
  call.upstream = {.entropy = {1, -2}};
  ASSERT_NO_FAULT(check(call));
}

TEST_P(Linear, AFrozenInputNeedsNoGradientAndLessWorkspace) {
  LinearCall call = linear_call(DType::kBFloat16, 8, 16, 300);
  call.hidden = call.hidden.with({{2, 4, 16}, {80, 16, 1}});  // The last position is sliced off.
  call.trains_weight = false;
  ASSERT_NO_FAULT(check(call));
  std::swap(call.trains_hidden, call.trains_weight);
  ASSERT_NO_FAULT(check(call));

  const LinearInputs inputs = call.inputs();
  const DeviceTensor hidden = output_buffer(DType::kBFloat16, inputs.hidden.elements());
  EXPECT_LT(plan_linear_logp_backward(inputs, {.weight = inputs.weight}).minimum_bytes,
            plan_linear_logp_backward(inputs, {hidden.view(), inputs.weight}).minimum_bytes);
}

TEST_P(Linear, Float16KeepsTinyAndHugeGradients) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall call = with_bias(linear_call(DType::kFloat16, 9, hidden, 600), DType::kFloat16);
    call.float32_gradients = call.least_workspace = true;
    call.mask = {1, 1, 0};  // A masked row's upstream must not set the scale.
    for (const double size : {1e-12, 1e9}) {
      call.upstream = {{size, -2 * size, 1e30}, {size / 8}};
      ASSERT_NO_FAULT(check(call));
    }
  }
}

TEST_P(Linear, ShardsAddUpToTheWhole) {
  constexpr int64_t kShard = 526;  // Twice the weight's period, so that one matrix is every shard.
  for (const auto& [hidden, frozen] :
       {std::pair{kFusedHidden, false}, {kFusedHidden, true}, {kOddHidden, false}}) {
    LinearCall whole = linear_call(DType::kBFloat16, 6, hidden, 3 * kShard);
    whole.trains_weight = !frozen;
    if (frozen) whole.upstream.entropy.clear();
    whole.vocab_size = 1001;  // The last shard is all padding.
    whole.ids = {0, 1000, kShard - 1, kShard};
    whole.float32_gradients = whole.least_workspace = true;
    LinearCall shard = whole;
    shard.weight = whole.weight.first(kShard);

    const LinearForward merged = run(whole);
    LinearResult sum{merged, Row(6 * hidden)};
    Row mass(6);
    for (const int64_t start : {int64_t{0}, kShard, 2 * kShard}) {
      shard.vocab_start = start;
      LinearForward forward = run(shard);
      const std::vector<RowSummary> own = std::exchange(forward.summary, merged.summary);
      forward.complement = merged.complement;
      const LinearResult part = run_backward(shard, forward);
      for (int i = 0; i < 6; ++i) {
        mass[i] += own[i].sum * std::exp(own[i].max - sum.summary[i].max) / sum.summary[i].sum;
        EXPECT_EQ(std::isnan(own[i].selected), cyclic(whole.ids, i) / kShard != start / kShard);
      }
      for (int64_t i = 0; i < 6 * hidden; ++i) sum.grad_hidden[i] += part.grad_hidden[i];
      sum.grad_weight.insert(sum.grad_weight.end(), part.grad_weight.begin(),
                             part.grad_weight.end());
    }
    EXPECT_THAT(mass, testing::Each(testing::DoubleNear(1, 1e-4)));
    ASSERT_NO_FAULT(check(whole, sum));
  }
}

TEST_P(Linear, AnEmptyBatchHasAZeroWeightGradient) {
  const LinearCall call = linear_call(DType::kFloat16, 1, 8, 5);
  const auto empty = [](DType dtype) { return TensorView::dense(nullptr, dtype, {0}, device()); };
  const LinearInputs inputs{call.hidden.first(0).view, call.weight.view};
  const DeviceTensor gradient = output_buffer(DType::kFloat32, 40);
  EXPECT_GT(plan_linear_logp(inputs).recommended_bytes, 0);
  linear_logp(inputs, empty(DType::kInt64), {empty(DType::kFloat32)}, {});
  linear_logp_backward(inputs, empty(DType::kInt64), empty(DType::kFloat32), {},
                       {.weight = gradient.view()}, {});
  EXPECT_THAT(gradient.read_as<float>(), testing::Each(0.0F));
}

TEST_P(Linear, RefusesWhatDoesNotFit) {
  const LinearCall call = linear_call(DType::kFloat16, 3, 8, 5);
  const auto refusal = [](const LinearInputs& inputs, const char* words) {
    EXPECT_THAT([&] { plan_linear_logp(inputs); },
                ThrowsMessage<InvalidArgument>(HasSubstr(words)));
  };
  const TensorView& hidden = call.hidden.view;
  refusal({hidden, linear_call(DType::kFloat16, 3, 9, 5).weight.view}, "have 8 columns");
  refusal({hidden, call.weight.view, hidden}, "bias must have shape [5]");

  Operands operands(call.hidden, {});
  const DeviceTensor logp = output_buffer(DType::kFloat32, 3);
  const auto bytes = static_cast<size_t>(plan_linear_logp(call.inputs()).minimum_bytes - 1);
  const auto workspace = allocate(static_cast<int64_t>(bytes));
  EXPECT_THAT(
      [&] {
        linear_logp(call.inputs(), operands.integers({0}), {logp.view()}, {workspace.get(), bytes});
      },
      ThrowsMessage<InvalidArgument>(HasSubstr("the workspace must hold at least")));
}

TEST_P(Linear, TheFusedPathIsBatchInvariant) {
  if (!on_hopper()) GTEST_SKIP() << "only Hopper has the fused path";
  LinearCall call = linear_call(DType::kBFloat16, 7, kFusedHidden, 777);
  call.ids = spread_ids(777, 7);
  const LinearForward want = run(call);
  const Logits hidden = call.hidden;
  // Three turns with the least workspace; then states that must be packed first.
  for (const Layout& layout : {Layout::dense(1, kFusedHidden), Layout::dense(600, kFusedHidden),
                               Layout{{30, kFusedHidden}, {kFusedHidden + 1, 1}, 1}}) {
    call.hidden = hidden.with(layout);
    for (const bool least : {false, true}) {
      call.least_workspace = least;
      const LinearForward got = run(call);
      ASSERT_NO_FAULT(same_bits("logp", got.logp, want.logp));
      ASSERT_NO_FAULT(same_bits("entropy", got.entropy, want.entropy));
    }
  }
}

TEST_P(LargeLinear, TakesRaggedRealSizes) {
  ASSERT_NO_FAULT(check(linear_call(DType::kBFloat16, 5, on_gpu() ? 896 : 24, 50257)));
  ASSERT_NO_FAULT(check(linear_call(DType::kFloat16, 33, 2880, 500)));
}

TEST_P(LargeLinear, TakesMoreTilesThanTheChipHoldsAtOnce) {
  ASSERT_NO_FAULT(check(linear_call(DType::kFloat16, on_gpu() ? 530 : 30, 136, 6001)));
}

TEST_P(LargeLinear, TheErrorDoesNotGrowWithTheChunks) {
  for (const int64_t chunks : {16, 1024}) {
    LinearCall call = linear_call(DType::kBFloat16, 3, 8, 256 * chunks);
    call.cache_bytes = 0;
    call.least_workspace = true;
    ASSERT_NO_FAULT(check(call));
  }
}

}  // namespace
}  // namespace rollmark::test
