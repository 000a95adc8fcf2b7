#include "bench/workloads/linear/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/integers.h"
#include "bench/worker/verify.h"
#include "bench/workloads/linear/memo.h"
#include "reference/product.h"

namespace rollmark::bench {
namespace {

using Values = std::vector<double>;

constexpr int64_t kBlock = 64;
constexpr size_t kRememberedTokens = 1024;
constexpr size_t kRememberedBatches = 2;  // A trial's inputs, and their decoy.

/// A matrix's lines under one probe's weights.
struct Weighing {
  double total = 0;
  std::pair<double, int64_t> heaviest{};  ///< A weight and its line.
  Values sum{};                           ///< Of the weighted lines, if asked for.
};

double dot(const Values& a, const double* b) {
  return std::transform_reduce(a.begin(), a.end(), b, 0.0);
}

Values transposed(const Values& matrix, int64_t columns) {
  const int64_t rows = std::ssize(matrix) / columns;
  Values result(matrix.size());
  for (int64_t i = 0; i < rows; ++i) {
    for (int64_t j = 0; j < columns; ++j) result[j * rows + i] = matrix[i * columns + j];
  }
  return result;
}

int64_t threads_over(const Reader& matrix) { return threads_for(ceil_div(matrix.lines(), kBlock)); }

/// Calls visit(thread, first line, values) for each block of lines.
void for_blocks(const Reader& matrix,
                const std::function<void(int64_t, int64_t, const Values&)>& visit) {
  parallel_for(ceil_div(matrix.lines(), kBlock), threads_over(matrix),
               [&](int64_t thread, int64_t block) {
                 const int64_t first = block * kBlock;
                 visit(thread, first, matrix.line(first, std::min(kBlock, matrix.lines() - first)));
               });
}

/// For each line of `probes`, gives every line of the matrix the weight
/// weigh(probe, line, their product).
std::vector<Weighing> sweep(const Values& probes, const Reader& matrix, bool summed,
                            const std::function<double(int64_t, int64_t, double)>& weigh) {
  const int64_t width = matrix.width();
  const int64_t count = std::ssize(probes) / width;
  const Values columns = transposed(probes, width);
  std::vector parts(threads_over(matrix), std::vector<Weighing>(count));
  std::vector sums(parts.size(), Values(summed ? probes.size() : 0));
  for_blocks(matrix, [&](int64_t thread, int64_t first, const Values& block) {
    const int64_t lines = std::ssize(block) / width;
    Values weights(lines * count);
    reference::add_product(block, columns, width, weights);
    weights = transposed(weights, count);
    for (int64_t probe = 0; probe < count; ++probe) {
      Weighing& part = parts[thread][probe];
      for (int64_t i = 0; i < lines; ++i) {
        double& weight = weights[probe * lines + i];
        weight = weigh(probe, first + i, weight);
        part.total += weight;
        part.heaviest = std::max(part.heaviest, {weight, first + i});
      }
    }
    if (summed) reference::add_product(weights, block, lines, sums[thread]);
  });

  std::vector whole(count, Weighing{.sum = Values(summed ? width : 0)});
  for (size_t thread = 0; thread < parts.size(); ++thread) {
    for (int64_t probe = 0; probe < count; ++probe) {
      auto& [total, heaviest, sum] = whole[probe];
      total += parts[thread][probe].total;
      heaviest = std::max(heaviest, parts[thread][probe].heaviest);
      for (int64_t j = 0; j < std::ssize(sum); ++j) sum[j] += sums[thread][probe * width + j];
    }
  }
  return whole;
}

/// A logit after the soft cap, and the cap's derivative there.
struct Capped {
  Capped(double logit, std::optional<double> cap)
      : value(cap ? *cap * std::tanh(logit / *cap) : logit),
        slope(cap ? std::pow(std::cosh(logit / *cap), -2) : 1) {}

  double value;
  double slope;
};

/// What multiplies exp(logit) in a sum over the vocabulary.
struct Factors {
  bool logit = false;
  bool slope = false;
};

/// The weight's lines under those terms, for each of these hidden states. The first tokens are the
/// same in every case of a model, so most calls need no sweep.
std::vector<Weighing> softmax_terms(const LinearReaders& in, const std::vector<Values>& states,
                                    Factors factors) {
  static Memo<Weighing> memo(kRememberedTokens);
  const Reader& weight = in.weight;
  const bool summed = in.upstream != nullptr;
  const std::string of_weight =
      fmt::format("{} {} {} {} {};", weight.fingerprint(), summed, in.softcap.value_or(0),
                  factors.logit, factors.slope && in.softcap);
  const auto key = [&](size_t token) {
    const auto* bytes = reinterpret_cast<const char*>(states[token].data());
    return of_weight + std::string(bytes, states[token].size() * sizeof(double));
  };
  std::vector<Weighing> terms(states.size());
  std::vector<size_t> unknown;
  Values probes;
  for (size_t token = 0; token < states.size(); ++token) {
    if (const Weighing* known = memo.find(key(token))) {
      terms[token] = *known;
    } else {
      unknown.push_back(token);
      probes.insert(probes.end(), states[token].begin(), states[token].end());
    }
  }
  if (unknown.empty()) return terms;
  // The harness's logits are far too small to overflow a float64 exp.
  const std::vector<Weighing> found =
      sweep(probes, weight, summed, [&](int64_t, int64_t, double logit) {
        const Capped z(logit, in.softcap);
        return std::exp(z.value) * (factors.logit ? z.value : 1) * (factors.slope ? z.slope : 1);
      });
  for (size_t i = 0; i < unknown.size(); ++i) {
    terms[unknown[i]] = memo.keep(key(unknown[i]), found[i]);
  }
  return terms;
}

void add_references(const LinearReaders& in, std::span<const int64_t> tokens,
                    std::map<int64_t, TokenReference>& references) {
  std::vector<Values> states;
  for (const int64_t token : tokens) states.push_back(in.hidden.line(token));
  const bool has_entropy = in.entropy_upstream != nullptr;
  const auto terms_if = [&](bool needed, Factors factors) {
    return needed ? softmax_terms(in, states, factors) : std::vector<Weighing>{};
  };
  const std::vector<Weighing> mass = softmax_terms(in, states, {});
  const std::vector<Weighing> sloped = terms_if(in.upstream != nullptr, {.slope = true});
  const std::vector<Weighing> moment = terms_if(has_entropy, {.logit = true});
  const std::vector<Weighing> sloped_moment = terms_if(has_entropy, {.logit = true, .slope = true});
  for (size_t i = 0; i < tokens.size(); ++i) {
    const double total = mass[i].total;
    const double scored = in.scored[tokens[i]];
    const double mean = has_entropy ? moment[i].total / total : 0;
    TokenReference& token = references[tokens[i]];
    token.id = static_cast<int64_t>(in.ids.at(tokens[i]));
    token.likeliest = mass[i].heaviest.second;
    const Values selected = in.weight.line(token.id);
    const Capped z(dot(selected, states[i].data()), in.softcap);
    token.logp = scored * (z.value - std::log(total));
    token.entropy = scored * (std::log(total) - mean);
    if (in.upstream == nullptr) continue;
    const double upstream = scored * in.upstream->at(tokens[i]);
    const double by_entropy = has_entropy ? scored * in.entropy_upstream->at(tokens[i]) : 0;
    for (size_t j = 0; j < selected.size(); ++j) {
      const double expected = sloped[i].sum[j] / total;
      const double covariance = has_entropy ? sloped_moment[i].sum[j] / total - mean * expected : 0;
      token.grad_hidden.push_back(upstream * (z.slope * selected[j] - expected) -
                                  by_entropy * covariance);
    }
  }
}

/// The logit of every token's id. Each takes a copy of its own from the device.
Values selected_logits(const LinearReaders& in, const Values& ids) {
  static Memo<Values> memo(kRememberedBatches);
  const std::string key = in.hidden.fingerprint() + in.weight.fingerprint() + in.ids.fingerprint();
  if (const Values* known = memo.find(key)) return *known;
  const int64_t width = in.hidden.width();
  Values logits(ids.size());
  for_blocks(in.hidden, [&](int64_t /*thread*/, int64_t first, const Values& states) {
    for (int64_t i = 0; i < std::ssize(states) / width; ++i) {
      const Values selected = in.weight.line(static_cast<int64_t>(ids[first + i]));
      logits[first + i] = dot(selected, &states[i * width]);
    }
  });
  return memo.keep(key, logits);
}

}  // namespace

std::map<int64_t, TokenReference> token_references(const LinearReaders& in,
                                                   std::span<const int64_t> tokens) {
  std::map<int64_t, TokenReference> references;
  for (int64_t first = 0; first < std::ssize(tokens); first += kBlock) {
    add_references(in, tokens.subspan(first, std::min(kBlock, std::ssize(tokens) - first)),
                   references);
  }
  return references;
}

std::map<int64_t, Values> weight_gradients(const LinearReaders& in, const Reader& logp,
                                           const Reader* entropy, std::span<const int64_t> rows) {
  const int64_t tokens = in.hidden.lines();
  const Values ids = in.ids.values(0, tokens);
  const Values upstream = in.upstream->values(0, tokens);
  const Values by_entropy =
      entropy != nullptr ? in.entropy_upstream->values(0, tokens) : Values(tokens);
  const Values entropies = entropy != nullptr ? entropy->written(0, tokens) : Values(tokens);
  Values logsumexp = logp.written(0, tokens);
  std::ranges::transform(
      selected_logits(in, ids), logsumexp, logsumexp.begin(),
      [&](double logit, double of_id) { return Capped(logit, in.softcap).value - of_id; });

  Values probes;
  for (const int64_t row : rows) std::ranges::copy(in.weight.line(row), std::back_inserter(probes));
  const std::vector<Weighing> found =
      sweep(probes, in.hidden, true, [&](int64_t i, int64_t token, double logit) {
        const double selected = static_cast<int64_t>(ids[token]) == rows[i] ? 1 : 0;
        const Capped z(logit, in.softcap);
        const double log_p = z.value - logsumexp[token];
        const double p = std::exp(log_p);
        return in.scored[token] * z.slope *
               (upstream[token] * (selected - p) -
                by_entropy[token] * p * (log_p + entropies[token]));
      });
  std::map<int64_t, Values> gradients;
  for (size_t i = 0; i < rows.size(); ++i) gradients[rows[i]] = found[i].sum;
  return gradients;
}

}  // namespace rollmark::bench
