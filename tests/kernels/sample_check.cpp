#include "kernels/sample_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "kernels/logp_call.h"
#include "reference/convert.h"
#include "reference/sampling.h"

namespace rollmark::test {
namespace {

// How far float32 arithmetic may move a share of the mass. A capped logit is itself rounded, at a
// magnitude where a float's step is 2e-6.
double slack_for(const reference::Scaling& scaling) { return scaling.softcap ? 1e-5 : 2e-6; }

// The filters, tightened (by a positive amount) or loosened. Those that are off stay off.
reference::Filters tightened(const Settings& settings, double by) {
  return {settings.top_k, settings.top_p < 1 ? settings.top_p - by : 1,
          settings.min_p < 1 ? settings.min_p * (1 + by) : 1};
}

// The distribution of one row under one setting. Where top-p's or min-p's boundary is within the
// slack of a logit, that logit is doubtful, and the kept set may end on either side of it.
class KeptSet {
 public:
  KeptSet(std::span<const double> logits, std::span<const double> ranking, const Settings& settings,
          const SampleCall& call)
      : logits_(logits),
        scaling_{settings.temperature, call.softcap, call.scale},
        max_(scaling_.capped(ranking[0])),
        slack_(slack_for(scaling_)),
        sure_(reference::lowest_kept(ranking, scaling_, tightened(settings, slack_))),
        before_(logits.size() + 1) {
    const double lowest = reference::lowest_kept(ranking, scaling_, tightened(settings, -slack_));
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      before_[i + 1] = before_[i] + (logits[i] >= sure_ ? std::exp(log_weight(i)) : 0);
      if (logits[i] >= lowest && logits[i] < sure_) doubtful_.push_back(i);
    }
    std::ranges::sort(doubtful_, [&](int64_t a, int64_t b) { return logits[a] > logits[b]; });
  }

  Fault check(int64_t token, double logp, double uniform) const {
    double before = before_[token];
    double total = before_.back();
    double lowest = sure_;
    const auto fits = [&] {
      const double want = log_weight(token) - std::log(total);
      return logits_[token] >= lowest && agrees(logp, want) && uniform >= before / total - slack_ &&
             uniform <= before / total + std::exp(want) + slack_;
    };
    for (const int64_t column : doubtful_) {
      if (logits_[column] < lowest && fits()) return {};
      lowest = logits_[column];
      total += std::exp(log_weight(column));
      if (column < token) before += std::exp(log_weight(column));
    }
    return fits() ? "" : explain(token, uniform);
  }

 private:
  double log_weight(int64_t column) const {
    return (scaling_.capped(logits_[column]) - max_) / scaling_.temperature;
  }

  std::string explain(int64_t token, double uniform) const {
    const double total = before_.back();
    const auto passed = std::ranges::upper_bound(before_, std::min(uniform, 1 - 1e-15) * total);
    return fmt::format(
        "its logit is {}, its interval [{}, {}] and its logp should be {}; the draw should be "
        "token {}; {} logits from {} up are kept, and {} more may be",
        logits_[token], before_[token] / total, before_[token + 1] / total,
        log_weight(token) - std::log(total), passed - before_.begin() - 1,
        std::ranges::count_if(logits_, [&](double logit) { return logit >= sure_; }), sure_,
        doubtful_.size());
  }

  std::span<const double> logits_;
  reference::Scaling scaling_;
  double max_;
  double slack_;
  double sure_;                    // Logits from here up are surely kept.
  Row before_;                     // Their weight before each column.
  std::vector<int64_t> doubtful_;  // Largest logit first.
};

bool is_valid(const Settings& s) {
  return s.temperature >= 0 && s.temperature < kInf && s.top_p >= 0 && s.top_p <= 1 &&
         s.min_p >= 0 && s.min_p <= 1;
}

// Sorts each distinct row once, and keeps a kept set for as long as the next rows share it.
class Judge {
 public:
  explicit Judge(const SampleCall& call) : call_(call) {}

  Fault check(int64_t row, int64_t token, double logp, double unfiltered) {
    const std::span<const double> logits = call_.logits.row(row, call_.vocab_size);
    const auto [entry, is_new] = rankings_.try_emplace(logits.data());
    if (is_new) entry->second = reference::ranked(logits);
    const Row& ranking = entry->second;
    const Settings settings = settings_of(row);

    if (ranking.empty() || !is_valid(settings)) {
      const bool refused = token == -1 && std::isnan(logp) && std::isnan(unfiltered);
      return refused ? "" : "the row should give -1 and NaN";
    }
    if (token < 0 || token >= std::ssize(logits)) return "it is outside the vocabulary";
    if (settings.temperature == 0) {
      const int64_t first = std::ranges::find(logits, ranking[0]) - logits.begin();
      return token == first && logp == 0 ? "" : fmt::format("greedy is {} with logp 0", first);
    }
    if (!kept_ || kept_for_ != std::pair(logits.data(), settings)) {
      kept_.emplace(logits, ranking, settings, call_);
      kept_for_ = {logits.data(), settings};
    }
    return kept_->check(token, logp, uniform_for(call_, row));
  }

 private:
  Settings settings_of(int64_t row) const {
    Settings settings = cyclic(call_.settings, row);
    for (double* value : {&settings.temperature, &settings.top_p, &settings.min_p}) {
      *value = reference::round_to(call_.style.reals, *value);
    }
    return settings;
  }

  const SampleCall& call_;
  std::map<const double*, Row> rankings_;
  std::optional<KeptSet> kept_;
  std::pair<const double*, Settings> kept_for_;
};

// What a trainer would compute for the drawn tokens.
std::vector<float> trainer_logp(const SampleCall& call, const std::vector<int64_t>& tokens) {
  Row temperature;
  for (const Settings& settings : call.settings) temperature.push_back(settings.temperature);
  return run(LogpCall{.logits = call.logits,
                      .ids = tokens,
                      .temperature = temperature,
                      .softcap = call.softcap,
                      .vocab_size = call.vocab_size,
                      .entropy = false,
                      .style = call.style,
                      .scale = call.scale})
      .logp;
}

}  // namespace

Fault check(const SampleCall& call, const SampleResult& result) {
  const std::vector<float> trainer = trainer_logp(call, result.token);
  Judge judge(call);
  Faults faults;
  for (int64_t row = 0; row < call.logits.rows(); ++row) {
    const int64_t token = result.token[row];
    Fault fault = judge.check(row, token, result.logp[row], result.unfiltered_logp[row]);
    if (fault.empty() && token >= 0) {
      fault = same_bits("unfiltered_logp and selected_logp", {&result.unfiltered_logp[row], 1},
                        {&trainer[row], 1});
    }
    if (fault.empty()) continue;
    faults.add(row, fmt::format("{}, uniform {}: token {} with logp {}, but {}",
                                describe(cyclic(call.settings, row)), uniform_for(call, row), token,
                                result.logp[row], fault));
  }
  return faults.summary("sample, " + describe(call));
}

}  // namespace rollmark::test
