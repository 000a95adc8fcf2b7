#include <algorithm>
#include <cmath>

#include "kernels/logp_call.h"
#include "kernels/suite.h"
#include "reference/convert.h"

namespace rollmark::test {
namespace {

KERNEL_SUITE(Shards);

// What a caller does with the gathered summaries. A NaN in any shard's sums reaches the result.
RowSummary merged(const RowSummary& a, const RowSummary& b, double temperature) {
  const float max = std::max(a.max, b.max);
  double sum = 0;
  double weighted = 0;
  for (const RowSummary& shard : {a, b}) {
    const double shift = shard.sum == 0 ? 0 : (double{shard.max} - max) / temperature;
    sum += std::exp(shift) * shard.sum;
    weighted += std::exp(shift) * (shard.weighted + shift * shard.sum);
  }
  return {max, static_cast<float>(sum), static_cast<float>(weighted),
          std::isnan(a.selected) ? b.selected : a.selected};
}

// Cuts the call into shards that end at `ends`, each a view of the same memory.
std::vector<LogpCall> cut(const LogpCall& whole, const std::vector<int64_t>& ends) {
  std::vector<LogpCall> shards;
  int64_t start = 0;
  for (const int64_t end : ends) {
    LogpCall& shard = shards.emplace_back(whole);
    TensorView& view = shard.logits.view;
    view.data = static_cast<std::byte*>(view.data) + start * size_of(view.dtype);
    view.shape[1] = end - start;
    shard.vocab_start = start;
    start = end;
  }
  return shards;
}

LogpResult run_merged(const std::vector<LogpCall>& shards) {
  const double temperature = shards[0].temperature[0] / shards[0].scale;
  const std::vector<RowSummary> first = run(shards[0]).summary;
  LogpResult result{.summary = first};
  for (const LogpCall& shard : std::span(shards).subspan(1)) {
    std::ranges::transform(result.summary, run(shard).summary, result.summary.begin(),
                           [&](RowSummary a, RowSummary b) { return merged(a, b, temperature); });
  }
  for (int64_t i = 0; i < std::ssize(result.summary); ++i) {
    // A skipped row is a vocabulary of one in every shard, so it must be left out of the merge.
    const bool skipped = cyclic(shards[0].ids, i) == shards[0].ignore_index;
    const RowSummary& row = skipped ? first[i] : result.summary[i];
    const double log_sum = std::log(double{row.sum});
    const double logp = (double{row.selected} - row.max) / temperature - log_sum;
    const double entropy = std::isnan(logp) ? logp : log_sum - row.weighted / row.sum;
    result.logp.push_back(static_cast<float>(logp));
    result.entropy.push_back(static_cast<float>(entropy));
  }
  return result;
}

Fault check_sharded(const LogpCall& whole, const std::vector<int64_t>& ends) {
  const std::vector<LogpCall> shards = cut(whole, ends);
  const LogpResult result = run_merged(shards);
  const Upstreams upstream{{1, -2}, {0.5}};
  for (const LogpCall& shard : shards) {
    run_backward(shard, result.summary, upstream, shard.logits.view);
  }
  const TensorView& view = whole.logits.view;
  const Bytes bytes = whole.logits.tensor().read();
  return check(whole, result) +
         check_gradient(whole, upstream,
                        reference::to_doubles(bytes.data(), view.dtype, view.elements()));
}

// The sparse row's first shard is all -inf.
TEST_P(Shards, TwoOf1001Columns) {
  for (const DType dtype : kFloatTypes) {
    LogpCall call = call_on_patterns(dtype, 2002);
    call.ids = {0, 1000, 1001, 2001, -100, 2001, 2002, 5, 1500, 700};
    ASSERT_NO_FAULT(check_sharded(call, {1001, 2002}));
  }
}

TEST_P(Shards, UnevenPartlyPaddingAndAllPadding) {
  for (const DType dtype : kFloatTypes) {
    for (const std::optional<double> softcap : {std::optional<double>(), std::optional(30.0)}) {
      LogpCall call = call_on_patterns(dtype, 4096);
      call.ids = spread_ids(3000, kPatterns);
      call.ids[2] = 3000;
      call.temperature = {0.75};
      call.scale = softcap ? 0.5 : 1;
      call.softcap = softcap;
      call.vocab_size = 3000;
      ASSERT_NO_FAULT(check_sharded(call, {1, 8, 2049, 3100, 4096}));
    }
  }
}

TEST_P(Shards, NaNInOneSpoilsTheRow) {
  std::vector<Row> rows = pattern_rows(2002, 6);
  rows[0][1500] = rows[5][3] = kNotANumber;
  const LogpCall call{{DType::kBFloat16, rows}, {0, 0, 0, 0, 0, 2001}};
  ASSERT_NO_FAULT(check(call, run_merged(cut(call, {1001, 2002}))));
}

}  // namespace
}  // namespace rollmark::test
