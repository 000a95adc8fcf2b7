#include "kernels/sample_check.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>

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

Settings settings_of(const SampleCall& call, int64_t row) {
  Settings settings = cyclic(call.settings, row);
  for (double* value : {&settings.temperature, &settings.top_p, &settings.min_p}) {
    *value = reference::round_to(call.style.reals, *value);
  }
  return settings;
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
    const Settings settings = settings_of(call_, row);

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

// Holds the lists of one call against a stable sort.
class ListJudge {
 public:
  ListJudge(const SampleCall& call, const SampleResult& got) : call_(call), got_(got) {}

  bool fits(int64_t row) const {
    return call_.max_support == 0 || got_.support_size[row] <= call_.max_support;
  }

  // Judges the draw too, if the support does not fit.
  Fault check(int64_t row) {
    const std::span<const double> logits = call_.logits.row(row, call_.vocab_size);
    const Order& order = got_.token[row] < 0 ? none_ : order_of(logits);
    Fault fault = check_top(row, order.ids);
    if (fault.empty() && call_.max_support > 0) fault = check_support(row, order);
    return fault.empty() && !fits(row) ? check_drawn_from_support(row, order) : fault;
  }

 private:
  struct Order {
    std::vector<int64_t> ids;
    Row finite;
  };

  const Order& order_of(std::span<const double> logits) {
    const auto [entry, is_new] = orders_.try_emplace(logits.data());
    Order& order = entry->second;
    if (!is_new) return order;
    order = {std::vector<int64_t>(logits.size()), reference::ranked(logits)};
    std::iota(order.ids.begin(), order.ids.end(), 0);
    std::ranges::sort(order.ids, {}, [&](int64_t id) { return std::pair(-logits[id], id); });
    return order;
  }

  Fault check_top(int64_t row, const std::vector<int64_t>& ids) const {
    for (int64_t place = 0; place < call_.top_n; ++place) {
      const int64_t id = got_.top_tokens[row * call_.top_n + place];
      const float logp = got_.top_logp[row * call_.top_n + place];
      const int64_t want = place < std::ssize(ids) ? ids[place] : -1;
      if (id != want) return fmt::format("top token {} is {}, not {}", place, id, want);
      if (id < 0 && !agrees(logp, ids.empty() ? kNotANumber : -kInf)) {
        return fmt::format("top token {} is -1, with logp {}", place, logp);
      }
    }
    return {};
  }

  // With the filters tightened by `slacks` times the slack.
  int64_t kept(int64_t row, const Row& finite, double slacks) const {
    const Settings settings = settings_of(call_, row);
    if (finite.empty()) return 0;
    if (settings.temperature == 0) return 1;
    const reference::Scaling scaling{settings.temperature, call_.softcap, call_.scale};
    const double lowest =
        reference::lowest_kept(finite, scaling, tightened(settings, slacks * slack_for(scaling)));
    return std::ranges::upper_bound(finite, lowest, std::greater{}) - finite.begin();
  }

  Fault check_support(int64_t row, const Order& order) const {
    const int64_t size = got_.support_size[row];
    const int64_t least = kept(row, order.finite, 1);
    const int64_t most = kept(row, order.finite, -1);
    if (size < least || size > most) {
      return fmt::format("support_size is {}, not from {} to {}", size, least, most);
    }
    for (int64_t place = 0; place < call_.max_support; ++place) {
      const int64_t id = got_.support[row * call_.max_support + place];
      const int64_t want = place < size ? order.ids[place] : -1;
      if (id != want) return fmt::format("support {} is {}, not {}", place, id, want);
    }
    return {};
  }

  Fault check_drawn_from_support(int64_t row, const Order& order) const {
    const int64_t place = std::ranges::find(order.ids, got_.token[row]) - order.ids.begin();
    if (place >= call_.max_support) return "the token is outside the support";
    const auto logits = std::span(order.finite).first(call_.max_support);
    const KeptSet support(logits, logits, {.temperature = settings_of(call_, row).temperature},
                          call_);
    return support.check(place, got_.logp[row], uniform_for(call_, row));
  }

  const SampleCall& call_;
  const SampleResult& got_;
  std::map<const double*, Order> orders_;
  Order none_;
};

Fault check_as_plain(const SampleResult& got, const SampleResult& plain, int64_t row) {
  if (got.token[row] != plain.token[row]) {
    return fmt::format("token {}, but {} from the plain call", got.token[row], plain.token[row]);
  }
  if (got.token[row] >= 0) return same_bits("logp", {&got.logp[row], 1}, {&plain.logp[row], 1});
  const bool both = std::isnan(got.logp[row]) && std::isnan(got.unfiltered_logp[row]);
  return both ? "" : "the row should give -1 and NaN";
}

}  // namespace

Fault check_ranked(const SampleCall& call) {
  const SampleResult got = run(call);
  SampleCall unranked = call;
  unranked.max_support = unranked.top_n = 0;
  const SampleResult plain = run(unranked);
  ListJudge lists(call, got);
  Faults faults;
  const auto add = [&](int64_t row, const Fault& fault) {
    if (!fault.empty()) faults.add(row, describe(cyclic(call.settings, row)) + ": " + fault);
  };
  for (int64_t row = 0; row < call.logits.rows(); ++row) {
    add(row, lists.check(row));
    if (lists.fits(row) || plain.token[row] < 0) add(row, check_as_plain(got, plain, row));
  }
  for (const Scored& scored : scored_ids(got)) {
    const std::vector<float> trainer = trainer_logp(call, scored.ids);
    for (int64_t row = 0; row < call.logits.rows(); ++row) {
      if (scored.ids[row] < 0) continue;
      add(row, same_bits(scored.name, {&scored.logp[row], 1}, {&trainer[row], 1}));
    }
  }
  return faults.summary("sample, " + describe(call));
}

Fault check_values(const SampleCall& call, const SampleResult& result) {
  Judge draws(call);
  ListJudge lists(call, result);
  const std::vector<Scored> columns = scored_ids(result);
  Faults faults;
  for (int64_t row = 0; row < call.logits.rows(); ++row) {
    const int64_t token = result.token[row];
    Fault fault = call.max_support + call.top_n > 0 ? lists.check(row) : "";
    if (fault.empty() && (lists.fits(row) || token < 0)) {
      fault = draws.check(row, token, result.logp[row], result.unfiltered_logp[row]);
    }
    const Settings settings = settings_of(call, row);
    if (fault.empty() && token >= 0) {
      const double temperature = settings.temperature == 0 ? 1 : settings.temperature;
      const Row every = reference::log_softmax(call.logits.row(row, call.vocab_size),
                                               {temperature, call.softcap, call.scale});
      for (const auto& [name, ids, logp] : columns) {
        if (ids[row] < 0 || agrees(logp[row], every[ids[row]])) continue;
        fault = fmt::format("{} is {}, not {}", name, logp[row], every[ids[row]]);
      }
    }
    if (fault.empty()) continue;
    faults.add(row, fmt::format("{}, uniform {}: token {} with logp {}, but {}", describe(settings),
                                uniform_for(call, row), token, result.logp[row], fault));
  }
  return faults.summary(describe(call));
}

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
