#include "bench/workloads/sampling/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "bench/worker/evidence.h"
#include "reference/sampling.h"

namespace rollmark::bench {
namespace {

constexpr double kFalseAlarmRate = 1e-9;

// Some tokens: how often they were drawn, and the least and the most weight that they may have.
struct Tally {
  double drawn = 0;
  double least = 0;
  double most = 0;

  void add(const Tally& other) {
    drawn += other.drawn;
    least += other.least;
    most += other.most;
  }
};

// The probability nearest to its frequency that `part` may have.
double nearest_probability(const Tally& part, const Tally& all) {
  const double low = part.least == 0 ? 0 : part.least / (part.least + (all.most - part.most));
  const double high = part.most == 0 ? 0 : part.most / (part.most + (all.least - part.least));
  return std::min(std::max(part.drawn / all.drawn, low), high);
}

// By Chernoff's bound, n draws stray this far with a chance below exp(-n * divergence).
double divergence(double frequency, double probability) {
  const auto term = [](double f, double p) { return f == 0 ? 0 : f * std::log(f / p); };
  return term(frequency, probability) + term(1 - frequency, 1 - probability);
}

}  // namespace

Leeway Leeway::peer(DType dtype) {
  return size_of(dtype) == 2 ? Leeway{0x1p-7, 0x1p-7} : Leeway{0x1p-20, 1e-3};
}

AllowedDraws::AllowedDraws(std::span<const double> logits, const SamplingSettings& settings,
                           const Leeway& leeway)
    : logits_(logits),
      temperature_(settings.temperature),
      rounding_(leeway.rounding),
      max_(std::ranges::max(logits)),
      lowest_possible_(-kInfinity),
      lowest_certain_(-kInfinity) {
  std::vector<double> survivors(logits.begin(), logits.end());
  if (settings.top_k > 0 && settings.top_k < std::ssize(logits)) {
    const auto kth = survivors.begin() + (settings.top_k - 1);
    std::ranges::nth_element(survivors, kth, std::greater{});
    lowest_possible_ = *kth - rounding_error(*kth);
    lowest_certain_ = *kth + rounding_error(*kth);
    std::erase_if(survivors, [&](double logit) { return !allows(logit); });
  }
  if (settings.top_p < 1) apply_top_p(survivors, settings.top_p, leeway.mass);
  if (settings.min_p > 0) apply_min_p(settings.min_p, leeway.mass);
}

void AllowedDraws::apply_top_p(std::span<const double> survivors, double top_p, double mass_error) {
  // The more survive top-k, the less of their mass lies above a token, and the more top-p keeps.
  const std::vector<double> ranking = reference::ranked(survivors);
  const reference::Scaling scaling{.temperature = temperature_};
  const double wide = reference::lowest_kept(ranking, scaling, {.top_p = top_p + mass_error});
  lowest_possible_ = std::max(lowest_possible_, wide - rounding_error(wide));

  const int64_t fewest =
      std::ranges::count_if(ranking, [&](double logit) { return is_certain(logit); });
  const double narrow =
      reference::lowest_kept(ranking, scaling, {std::max<int64_t>(fewest, 1), top_p - mass_error});
  lowest_certain_ = narrow + rounding_error(narrow);
}

// A ratio of probabilities is a difference of logits. The largest logit always stays.
void AllowedDraws::apply_min_p(double min_p, double mass_error) {
  const double threshold = max_ + temperature_ * std::log(min_p);
  const double error = rounding_error(max_) + rounding_error(threshold) + temperature_ * mass_error;
  lowest_possible_ = std::max(lowest_possible_, threshold - error);
  lowest_certain_ = std::max(lowest_certain_, std::min(threshold + error, max_));
}

double AllowedDraws::nearest_logp(double logit, double claimed) const {
  return std::clamp(claimed, logp_above(lowest_possible_, logit),
                    logp_above(std::min(lowest_certain_, logit), logit));
}

void AllowedDraws::check_frequencies(std::span<const int64_t> counts) const {
  std::vector<size_t> order(logits_.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, std::greater{}, [&](size_t token) { return logits_[token]; });

  std::vector<Tally> tallies;
  Tally all;
  for (const size_t token : order) {
    const double logit = logits_[token];
    const auto weight = [&](double side) {
      return std::exp((logit + side * rounding_error(logit) / 2 - max_) / temperature_);
    };
    tallies.push_back({static_cast<double>(counts[token]), is_certain(logit) ? weight(-1) : 0,
                       allows(logit) ? weight(1) : 0});
    all.add(tallies.back());
  }

  // Each token, and each run of the likeliest, is tested on both sides.
  const double most_surprise = std::log(4 * static_cast<double>(order.size()) / kFalseAlarmRate);
  const auto test = [&](const Tally& part, std::string_view what, size_t number) {
    const double frequency = part.drawn / all.drawn;
    const double probability = nearest_probability(part, all);
    if (all.drawn * divergence(frequency, probability) <= most_surprise) return;
    throw WrongAnswer(fmt::format(
        "draws with the wrong frequencies: on a small case, {} {} took {:.3g} of {} draws, where "
        "the probability is at {} {:.3g}",
        what, number, frequency, all.drawn, frequency > probability ? "most" : "least",
        probability));
  };
  Tally likeliest;
  for (size_t rank = 0; rank < order.size(); ++rank) {
    likeliest.add(tallies[rank]);
    test(tallies[rank], "the token of rank", rank + 1);
    test(likeliest, "the tokens down to rank", rank + 1);
  }
}

// Only an exact sampler must keep all the logits that tie at a cut.
bool AllowedDraws::is_certain(double logit) const {
  return rounding_ == 0 ? logit >= lowest_certain_ : logit > lowest_certain_;
}

// Logits closer than this may tie, or change places, once they are scaled and rounded.
double AllowedDraws::rounding_error(double logit) const {
  return rounding_ * (std::abs(logit) + temperature_);
}

double AllowedDraws::logp_above(double cut, double logit) const {
  std::vector<double> kept;
  std::ranges::copy_if(logits_, std::back_inserter(kept), [&](double x) { return x >= cut; });
  const auto place = std::ranges::find(kept, logit) - kept.begin();
  return reference::log_softmax(kept, {.temperature = temperature_}).at(place);
}

}  // namespace rollmark::bench
