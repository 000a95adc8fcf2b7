// Calls that the tests of score and of linear_score share.
#pragma once

#include <gmock/gmock.h>

#include <random>

#include "kernels/score_call.h"
#include "kernels/suite.h"

namespace rollmark::test {

/// Draws the parts of a call from a seed.
class Chance {
 public:
  explicit Chance(uint64_t seed) : random_(seed) {}

  int64_t below(int64_t bound) { return static_cast<int64_t>(random_() % bound); }
  bool one_in(int64_t count) { return below(count) == 0; }
  template <class T>
  T of(std::initializer_list<T> choices) {
    return choices.begin()[below(std::ssize(choices))];
  }
  DType dtype() { return kFloatTypes.at(below(3)); }

  /// Fills in the ids and the options. They repeat, are ignored, and fall outside the support.
  ScoreCall complete(ScoreCall call) {
    int64_t columns = call.columns();
    if (one_in(4)) call.vocab_size = columns = 1 + below(columns);
    call.several = !one_in(3);
    const int64_t ids = call.several ? of({1, 2, 9, 33, 70}) : 1;
    const int64_t places = one_in(2) ? of({1, 3, 50, 65, 200}) : 0;
    for (int64_t row = 0; row < call.input.rows(); ++row) {
      if (places > 0) call.support.push_back(list(places, columns, -1));
      call.ids.push_back(list(ids, columns, -100));
      for (int64_t& id : call.ids.back()) {
        if (places > 0 && id != -100 && !one_in(4)) id = call.support.back()[below(places)];
      }
    }
    if (one_in(2)) call.temperature = {0.7, 1, 2.5};
    if (one_in(3)) call.mask = {1, 1, 0, 1};
    if (one_in(3)) call.softcap = of({5.0, 30.0});
    if (one_in(3)) call.scale = of({0.25, 1.5});
    call.statistics = !one_in(3);
    if (call.statistics && one_in(2)) call.by_entropy = {0.5, 3, -1, 0};
    if (call.statistics && one_in(2)) call.by_logsumexp = {1, 0, -0.25};
    if (one_in(8)) call.by_logp.clear();
    call.integers = of({DType::kInt32, DType::kInt64});
    call.reversed_lists = one_in(3);
    return call;
  }

  Ids list(int64_t length, int64_t columns, int64_t empty) {
    Ids ids(length);
    for (int64_t& id : ids)
      id = one_in(6) ? empty : below(one_in(4) ? (columns + 99) / 100 : columns);
    return ids;
  }

 private:
  std::mt19937_64 random_;
};

/// Splits a call that gathers in three, of which the last may be all padding.
inline ScoreCall sharded(ScoreCall call) {
  call.several = true;
  call.shard_ends = {call.columns() / 3, call.columns() * 2 / 3};
  return call;
}

/// Over 40 columns, of which 30 and 31 lie 100 below the rest.
inline void use_awkward_supports(ScoreCall& call) {
  call.support = {{3, -1, 7, -1, 9},
                  {5, 8, 5, 5, 2},
                  {-1, -1, 4, -1, -1},
                  {-1, -1, -1, -1, -1},
                  {30, 31, -1, -1, -1}};
  call.ids = {{7, 8}, {5, 5}, {4, -100}, {0, -1}, {31, 30}};
  call.by_logp = {1, kNotANumber, 2, -0.5, 1, kNotANumber, kInf, 1, 1, 0};
  call.statistics = false;
}

inline void expect_awkward_results(const ScoreCall& call) {
  const ScoreResult result = run(call);
  ASSERT_NO_FAULT(check(call, result));
  EXPECT_EQ(result.logp[1], -kInf);
  EXPECT_EQ(result.logp[4], 0);
  EXPECT_EQ(result.logp[6], -kInf);
  EXPECT_EQ(result.logp[7], -kInf);
  const auto rows =
      std::span(result.grad_input).subspan(2 * call.input.columns(), 2 * call.input.columns());
  EXPECT_THAT(Row(rows.begin(), rows.end()), testing::Each(0.0));
}

}  // namespace rollmark::test
