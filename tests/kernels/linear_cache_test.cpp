// The ways of linear_logp from its forward pass to its backward, and rows that need neither.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/linear_suite.h"

namespace rollmark::test {
namespace {

using LinearCaching = LinearTest;
using LargeLinearCaching = LinearTest;
ON_EVERY_BACKEND(LinearCaching);
ON_EVERY_BACKEND(LargeLinearCaching);

/// The call with no cache, part of one, all of one, a lent gradient, and a frozen weight. A path
/// that caches nothing has only the first and the last to tell apart.
std::vector<LinearCall> every_way(LinearCall call) {
  std::vector<LinearCall> ways;
  const int64_t one_tile = call.hidden.rows() * 516 + 1024;
  for (const bool lends : {false, true}) {
    for (const int64_t bytes : {int64_t{0}, one_tile, kCacheAll}) {
      call.cache_bytes = bytes;
      call.lends = lends;
      if (on_hopper() || ways.empty()) ways.push_back(call);
    }
  }
  call.lends = call.trains_weight = false;
  call.upstream.entropy.clear();
  call.bias.reset();
  ways.push_back(call);
  return ways;
}

Fault check_every_way(const LinearCall& call) {
  Faults faults;
  int way = 0;
  for (const LinearCall& each : every_way(call)) faults.add(way++, check(each));
  return faults.summary("the ways to cache");
}

LinearCall plain_call(int64_t tokens, int64_t hidden, int64_t vocab) {
  LinearCall call = linear_call(DType::kBFloat16, tokens, hidden, vocab);
  call.upstream.entropy.clear();
  return call;
}

/// Token i's logits are column i of `logits`, whose rows are the weight's.
LinearCall call_with_logits(DType dtype, const std::vector<Row>& logits,
                            const std::vector<int64_t>& ids) {
  std::vector<Row> states(ids.size(), Row(logits[0].size()));
  for (size_t i = 0; i < ids.size(); ++i) states[i][i] = 1;
  LinearCall call{{dtype, states}, {dtype, logits}, ids};
  call.upstream.entropy.clear();
  return call;
}

TEST_P(LinearCaching, EveryWayGivesTheGradientsAndTheSameForward) {
  // Fewer tokens than the hidden size, so that the loan holds all that it can; then more.
  for (const int64_t tokens : {19, 150}) {
    const LinearCall call = plain_call(tokens, kFusedHidden, 1301);
    const LinearForward want = run(call);
    for (const LinearCall& way : every_way(call)) {
      const LinearForward got = run(way);
      ASSERT_NO_FAULT(same_bits("logp", got.logp, want.logp));
      ASSERT_NO_FAULT(same_bits("entropy", got.entropy, want.entropy));
      ASSERT_NO_FAULT(check(way, run_backward(way, got)));
    }
  }
}

TEST_P(LinearCaching, TakesEveryOption) {
  LinearCall call = with_bias(plain_call(11, kFusedHidden, 1100), DType::kFloat32);
  call.temperature = {0.7, 1, 2.5};
  call.vocab_size = 901;
  call.ids = spread_ids(901, 11);
  call.least_workspace = true;
  for (const Row& by_entropy : {Row{}, Row{0.5, 0, -1}}) {
    call.upstream.entropy = by_entropy;
    for (const std::optional<double> softcap : {std::optional<double>{}, {5.0}}) {
      call.softcap = softcap;
      ASSERT_NO_FAULT(check_every_way(call));
    }
  }
}

TEST_P(LinearCaching, AVeryUnlikelyTokenAmongOrdinaryOnes) {
  std::vector<Row> logits = normal_rows(600, 8, 2);
  logits[300][2] = -200;
  logits[5][4] = -70;
  ASSERT_NO_FAULT(check_every_way(call_with_logits(DType::kBFloat16, logits, {0, 599, 300, 7, 5})));
}

TEST_P(LinearCaching, TinyAndHugeUpstreamGradients) {
  LinearCall call = plain_call(9, kFusedHidden, 600);
  for (const double size : {1e-30, 1e30}) {
    call.upstream.logp = {size, -2 * size};
    ASSERT_NO_FAULT(check_every_way(call));
  }
}

TEST_P(LinearCaching, AConfidentTokenKeepsItsGradient) {
  constexpr int64_t kHidden = 8;
  const std::vector<int64_t> ids{0, 599, 256, 31};
  std::vector<Row> logits = normal_rows(600, kHidden, 1);
  for (size_t i = 0; i < ids.size(); ++i) logits[ids[i]][i] = 12 + 8 * static_cast<double>(i);
  for (const DType dtype : {DType::kBFloat16, DType::kFloat32}) {
    for (LinearCall call : every_way(call_with_logits(dtype, logits, ids))) {
      call.upstream.logp = {1};
      const LinearResult result = run_backward(call, run(call));
      for (int64_t i = 0; i < std::ssize(ids); ++i) {
        // The gradient by a token's own component is its id's logit less the mean logit.
        const double top = call.weight.row(ids[i])[i];
        double sum = 0;
        double want = 0;
        for (int64_t j = 0; j < call.weight.rows(); ++j) {
          const double drop = top - call.weight.row(j)[i];
          sum += std::exp(-drop);
          want += drop * std::exp(-drop);
        }
        EXPECT_NEAR(result.grad_hidden[i * kHidden + i], want / sum, 1e-2 * want / sum);
      }
    }
  }
}

TEST_P(LinearCaching, ACacheServesASecondBackward) {
  LinearCall call = linear_call(DType::kBFloat16, 70, kFusedHidden, 700);
  call.cache_bytes = kCacheAll;
  const LinearForward forward = run(call);
  // An entropy gradient overwrites the exponentials of its rows.
  for (const Upstreams& upstream :
       {Upstreams{{1, 0}}, Upstreams{{2}, {0, 0, 1}}, Upstreams{{-1}}}) {
    call.upstream = upstream;
    ASSERT_NO_FAULT(check(call, run_backward(call, forward)));
  }
}

TEST_P(LinearCaching, DeadRowsInRunsOrAllOfThem) {
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16}) {
    LinearCall call = with_bias(linear_call(dtype, 400, kFusedHidden, 530), dtype);
    call.least_workspace = true;
    call.mask.assign(400, 1);
    std::fill_n(call.mask.begin(), 130, 0);
    call.upstream = {Row(400, 1)};
    std::fill_n(call.upstream.logp.begin() + 250, 80, 0);
    ASSERT_NO_FAULT(check_every_way(call));
    if (dtype == DType::kFloat16) continue;
    call.upstream = {{0}};
    ASSERT_NO_FAULT(check_every_way(call));
    call.mask = {0};
    ASSERT_NO_FAULT(check_every_way(call));
  }
}

TEST_P(LinearCaching, ABadRowWithNoUpstreamGradientAddsNothing) {
  for (const int64_t hidden : kHiddenSizes) {
    LinearCall good = with_bias(plain_call(4, hidden, 600), DType::kBFloat16);
    good.upstream.logp = {0, 0, 0, 1};
    std::vector<Row> states = normal_rows(7, hidden, 1);
    states.resize(4);
    states[1] = Row(hidden, kNotANumber);
    for (const LinearCall& way : every_way(good)) {
      LinearCall bad = way;
      bad.hidden = {DType::kBFloat16, states};
      bad.ids[0] = -1;
      bad.temperature = {1, 1, -1, 1};
      LinearResult result = run_backward(bad, run(bad));
      static_cast<LogpResult&>(result) = run(way);
      ASSERT_NO_FAULT(check(way, result));
    }
  }
}

TEST_P(LinearCaching, ABadIdThatTheLossUsesGivesNaN) {
  LinearCall call = plain_call(3, kFusedHidden, 1300);
  call.ids = {-1, 1, 2};
  for (const LinearCall& way : every_way(call)) {
    const LinearResult result = run_backward(way, run(way));
    const Row& by_hidden = result.grad_hidden;
    EXPECT_THAT(Row(by_hidden.begin(), by_hidden.begin() + kFusedHidden),
                testing::Each(testing::IsNan()));
    EXPECT_TRUE(std::isfinite(by_hidden.back()));
    EXPECT_THAT(result.grad_weight, testing::Each(testing::IsNan()));
  }
}

TEST_P(LinearCaching, AFrozenCacheServesNoOtherGradient) {
  LinearCall call = plain_call(3, kFusedHidden, 300);
  LinearForward forward = run(call);
  forward.cache.frozen = true;
  EXPECT_THAT([&] { run_backward(call, forward); },
              testing::ThrowsMessage<InvalidArgument>(testing::HasSubstr("a frozen cache must")));
}

TEST_P(LargeLinearCaching, WholeTilesAndSplitOnesRepeatTheirBits) {
  if (!on_hopper()) GTEST_SKIP() << "only Hopper splits a product's sums";
  // The hidden gradient has 72 tiles, a few more than an H100 takes at once.
  for (const LinearCall& way : every_way(plain_call(2100, 2000, 2500))) {
    const LinearResult first = run_backward(way, run(way));
    ASSERT_NO_FAULT(check(way, first));
    const LinearResult second = run_backward(way, run(way));
    ASSERT_TRUE(first.grad_hidden == second.grad_hidden && first.grad_weight == second.grad_weight);
  }
}

TEST_P(LinearCaching, AHiddenSizeThatIsNotWholeVectors) {
  LinearCall call = plain_call(9, 77, 1300);
  call.weight = call.weight.with({{1300, 77}, {80, 1}});
  ASSERT_NO_FAULT(check_every_way(call));
  call.float32_gradients = true;
  ASSERT_NO_FAULT(check(call));
}

}  // namespace
}  // namespace rollmark::test
