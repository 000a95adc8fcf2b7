#include "bench/workloads/linear/reference.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/integers.h"
#include "bench/worker/verify.h"
#include "bench/workloads/linear/memo.h"
#include "bench/workloads/logp/ids.h"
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

double norm_of(const Values& values) { return std::sqrt(dot(values, values.data())); }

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

/// A logit after the scale and the soft cap, and their derivative there.
struct Capped {
  Capped(double logit, const reference::Scaling& by) : value(by.capped(logit)), slope(by.scale) {
    if (by.softcap) slope *= std::pow(std::cosh(by.scale * logit / *by.softcap), -2);
  }

  double value;
  double slope;
};

/// What multiplies exp(logit) in a sum over the vocabulary.
struct Factors {
  bool logit = false;
  bool slope = false;

  /// The harness's logits are far too small to overflow a float64 exp.
  double times_exp(const Capped& z, const reference::Scaling& by) const {
    return std::exp(z.value) * (logit ? z.value : 1) * (slope ? z.slope / by.scale : 1);
  }
};

/// The weight's lines under those terms, for each of these hidden states. The first tokens are the
/// same in every case of a model, so most calls need no sweep.
std::vector<Weighing> softmax_terms(const LinearReaders& in, const std::vector<Values>& states,
                                    bool summed, Factors factors) {
  static Memo<Weighing> memo(kRememberedTokens);
  const Reader& weight = in.weight;
  const std::string of_weight = fmt::format("{} {} {} {} {} {};", weight.fingerprint(), summed,
                                            in.scaling.scale, in.scaling.softcap.value_or(0),
                                            factors.logit, factors.slope && in.scaling.softcap);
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
  const std::vector<Weighing> found =
      sweep(probes, weight, summed, [&](int64_t, int64_t, double logit) {
        return factors.times_exp({logit, in.scaling}, in.scaling);
      });
  for (size_t i = 0; i < unknown.size(); ++i) {
    terms[unknown[i]] = memo.keep(key(unknown[i]), found[i]);
  }
  return terms;
}

/// A few of the weight's lines, read once.
class FewLines {
 public:
  FewLines(const Reader& weight, std::span<const Column> columns)
      : columns_(columns.begin(), columns.end()) {
    for (const Column& column : columns) lines_.push_back(weight.line(column.id));
  }

  Weighing terms(const Values& state, const reference::Scaling& scaling, Factors factors) const {
    Weighing all{.sum = Values(state.size())};
    for (size_t i = 0; i < lines_.size(); ++i) {
      const double each = factors.times_exp({dot(state, lines_[i].data()), scaling}, scaling);
      const double weight = each * columns_[i].count;
      all.total += weight;
      all.heaviest = std::max(all.heaviest, {each, columns_[i].id});
      for (size_t j = 0; j < state.size(); ++j) all.sum[j] += weight * lines_[i][j];
    }
    return all;
  }

 private:
  std::vector<Column> columns_;
  std::vector<Values> lines_;
};

/// A softmax, with its derivatives by the hidden state where a gradient needs them.
struct Differentiated {
  Softmax softmax;
  Values of_logsumexp;
  Values of_entropy;
};

struct Wanted {
  bool entropy;
  bool gradient;
  bool entropy_gradient;
};

Differentiated differentiate(const LinearReaders& in, const Values& state, Wanted wanted,
                             const std::function<Weighing(Factors)>& terms) {
  const Weighing mass = terms({});
  Differentiated result;
  Softmax& softmax = result.softmax;
  softmax.logsumexp = std::log(mass.total);
  softmax.top = mass.heaviest.second;
  softmax.top_logit = dot(in.weight.line(softmax.top), state.data());
  softmax.top_logp = std::log(mass.heaviest.first / mass.total);
  if (wanted.entropy) softmax.mean_logit = terms({.logit = true}).total / mass.total;
  const auto expectation = [&](Factors factors) {
    Values sum = terms(factors).sum;
    for (double& value : sum) value *= in.scaling.scale / mass.total;
    return sum;
  };
  if (wanted.gradient) result.of_logsumexp = expectation({.slope = true});
  if (wanted.entropy_gradient) {
    result.of_entropy = expectation({.logit = true, .slope = true});
    for (size_t j = 0; j < state.size(); ++j) {
      result.of_entropy[j] = softmax.mean_logit * result.of_logsumexp[j] - result.of_entropy[j];
    }
  }
  return result;
}

/// Over the whole vocabulary, for each of these hidden states.
std::vector<Differentiated> whole_softmaxes(const LinearReaders& in,
                                            const std::vector<Values>& states) {
  const Wanted wanted{in.has_entropy, in.upstream != nullptr && in.support == nullptr,
                      in.entropy_upstream != nullptr};
  const FewLines few(in.weight, in.columns);
  std::map<std::pair<bool, bool>, std::vector<Weighing>> swept;
  std::vector<Differentiated> all;
  for (size_t i = 0; i < states.size(); ++i) {
    all.push_back(differentiate(in, states[i], wanted, [&](Factors factors) {
      if (!in.columns.empty()) return few.terms(states[i], in.scaling, factors);
      std::vector<Weighing>& terms = swept[{factors.logit, factors.slope}];
      if (terms.empty()) terms = softmax_terms(in, states, wanted.gradient, factors);
      return terms[i];
    }));
  }
  return all;
}

Differentiated support_softmax(const LinearReaders& in, int64_t token, const Values& state) {
  std::vector<Column> columns;
  for (const int64_t id : ids_in(*in.support, token)) columns.push_back({id, 1});
  const FewLines few(in.weight, columns);
  return differentiate(in, state, {.gradient = in.upstream != nullptr},
                       [&](Factors factors) { return few.terms(state, in.scaling, factors); });
}

int64_t ids_per_row(const LinearReaders& in) { return in.ids.elements() / in.hidden.lines(); }

double entropy_upstream_of(const LinearReaders& in, int64_t token) {
  return in.entropy_upstream != nullptr ? in.scored[token] * in.entropy_upstream->at(token) : 0;
}

TokenReference reference_of(const LinearReaders& in, int64_t index, const Values& state,
                            const Differentiated& whole) {
  const Differentiated scoring = in.support != nullptr ? support_softmax(in, index, state) : whole;
  TokenReference token{.scoring = scoring.softmax,
                       .whole = whole.softmax,
                       .hidden_norm = norm_of(state),
                       .softmax_norm = norm_of(scoring.of_logsumexp),
                       .grad_hidden = Values(state.size())};
  const auto add = [&](double factor, const Values& values) {
    for (size_t j = 0; j < values.size(); ++j) token.grad_hidden[j] += factor * values[j];
  };
  for (int64_t at = index * ids_per_row(in); at < (index + 1) * ids_per_row(in); ++at) {
    const auto id = static_cast<int64_t>(in.ids.at(at));
    const Values selected = in.weight.line(id);
    const double logit = dot(selected, state.data());
    const Capped z(logit, in.scaling);
    const double upstream = in.upstream != nullptr ? in.scored[index] * in.upstream->at(at) : 0;
    token.choices.push_back(
        {id, logit, z.slope, z.value - token.scoring.logsumexp, upstream, norm_of(selected)});
    add(upstream * z.slope, selected);
    add(-upstream, scoring.of_logsumexp);
  }
  add(entropy_upstream_of(in, index), whole.of_entropy);
  return token;
}

/// The logit of every token's first id. Each takes a copy of its own from the device.
Values selected_logits(const LinearReaders& in, const Values& ids) {
  static Memo<Values> memo(kRememberedBatches);
  const std::string key = in.hidden.fingerprint() + in.weight.fingerprint() + in.ids.fingerprint();
  if (const Values* known = memo.find(key)) return *known;
  const int64_t width = in.hidden.width();
  Values logits(in.hidden.lines());
  for_blocks(in.hidden, [&](int64_t /*thread*/, int64_t first, const Values& states) {
    for (int64_t i = 0; i < std::ssize(states) / width; ++i) {
      const auto id = static_cast<int64_t>(ids[(first + i) * ids_per_row(in)]);
      logits[first + i] = dot(in.weight.line(id), &states[i * width]);
    }
  });
  return memo.keep(key, logits);
}

/// All that the gradients of one token's logits depend on.
struct LogitGradients {
  std::span<const double> ids;
  std::span<const double> upstream;
  std::span<const double> support;  ///< Empty if it has none.
  double by_entropy;
  double logsumexp;
  double entropy;

  double entropy_term(const Capped& z) const {
    const double log_p = z.value - logsumexp;
    return -by_entropy * z.slope * std::exp(log_p) * (log_p + entropy);
  }

  bool holds(int64_t id) const {
    return support.empty() || std::ranges::count(support, static_cast<double>(id)) > 0;
  }

  double softmax_term(const Capped& z) const {
    return -std::reduce(upstream.begin(), upstream.end()) * z.slope * std::exp(z.value - logsumexp);
  }

  double at(int64_t id, const Capped& z) const {
    if (!holds(id)) return 0;
    double gradient = softmax_term(z) + (by_entropy == 0 ? 0 : entropy_term(z));
    for (size_t k = 0; k < ids.size(); ++k) {
      if (ids[k] == static_cast<double>(id)) gradient += upstream[k] * z.slope;
    }
    return gradient;
  }
};

Values all_of(const Reader* tensor) {
  return tensor != nullptr ? tensor->values(0, tensor->elements()) : Values{};
}

}  // namespace

TokenReferences token_references(const LinearReaders& in, std::span<const int64_t> tokens) {
  TokenReferences references;
  for (int64_t first = 0; first < std::ssize(tokens); first += kBlock) {
    const std::span block = tokens.subspan(first, std::min(kBlock, std::ssize(tokens) - first));
    std::vector<Values> states;
    for (const int64_t token : block) states.push_back(in.hidden.line(token));
    const std::vector<Differentiated> whole = in.support == nullptr || in.has_entropy
                                                  ? whole_softmaxes(in, states)
                                                  : std::vector<Differentiated>(states.size());
    for (size_t i = 0; i < block.size(); ++i) {
      references[block[i]] = reference_of(in, block[i], states[i], whole[i]);
    }
  }
  return references;
}

std::map<int64_t, WeightRow> weight_gradients(const LinearReaders& in, const TokenReferences& known,
                                              const Reader& logp, const Reader* entropy,
                                              std::span<const int64_t> rows) {
  const int64_t tokens = in.hidden.lines();
  const Values ids = all_of(&in.ids);
  const Values upstream = all_of(in.upstream);
  const Values support = all_of(in.support);
  const Values by_entropy = entropy != nullptr ? all_of(in.entropy_upstream) : Values(tokens);
  const Values entropies = entropy != nullptr ? entropy->written(0, tokens) : Values(tokens);
  const Values logps = logp.written(0, logp.elements());
  const Values logits = selected_logits(in, ids);
  std::vector<LogitGradients> gradients;
  for (int64_t token = 0; token < tokens; ++token) {
    const auto part = [&](const Values& all) {
      const size_t size = all.size() / tokens;
      return std::span(all).subspan(token * size, size);
    };
    gradients.push_back({part(ids), part(upstream), part(support), by_entropy[token],
                         in.scaling.capped(logits[token]) - part(logps)[0], entropies[token]});
  }
  for (const auto& [token, reference] : known) {
    gradients[token].logsumexp = reference.scoring.logsumexp;
    gradients[token].entropy = reference.whole.entropy();
  }

  Values probes;
  for (const int64_t row : rows) std::ranges::copy(in.weight.line(row), std::back_inserter(probes));
  const std::vector<Weighing> found =
      sweep(probes, in.hidden, true, [&](int64_t i, int64_t token, double logit) {
        return in.scored[token] * gradients[token].at(rows[i], {logit, in.scaling});
      });
  std::map<int64_t, WeightRow> result;
  for (size_t i = 0; i < rows.size(); ++i) result[rows[i]] = {found[i].sum};
  return result;
}

std::map<int64_t, WeightRow> weight_gradients_from(const LinearReaders& in,
                                                   const TokenReferences& tokens,
                                                   std::span<const int64_t> rows) {
  std::map<int64_t, WeightRow> result;
  for (const auto& [index, token] : tokens) {
    const Values state = in.hidden.line(index);
    const Values ids = in.ids.values(index * ids_per_row(in), ids_per_row(in));
    const Values upstream = in.upstream->values(index * ids_per_row(in), ids_per_row(in));
    const Values support = in.support != nullptr ? in.support->line(index) : Values{};
    const LogitGradients gradients{ids,
                                   upstream,
                                   support,
                                   entropy_upstream_of(in, index),
                                   token.scoring.logsumexp,
                                   token.whole.entropy()};
    for (const int64_t row : rows) {
      const Capped z(dot(in.weight.line(row), state.data()), in.scaling);
      const double factor = gradients.at(row, z);
      auto& [gradient, terms_norm] = result[row];
      gradient.resize(state.size());
      for (size_t j = 0; j < state.size(); ++j) gradient[j] += factor * state[j];
      if (!gradients.holds(row)) continue;
      const double size = std::hypot(gradients.softmax_term(z), gradients.entropy_term(z));
      terms_norm = std::hypot(terms_norm, std::max(std::abs(factor), size) * token.hidden_norm);
    }
  }
  return result;
}

}  // namespace rollmark::bench
