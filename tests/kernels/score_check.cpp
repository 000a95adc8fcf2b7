#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "kernels/score_call.h"
#include "reference/score.h"

namespace rollmark::test {
namespace {

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Twice the relative error of rounding to the type, or that of a logit's float32 arithmetic.
double precision(DType dtype) {
  return dtype == DType::kBFloat16 ? 0x1p-7 : dtype == DType::kFloat16 ? 0x1p-10 : 0x1p-14;
}

/// A part of a gradient, and the size of its terms, which its error follows.
struct Sum {
  Row value;
  double size = 0;

  void add(double factor, double factor_size, std::span<const double> vector) {
    if (factor_size == 0) return;  // What does not count may hold NaN.
    for (size_t i = 0; i < value.size(); ++i) value[i] += factor * vector[i];
    size += factor_size * std::sqrt(dot(vector, vector));
  }
};

class Reference {
 public:
  Reference(const ScoreCall& call, const ScoreResult& result, bool own_norm)
      : call_(call),
        result_(result),
        own_norm_(own_norm),
        by_weight_(call.weight ? call.columns() : 0, {Row(call.input.columns())}),
        by_bias_(by_weight_.size(), {Row(1)}) {}

  Fault check() {
    Faults faults;
    for (int64_t row = 0; row < call_.input.rows(); ++row) faults.add(row, check_row(row));
    for (int64_t i = 0; call_.trains_weight && i < std::ssize(by_weight_); ++i) {
      faults.add(i, check_sum("weight", result_.grad_weight, i, by_weight_[i], *call_.weight));
      if (call_.bias)
        faults.add(i, check_sum("bias", result_.grad_bias, i, by_bias_[i], *call_.bias));
    }
    return faults.summary(fmt::format(
        "score by '{}' and '{}', input {}, {} columns, {} ids, support {}, cap {}, {} shards",
        result_.forward_path, result_.backward_path, describe(call_.input.view), call_.columns(),
        call_.ids_per_row(), call_.support.empty() ? 0 : call_.support[0].size(),
        call_.softcap.value_or(0), call_.shard_ends.size() + 1));
  }

 private:
  Fault check_row(int64_t row) {
    const auto given = [](const Row& values, int64_t at) {
      return values.empty() ? 0.0F : static_cast<float>(cyclic(values, at));
    };
    reference::Query query;
    reference::ScoresUpstream upstream{
        {}, given(call_.by_entropy, row), given(call_.by_logsumexp, row)};
    if (!call_.support.empty()) query.support = cyclic(call_.support, row);
    for (int64_t k = 0; k < call_.ids_per_row(); ++k) {
      if (!counts(row, k)) continue;
      query.ids.push_back(cyclic(call_.ids, row)[k]);
      upstream.logp.push_back(given(call_.by_logp, row * call_.ids_per_row() + k));
    }
    Row gradient(call_.columns());
    Row sizes(call_.columns());
    if (query.ids.empty()) return check_outputs(row, {}, {}) + check_gradient(row, gradient, sizes);

    const Row logits = logits_of(row);
    const reference::Scaling scaling{given(call_.temperature, row), call_.softcap, call_.scale};
    reference::Scores want = reference::score(logits, query, scaling);
    std::ranges::copy(reference::score_gradient(logits, query, upstream, scaling),
                      gradient.begin());
    std::ranges::copy(term_sizes(logits, query, upstream, scaling, want.entropy), sizes.begin());
    const auto is_column = [&](int64_t id) { return id >= 0 && id < std::ssize(logits); };
    if (!query.support && std::ranges::none_of(query.ids, is_column)) {
      want.entropy = want.logsumexp = kNotANumber;
    }
    return check_outputs(row, want, logits) + check_gradient(row, gradient, sizes);
  }

  bool counts(int64_t row, int64_t k) const {
    return cyclic(call_.ids, row)[k] != -100 &&
           (call_.mask.empty() || cyclic(call_.mask, row) != 0);
  }

  Row logits_of(int64_t row) const {
    Row logits(call_.vocab_size.value_or(call_.columns()));
    const std::span<const double> input = call_.input.row(row);
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      logits[i] = call_.weight ? dot(input, call_.weight->row(i)) : input[i];
      if (call_.bias) logits[i] += call_.bias->row(0)[i];
    }
    return logits;
  }

  /// Zero where the gradient must be exactly zero.
  Row term_sizes(const Row& logits, const reference::Query& query,
                 const reference::ScoresUpstream& upstream, const reference::Scaling& scaling,
                 double entropy) const {
    // Even scaled, float16 loses what is 2^-39 of the largest gradient that the batch could have.
    const auto share = [&](double logp) {
      return logp == -kInf ? 0 : std::exp(logp) + (call_.weight ? 0x1p-20 : 0x1p-100);
    };
    const Row all = reference::log_softmax(logits, scaling);
    const Row over = reference::log_softmax_over(logits, query, scaling);
    Row sizes(logits.size());
    double total = 0;
    Ids scored;
    for (size_t k = 0; k < query.ids.size(); ++k) {
      const int64_t id = query.ids[k];
      if (id < 0 || id >= std::ssize(logits)) continue;
      if (query.support && std::ranges::count(*query.support, id) == 0) continue;
      scored.push_back(id);
      total += std::abs(upstream.logp[k]);
    }
    for (const int64_t id : scored) sizes[id] = total;
    for (size_t i = 0; i < sizes.size(); ++i) {
      if (total != 0) sizes[i] += total * share(over[i]);
      if (upstream.entropy != 0 || upstream.logsumexp != 0) {
        const double spread = 1 + entropy - std::max(all[i], -1000.0);
        sizes[i] +=
            (std::abs(upstream.logsumexp) + std::abs(upstream.entropy) * spread) * share(all[i]);
      }
      sizes[i] *= scaling.scale / scaling.temperature;
    }
    return sizes;
  }

  /// `logits` is empty for a row that does not count.
  Fault check_outputs(int64_t row, const reference::Scores& want, const Row& logits) const {
    // Tensor cores cut off where float32 arithmetic rounds.
    const double slack = !call_.weight ? 0 : narrow() ? 1e-3 : 1e-4;
    Fault fault;
    const auto compare = [&](std::string_view name, const std::vector<float>& got, int64_t at,
                             double value, bool exact) {
      if (got.empty() || agrees(got[at], value, exact ? 0 : logp_tolerance(value) + slack)) return;
      fault = fmt::format("{} {} for {}; ", name, got[at], value);
    };
    for (int64_t k = 0, next = 0; k < call_.ids_per_row(); ++k) {
      compare("logp", result_.logp, row * call_.ids_per_row() + k,
              counts(row, k) ? want.logp[next++] : 0, !counts(row, k));
    }
    compare("entropy", result_.entropy, row, want.entropy, logits.empty());
    compare("logsumexp", result_.logsumexp, row, want.logsumexp, logits.empty());
    compare("log_sum_sq_probs", result_.log_sum_sq_probs, row, want.log_sum_sq_probs,
            logits.empty());
    compare("mean_logit", result_.mean_logit, row, want.mean_logit, logits.empty());
    if (result_.top_token.empty() || result_.top_token[row] == want.top_token) return fault;
    const int64_t top = result_.top_token[row];
    const bool near_tie = call_.weight && want.top_token >= 0 && top >= 0 &&
                          top < std::ssize(logits) && logits[top] != logits[want.top_token] &&
                          logits[top] > logits[want.top_token] - slack;
    return near_tie ? fault : fault + fmt::format("top_token {} for {}; ", top, want.top_token);
  }

  Fault check_gradient(int64_t row, const Row& by_logit, const Row& sizes) {
    Sum by_input{call_.weight ? Row(call_.input.columns()) : by_logit};
    for (int64_t i = 0; i < std::ssize(by_weight_); ++i) {
      by_input.add(by_logit[i], sizes[i], call_.weight->row(i));
      by_weight_[i].add(by_logit[i], sizes[i], call_.input.row(row));
      by_bias_[i].add(by_logit[i], sizes[i], std::array{1.0});
    }
    if (own_norm_) {
      const double norm = std::sqrt(dot(by_input.value, by_input.value));
      const double error = distance(result_.grad_input, row, by_input.value);
      if (!(error <= 1e-2 * norm))
        return fmt::format("a gradient of norm {} is off by {}", norm, error);
    }
    if (call_.weight) return check_sum("hidden", result_.grad_input, row, by_input, call_.input);

    const DType dtype = call_.input.view.dtype;
    for (int64_t i = 0; i < call_.columns(); ++i) {
      const double got = result_.grad_input[row * call_.columns() + i];
      const double tolerance = sizes[i] * precision(DType::kFloat32) +
                               std::abs(by_logit[i]) * precision(dtype) +
                               underflow(dtype, sizes[i]);
      if (agrees(got, by_logit[i], tolerance)) continue;
      return fmt::format("the gradient of column {} is {} for {}", i, got, by_logit[i]);
    }
    return {};
  }

  Fault check_sum(std::string_view name, const Row& gradient, int64_t row, const Sum& want,
                  const Logits& input) const {
    // The dense part, the gathered part and each shard's are rounded apart, so the type in which a
    // gradient is stored counts against the terms.
    const DType stored = input.view.dtype;
    const double tolerance =
        want.size *
            (precision(narrow() ? call_.input.view.dtype : DType::kFloat32) + precision(stored)) +
        underflow(stored, want.size) * std::sqrt(want.value.size());
    const double error = distance(gradient, row, want.value);
    if (error <= tolerance) return {};
    return fmt::format("the {} gradient, of norm {:.3g}, is off by {:.3g}, over {:.3g}", name,
                       std::sqrt(dot(want.value, want.value)), error, tolerance);
  }

  static double underflow(DType stored, double size) {
    return stored == DType::kFloat16 && size > 0 ? 0x1p-23 : 0;
  }

  static double distance(const Row& gradient, int64_t row, Row want) {
    for (size_t i = 0; i < want.size(); ++i) want[i] -= gradient.at(row * want.size() + i);
    return std::sqrt(dot(want, want));
  }

  /// Whether products take 16-bit operands, the logits' gradients among them.
  bool narrow() const {
    const DType dtype = call_.input.view.dtype;
    return on_gpu() && dtype != DType::kFloat32 && call_.weight &&
           dtype == call_.weight->view.dtype;
  }

  const ScoreCall& call_;
  const ScoreResult& result_;
  bool own_norm_;
  std::vector<Sum> by_weight_;
  std::vector<Sum> by_bias_;
};

}  // namespace

Fault check(const ScoreCall& call, const ScoreResult& result, bool own_norm) {
  return Reference(call, result, own_norm).check();
}

}  // namespace rollmark::test
