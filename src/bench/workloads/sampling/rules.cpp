#include "bench/workloads/sampling/rules.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/worker/evidence.h"
#include "reference/sampling.h"

namespace rollmark::bench {
namespace {

/// All the tokens so far under the largest logit together are drawn once in 10^15 tries, or less.
constexpr double kAbsurdLogRatio = 50;

}  // namespace

Leeway Leeway::peer(DType dtype) {
  return size_of(dtype) == 2 ? Leeway{0x1p-7, 0x1p-7} : Leeway{0x1p-20, 1e-3};
}

AllowedDraws::AllowedDraws(std::span<const double> logits, const SamplingSettings& settings,
                           const Leeway& leeway)
    : logits_(logits),
      temperature_(settings.temperature),
      support_(settings.support),
      leeway_(leeway),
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
  if (settings.top_p < 1) apply_top_p(survivors, settings.top_p);
  if (settings.min_p > 0) apply_min_p(settings.min_p);
  if (support_ > 0) apply_support();
}

void AllowedDraws::apply_top_p(std::span<const double> survivors, double top_p) {
  // The more survive top-k, the less of their mass lies above a token, and the more top-p keeps.
  const std::vector<double> ranking = reference::ranked(survivors);
  const reference::Scaling scaling{.temperature = temperature_};
  const double wide = reference::lowest_kept(ranking, scaling, {.top_p = top_p + leeway_.mass});
  lowest_possible_ = std::max(lowest_possible_, wide - rounding_error(wide));

  const int64_t fewest =
      std::ranges::count_if(ranking, [&](double logit) { return is_certain(logit); });
  const double narrow = reference::lowest_kept(
      ranking, scaling, {std::max<int64_t>(fewest, 1), top_p - leeway_.mass});
  lowest_certain_ = narrow + rounding_error(narrow);
}

// A ratio of probabilities is a difference of logits. The largest logit always stays.
void AllowedDraws::apply_min_p(double min_p) {
  const double threshold = max_ + temperature_ * std::log(min_p);
  const double error =
      rounding_error(max_) + rounding_error(threshold) + temperature_ * leeway_.mass;
  lowest_possible_ = std::max(lowest_possible_, threshold - error);
  lowest_certain_ = std::max(lowest_certain_, std::min(threshold + error, max_));
}

// Any sampler breaks the ties at this cut.
void AllowedDraws::apply_support() {
  std::vector<double> kept;
  std::ranges::copy_if(logits_, std::back_inserter(kept), [&](double x) { return allows(x); });
  most_kept_ = std::ssize(kept);
  fewest_kept_ = std::ranges::count_if(kept, [&](double x) { return is_certain(x); });
  if (most_kept_ <= support_) return;
  const auto last = kept.begin() + (support_ - 1);
  std::ranges::nth_element(kept, last, std::greater{});
  lowest_possible_ = std::max(lowest_possible_, *last - rounding_error(*last));
  lowest_certain_ =
      std::max(lowest_certain_, std::nextafter(*last + rounding_error(*last), kInfinity));
}

// Only an exact sampler must keep all the logits that tie at a cut.
bool AllowedDraws::is_certain(double logit) const {
  return leeway_.rounding == 0 ? logit >= lowest_certain_ : logit > lowest_certain_;
}

double AllowedDraws::weight(double logit, double side) const {
  return std::exp((logit + side * rounding_error(logit) / 2 - max_) / temperature_);
}

double AllowedDraws::nearest_logp(double logit, double claimed) const {
  // What is surely likelier than the token was kept with it.
  const auto stays = [&](double x) {
    return is_certain(x) ||
           (leeway_.rounding == 0 ? x >= logit : x > logit + rounding_error(logit));
  };
  double most = 0;
  double least = stays(logit) ? 0 : weight(logit, 0);
  for (const double x : logits_) {
    if (!allows(x)) continue;
    most += weight(x, 0);
    if (stays(x)) least += weight(x, 0);
  }
  const double own = (logit - max_) / temperature_;
  return std::min(std::max(claimed, own - std::log(most)), own - std::log(least));
}

void AllowedDraws::check_token(int64_t token) const {
  const double logit = logits_[token];
  if (!allows(logit)) {
    throw WrongAnswer(fmt::format("drew token {}, which is outside the allowed set", token));
  }
  if (max_ - logit - rounding_error(max_) - rounding_error(logit) >
      kAbsurdLogRatio * temperature_) {
    throw WrongAnswer(fmt::format("drew token {}, which has next to no probability", token));
  }
}

void AllowedDraws::check_support(std::span<const int64_t> ids) const {
  const int64_t fewest = std::clamp<int64_t>(fewest_kept_, 1, support_);
  if (std::ssize(ids) < fewest || std::ssize(ids) > most_kept_) {
    throw WrongAnswer(fmt::format("gave a wrong support: it has {} ids, and not from {} to {}",
                                  ids.size(), fewest, std::min(most_kept_, support_)));
  }
  check_ranking("support", ids, logits_, leeway_, temperature_);
}

void AllowedDraws::check_support_size(int64_t size) const {
  if (size >= fewest_kept_ && size <= most_kept_) return;
  throw WrongAnswer(fmt::format("gave a wrong support size: {}, and not from {} to {}", size,
                                fewest_kept_, most_kept_));
}

void check_ranking(std::string_view name, std::span<const int64_t> ids,
                   std::span<const double> logits, const Leeway& leeway, double temperature) {
  if (std::set(ids.begin(), ids.end()).size() != ids.size()) {
    throw WrongAnswer(fmt::format("gave a wrong {}: an id is there twice", name));
  }
  std::vector<double> largest(ids.size());
  std::ranges::partial_sort_copy(logits, largest, std::greater{});
  for (size_t place = 0; place < ids.size(); ++place) {
    const double logit = logits[ids[place]];
    if (std::abs(logit - largest[place]) <= leeway.error_of(largest[place], temperature)) continue;
    throw WrongAnswer(fmt::format(
        "gave a wrong {}: place {} holds token {}, whose logit is {:.6g} and not {:.6g}", name,
        place, ids[place], logit, largest[place]));
  }
}

}  // namespace rollmark::bench
