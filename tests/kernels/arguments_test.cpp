#include <gtest/gtest.h>

#include <functional>

#include "kernels/logits.h"
#include "ops/backends.h"
#include "rollmark/rollmark.h"

namespace rollmark::test {
namespace {

// Good arguments for two rows of five columns. Each test spoils one at a time.
struct Arguments {
  std::array<std::array<int64_t, 16>, 10> memory{};

  TensorView tensor(int slot, DType dtype, std::initializer_list<int64_t> shape) {
    return TensorView::dense(memory.at(slot).data(), dtype, shape);
  }

  TensorView logits = tensor(0, DType::kFloat32, {2, 5});
  TensorView ids = tensor(1, DType::kInt64, {2});
  TensorView logp = tensor(2, DType::kFloat32, {2});
  TensorView other = tensor(3, DType::kFloat32, {2});
  TensorView summary = tensor(4, DType::kFloat32, {2, kSummaryFloats});
  TensorView grad = tensor(5, DType::kFloat32, {2, 5});
  TensorView token = tensor(6, DType::kInt64, {2});
  TensorView lists = tensor(1, DType::kInt64, {2, 3});
  LogpOutputs scores{
      .logp = tensor(2, DType::kFloat32, {2, 3}),
      .summary = summary,
      .gathered = Gathered{tensor(8, DType::kFloat32, {12}), tensor(9, DType::kInt32, {14})}};
  int64_t short_by = 0;
  LogpOptions options;
  SampleOptions sampling;
  std::optional<TensorView> support;
};

struct Refusal {
  std::string_view says;
  std::function<void(Arguments&)> spoil;
};

void expect_refusals(const std::string& op, const std::function<void(Arguments&)>& call,
                     std::initializer_list<Refusal> refusals) {
  Arguments good;
  EXPECT_NO_THROW(call(good));
  for (const Refusal& refusal : refusals) {
    Arguments arguments;
    refusal.spoil(arguments);
    try {
      call(arguments);
      ADD_FAILURE() << op << " did not say: " << refusal.says;
    } catch (const InvalidArgument& error) {
      const std::string want = op + ": " + std::string(refusal.says);
      EXPECT_EQ(std::string(error.what()).substr(0, want.size()), want);
    }
  }
}

TEST(Refusals, SelectedLogp) {
  using A = Arguments&;
  expect_refusals(
      "selected_logp",
      [](A a) {
        selected_logp(a.logits, a.ids, {a.logp, a.other, a.summary}, a.options);
      },
      {{"logits must be float16, bfloat16 or float32, got float64",
        [](A a) { a.logits.dtype = DType::kFloat64; }},
       {"logits must have at least one dimension", [](A a) { a.logits.rank = 0; }},
       {"logits must have at most 8 dimensions, got 9", [](A a) { a.logits.rank = 9; }},
       {"logits must have no negative size, got [-2, 5]", [](A a) { a.logits.shape[0] = -2; }},
       {"logits must have at most 2^30 columns", [](A a) { a.logits.shape[1] = (1 << 30) + 1; }},
       {"logits must have data", [](A a) { a.logits.data = nullptr; }},
       {"logits must start at a multiple of its element size",
        [](A a) { a.logits.data = static_cast<char*>(a.logits.data) + 2; }},
       {"logits must have at most 4 leading dimensions whose strides do not merge",
        [](A a) {
          a.logits = a.tensor(0, DType::kFloat32, {2, 2, 2, 2, 2, 5});
          a.logits.strides.fill(1);
        }},
       {"the vocabulary must have at least one column", [](A a) { a.logits.shape[1] = 0; }},
       {"token_ids must be int32 or int64, got float32", [](A a) { a.ids = a.other; }},
       {"token_ids must have shape [2], got [3]", [](A a) { a.ids.shape[0] = 3; }},
       {"token_ids must be on device cpu, got cuda:1",
        [](A a) {
          a.ids.device = Device{DeviceKind::kCuda, 1};
        }},
       {"mask must be bool", [](A a) { a.options.mask = a.other; }},
       {"temperature must be finite and at least 0, got -1",
        [](A a) { a.options.temperature = -1.0; }},
       {"scale must be finite and above 0, got 0", [](A a) { a.options.scale = 0; }},
       {"scale / temperature must fit in float32, got 1e+30 / 1e-30",
        [](A a) { a.options = {.temperature = 1e-30, .scale = 1e30}; }},
       {"softcap / scale must be finite",
        [](A a) { a.options = {.softcap = 1e30, .scale = 1e-30}; }},
       {"temperature must be", [](A a) { a.options.temperature = kNotANumber; }},
       {"temperature must be", [](A a) { a.options.temperature = 1e300; }},
       {"temperature must be", [](A a) { a.options.temperature = 1e-300; }},
       {"temperature must have shape [2]", [](A a) { a.options.temperature = a.summary; }},
       {"softcap must be finite and above 0, got -1", [](A a) { a.options.softcap = -1; }},
       {"vocab_size must be from 1 to 5, got 6", [](A a) { a.options.vocab_size = 6; }},
       {"vocab_size must be from 1 to 5, got 0", [](A a) { a.options.vocab_size = 0; }},
       {"vocab_start must be at least 0, got -1", [](A a) { a.options.vocab_start = -1; }},
       {"logp must be float32, got float16", [](A a) { a.logp.dtype = DType::kFloat16; }},
       {"logp must be dense", [](A a) { a.logp.strides[0] = 2; }},
       {"entropy must hold 2 values, got shape [1]", [](A a) { a.other.shape[0] = 1; }},
       {"summary must hold 8 values", [](A a) { a.summary.shape[1] = 3; }}});
}

TEST(Refusals, SelectedLogpBackward) {
  using A = Arguments&;
  expect_refusals(
      "selected_logp_backward",
      [](A a) {
        selected_logp_backward(a.logits, a.ids, a.summary, {a.logp, a.other}, a.grad);
      },
      {{"grad_logits must be float32, got bfloat16", [](A a) { a.grad.dtype = DType::kBFloat16; }},
       {"grad_logits must have shape [2, 5], got [2, 4]", [](A a) { a.grad.shape[1] = 4; }},
       {"grad_logits must have memory of its own", [](A a) { a.grad.strides[0] = 0; }},
       {"grad_logp must be float16", [](A a) { a.logp = a.token; }},
       {"grad_entropy must have shape [2]", [](A a) { a.other.shape[0] = 1; }},
       {"summary must hold 8 values", [](A a) { a.summary = a.other; }}});
}

TEST(Refusals, Score) {
  using A = Arguments&;
  expect_refusals(
      "score", [](A a) { score(a.logits, a.lists, a.scores, a.options); },
      {{"token_ids must have shape [2], got [1, 3]", [](A a) { a.lists.shape[0] = 1; }},
       {"token_ids must have from 1 to 1024 ids a row, got 1025",
        [](A a) { a.lists.shape[1] = 1025; }},
       {"token_ids must have from 1 to 1024 ids a row, got 0", [](A a) { a.lists.shape[1] = 0; }},
       {"support must be int32 or int64", [](A a) { a.options.support = a.logits; }},
       {"support must have one dimension after [2], got [2]",
        [](A a) { a.options.support = a.ids; }},
       {"support must have from 1 to 1024 ids a row, got 2000",
        [](A a) {
          a.options.support = a.tensor(1, DType::kInt32, {2, 2000});
        }},
       {"shards must be given with vocab_start", [](A a) { a.options.vocab_start = 0; }},
       {"logp must hold 6 values", [](A a) { a.scores.logp = a.logp; }},
       {"summary must be given", [](A a) { a.scores.summary.reset(); }},
       {"gathered must be given", [](A a) { a.scores.gathered.reset(); }},
       {"gathered.logits must hold 12 values", [](A a) { a.scores.gathered->logits = a.other; }},
       {"gathered.places must be int32", [](A a) { a.scores.gathered->places = a.ids; }},
       {"top_token must be int64", [](A a) { a.scores.top_token = a.other; }}});
}

TEST(Refusals, ScoreBackward) {
  using A = Arguments&;
  expect_refusals(
      "score_backward",
      [](A a) {
        std::vector<std::byte> workspace(plan_score_backward(a.logits, a.lists) - a.short_by);
        score_backward(a.logits, a.lists, {a.scores.summary, a.scores.gathered}, {a.scores.logp},
                       a.grad, workspace);
      },
      {{"grad_logp must have shape [2, 3], got [2]", [](A a) { a.scores.logp = a.logp; }},
       {"summary must be given", [](A a) { a.scores.summary.reset(); }},
       {"gathered must be given", [](A a) { a.scores.gathered.reset(); }},
       {"the workspace must hold at least", [](A a) { a.short_by = 1; }}});
}

TEST(Refusals, Sample) {
  using A = Arguments&;
  expect_refusals(
      "sample",
      [](A a) {
        sample(a.logits, {a.token, a.logp, a.other, a.support}, a.sampling);
      },
      {{"temperature must be finite and at least 0, got -1",
        [](A a) { a.sampling.temperature = -1.0; }},
       {"temperature must be", [](A a) { a.sampling.temperature = kInf; }},
       {"scale must be finite and above 0, got -2", [](A a) { a.sampling.scale = -2; }},
       {"top_p must be from 0 to 1, got 7", [](A a) { a.sampling.top_p = 7.0; }},
       {"top_p must be from 0 to 1", [](A a) { a.sampling.top_p = kNotANumber; }},
       {"min_p must be from 0 to 1, got -0.1", [](A a) { a.sampling.min_p = -0.1; }},
       {"top_k must be int32 or int64", [](A a) { a.sampling.top_k = a.other; }},
       {"seed must have shape [2]", [](A a) { a.sampling.seed = a.tensor(7, DType::kInt64, {3}); }},
       {"offset must be int32 or int64", [](A a) { a.sampling.offset = a.other; }},
       {"random_words must be", [](A a) { a.sampling.random_words = a.other; }},
       {"softcap must be finite and above 0, got 0", [](A a) { a.sampling.softcap = 0; }},
       {"vocab_size must be from 1 to 5, got 6", [](A a) { a.sampling.vocab_size = 6; }},
       {"max_support must be from 0 to 1024, got 1025", [](A a) { a.sampling.max_support = 1025; }},
       {"top_n must be from 0 to 64, got -1", [](A a) { a.sampling.top_n = -1; }},
       {"top_tokens must be given exactly when top_n is above 0, got none",
        [](A a) { a.sampling.top_n = 1; }},
       {"support must be given exactly when max_support", [](A a) { a.support = a.ids; }},
       {"support must hold 6 values",
        [](A a) {
          a.sampling.max_support = 3;
          a.support = a.tensor(7, DType::kInt32, {2, 2});
        }},
       {"token must be int64, got int32", [](A a) { a.token.dtype = DType::kInt32; }},
       {"unfiltered_logp must hold 2 values", [](A a) { a.other.shape[0] = 3; }}});
}

TEST(Refusals, ADeviceWithoutKernelsDoesNotFallBack) {
  Arguments a;
  a.logits.device = a.ids.device = a.logp.device = {DeviceKind::kNpu};
  EXPECT_THROW(selected_logp(a.logits, a.ids, {a.logp}), Unavailable);
}

TEST(Refusals, ABackendNamesTheKernelThatItLacks) {
  struct Bare : Backend {
    std::string name() const override { return "bare"; }
    Runtime& runtime() override { return backend_for({}).runtime(); }
  } bare;
  EXPECT_THROW(bare.head(), Unavailable);
  try {
    bare.sample({}, {});
    ADD_FAILURE() << "a kernel that is not there ran";
  } catch (const Unavailable& error) {
    EXPECT_STREQ(error.what(), "the bare back end has no sample");
  }
}

}  // namespace
}  // namespace rollmark::test
