#include "bench/workloads/logp/traps.h"

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"
#include "bench/workloads/logp/problem.h"

namespace rollmark::bench {
namespace {

constexpr double kExtremeLogit = 120;
constexpr double kLargestFloat16 = 5e4;  // With room for the noise.

/// The nearest scaled logit that the case can take. Far beyond a soft cap, no float32 method gets a
/// gradient's digits right.
double within_reach(const Case& of, double logit) {
  const reference::Scaling scaling = scaling_of(of);
  double most = 2 * scaling.softcap.value_or(kInfinity);
  if (dtype_of(of) == DType::kFloat16) most = std::min(most, kLargestFloat16 * scaling.scale);
  return std::clamp(logit, -most, most);
}

/// Gives an id of its own to each trap that names none.
class PlainIds {
 public:
  explicit PlainIds(int64_t vocab) : vocab_(vocab) {}

  int64_t next() { return (vocab_ / 3 + taken_++) % vocab_; }

 private:
  int64_t vocab_;
  int64_t taken_ = 0;
};

}  // namespace

std::array<int64_t, 3> special_columns(int64_t vocab) { return {0, vocab / 2, vocab - 1}; }

std::vector<Trap> ordinary_traps(const Case& of, bool trains, int64_t ids_per_row) {
  const int64_t vocab = of.shape.at("vocab");
  const auto [first, middle, last] = special_columns(vocab);
  const int64_t rivals = support_of(of) > 0 ? std::min(support_of(of), vocab) : vocab;
  // This logit holds about three quarters of the mass.
  const double likely = within_reach(of, std::log(rivals) + 1.5);
  PlainIds plain(vocab);
  std::vector<Trap> traps{
      {"a likely token", middle, middle, likely},
      {"its mass in the first column and its id in the last", last, first, likely},
      {"its mass in the last column and its id in the first", first, last, likely},
      {.what = "equal logits", .id = plain.next(), .deviation = 0}};
  const auto add = [&](const char* what) -> Trap& {
    return traps.emplace_back(Trap{.what = what, .id = plain.next()});
  };
  if (trains) {
    add("a negative upstream gradient").upstream = -1;
    add("an upstream gradient of zero").upstream = 0;
    // As from a mean over many tokens. In float16 the loss would be scaled up first.
    if (dtype_of(of) != DType::kFloat16) add("a small upstream gradient").upstream = 0x1p-20;
  }
  if (support_of(of) > 1) add("empty places in its support").has_empty_places = true;
  if (ids_per_row > 1) add("a repeated id").repeats_its_id = true;
  return traps;
}

std::vector<Trap> extreme_traps(const Case& of) {
  const int64_t vocab = of.shape.at("vocab");
  const auto [first, middle, last] = special_columns(vocab);
  const double far = within_reach(of, kExtremeLogit);
  PlainIds plain(vocab);
  return {{"a very unlikely token", middle, middle, -far},
          {"one logit far above the rest", plain.next(), last, far},
          {.what = "large logits", .id = plain.next(), .shift = far},
          {.what = "very negative logits", .id = plain.next(), .shift = -far}};
}

std::vector<std::map<int64_t, Trap>> place(const std::vector<Trap>& traps,
                                           std::span<const int64_t> usable_rows) {
  const size_t at_once = std::min(traps.size(), usable_rows.size());
  std::vector<std::map<int64_t, Trap>> calls;
  for (size_t i = 0; i < traps.size(); ++i) {
    if (i % at_once == 0) calls.emplace_back();
    const size_t row = i % at_once * (usable_rows.size() - 1) / std::max<size_t>(at_once - 1, 1);
    calls.back().emplace(usable_rows[row], traps[i]);
  }
  return calls;
}

TrapIds ids_of(const Trap& trap, const Case& of, int64_t ids_per_row) {
  const int64_t vocab = of.shape.at("vocab");
  const int64_t places = support_of(of);
  int64_t wanted = places > 0 ? places : ids_per_row;
  if (trap.has_empty_places) wanted /= 2;

  std::vector<double> held{static_cast<double>(trap.id)};
  if (trap.raised && trap.raised != trap.id) held.push_back(static_cast<double>(*trap.raised));
  for (int64_t step = 1; step < vocab && std::ssize(held) < wanted; ++step) {
    const int64_t id = (trap.id + step) % vocab;
    if (id != trap.raised) held.push_back(static_cast<double>(id));
  }
  held.resize(std::min(std::ssize(held), wanted));

  TrapIds ids{.support = std::vector<double>(places, -1)};
  for (int64_t k = 0; k < ids_per_row; ++k) {
    ids.tokens.push_back(held[trap.repeats_its_id ? 0 : k % held.size()]);
  }
  for (size_t i = 0; places > 0 && i < held.size(); ++i) {
    ids.support[trap.has_empty_places ? 2 * i + 1 : i] = held[i];
  }
  return ids;
}

std::vector<double> noise(int64_t count, uint64_t seed, uint64_t stream) {
  // The timed inputs take the first streams.
  const Distribution normal{.seed = seed, .stream = ~stream};
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) {
    float pair[2];
    normal.real_pair(i, pair);
    values[i] = pair[0];
  }
  return values;
}

void add_tiling(std::vector<Patch>& patches, int input, int64_t first, int64_t count,
                const std::vector<double>& values) {
  const int64_t rest = count % std::ssize(values);
  patches.push_back({input, first, values, count / std::ssize(values)});
  patches.push_back({input, first + count - rest, {values.begin(), values.begin() + rest}});
}

}  // namespace rollmark::bench
