// The traps of logp/traps.h, for a head. The weight becomes a few of its rows, repeated, so that
// the reference need not read it all again. Its last columns are levers: one adds to every logit,
// and each of the others to the logit of one special column. A trap's hidden state pulls them.
#include <algorithm>
#include <numeric>

#include "bench/workloads/linear/problem.h"
#include "bench/workloads/logp/traps.h"

namespace rollmark::bench {
namespace {

constexpr int64_t kPeriod = 251;  // A prime, so that no kernel's tiles line up with it.
constexpr int64_t kLevers = 4;
/// About the size of a narrow head's other weights, so that no lever swamps a hidden gradient.
constexpr double kLeverWeight = 0.125;

class LeveredWeight {
 public:
  LeveredWeight(const Reader& weight, double scale)
      : vocab_(weight.lines()),
        width_(weight.width()),
        scale_(scale),
        special_(special_columns(vocab_)),
        repeated_(weight.line(0, std::min(kPeriod, vocab_))) {
    for (auto end = repeated_.end(); end != repeated_.begin(); end -= width_) {
      std::fill(end - kLevers, end - 1, 0);
      end[-1] = kLeverWeight / scale;
    }
  }

  void write(std::vector<Patch>& patches, int input) const {
    add_tiling(patches, input, 0, vocab_ * width_, repeated_);
    for (const int64_t column : special_) {
      patches.push_back({input, column * width_ + lever_of(column), {kLeverWeight / scale_}});
    }
  }

  std::vector<Column> columns() const {
    std::map<int64_t, Column> different;
    for (int64_t id = 0; id < vocab_; ++id) {
      const int64_t key = std::ranges::count(special_, id) > 0 ? kPeriod + id : id % kPeriod;
      ++different.try_emplace(key, Column{id, 0}).first->second.count;
    }
    std::vector<Column> all;
    for (const auto& [key, column] : different) all.push_back(column);
    return all;
  }

  /// A hidden state that gives the trap's logits.
  std::vector<double> state_for(const Trap& trap, std::vector<double> noise) const {
    std::vector<double> state = std::move(noise);
    for (double& value : state) value *= trap.deviation / kLogitDeviation;
    std::fill(state.end() - kLevers, state.end(), 0);
    state.back() = trap.shift / kLeverWeight;
    if (trap.raised) {
      const double* row = &repeated_[*trap.raised % kPeriod * width_];
      const double logit = scale_ * std::transform_reduce(state.begin(), state.end(), row, 0.0);
      state[lever_of(*trap.raised)] = (trap.raised_logit - logit) / kLeverWeight;
    }
    return state;
  }

 private:
  int64_t lever_of(int64_t column) const {
    return width_ - kLevers + (std::ranges::find(special_, column) - special_.begin());
  }

  int64_t vocab_;
  int64_t width_;
  double scale_;
  std::array<int64_t, 3> special_;
  std::vector<double> repeated_;
};

}  // namespace

std::vector<Challenge> LinearProblem::challenges(std::span<const Reader> given,
                                                 uint64_t seed) const {
  const int64_t width = given[kWeight].width();
  if (width <= kLevers) return {};
  const LeveredWeight weight(given[kWeight], scaling_.scale);
  std::vector<int64_t> usable;
  for (int64_t row = 0; row < rows; ++row) {
    if (rows_.scored[row] == 1) usable.push_back(row);
  }
  // The extremes go apart, since a peer's rounding of them would loosen every weight row's bound.
  auto calls = place(ordinary_traps(case_, job_.trains(), job_.ids_per_row), usable);
  std::ranges::copy(place(extreme_traps(case_), usable), std::back_inserter(calls));
  const auto expect = [this, columns = weight.columns()](const Evidence& evidence,
                                                         std::span<const int64_t> checked) {
    return expect_over(evidence, checked, columns);
  };

  std::vector<Challenge> all;
  for (const std::map<int64_t, Trap>& placed : calls) {
    Challenge challenge{.expect = expect};
    if (all.empty()) weight.write(challenge.patches, kWeight);
    // With no gradient from the other rows, the weight's follows from the traps alone.
    for (const std::optional<int> upstream : {upstream_, entropy_upstream_}) {
      if (upstream) challenge.patches.push_back({*upstream, 0, {0}, given[*upstream].elements()});
    }
    for (const auto& [row, trap] : placed) {
      challenge.rows[row] = trap.what;
      set_trap(challenge.patches, row, trap, weight.state_for(trap, noise(width, seed, row)));
    }
    all.push_back(std::move(challenge));
  }
  return all;
}

void LinearProblem::set_trap(std::vector<Patch>& patches, int64_t row, const Trap& trap,
                             const std::vector<double>& state) const {
  const auto set_row = [&](std::optional<int> input, const std::vector<double>& values) {
    if (input) patches.push_back({*input, row * std::ssize(values), values});
  };
  const TrapIds ids = ids_of(trap, case_, job_.ids_per_row);
  set_row(kHidden, state);
  set_row(kIds, ids.tokens);
  set_row(support_, ids.support);
  set_row(upstream_, std::vector(ids.tokens.size(), trap.upstream * usual_upstream()));
  set_row(entropy_upstream_, {trap.upstream * usual_entropy_upstream()});
}

}  // namespace rollmark::bench
