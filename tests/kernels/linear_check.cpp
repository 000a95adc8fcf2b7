#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "kernels/linear_call.h"
#include "reference/logp.h"

namespace rollmark::test {
namespace {

/// The distinct rows of a matrix, and which of them each row is.
struct Patterns {
  explicit Patterns(const Logits& matrix) {
    std::map<const double*, int64_t> seen;
    for (int64_t i = 0; i < matrix.rows(); ++i) {
      const auto [entry, fresh] = seen.emplace(matrix.row(i).data(), rows.size());
      if (fresh) rows.push_back(matrix.row(i));
      of.push_back(entry->second);
    }
  }

  std::vector<std::span<const double>> rows;
  std::vector<int64_t> of;
};

/// A sum of logit gradients, and of the sizes of their terms, which its error follows.
struct Sum {
  double value = 0;
  double size = 0;

  void operator+=(const Sum& other) { *this = {value + other.value, size + other.size}; }
};

double dot(std::span<const double> a, std::span<const double> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// Twice the relative error of rounding to the type, or that of a logit's float32 arithmetic.
double precision(DType dtype) {
  return dtype == DType::kBFloat16 ? 0x1p-7 : dtype == DType::kFloat16 ? 0x1p-10 : 0x1p-14;
}

class Reference {
 public:
  Reference(const LinearCall& call, const LinearResult& result)
      : call_(call),
        result_(result),
        hidden_(call.hidden),
        weight_(call.weight),
        by_hidden_(call.weight.rows(), std::vector<Sum>(hidden_.rows.size())) {
    for (const auto& h : hidden_.rows) {
      Row& products = products_.emplace_back();
      for (const auto& w : weight_.rows) products.push_back(dot(h, w));
    }
  }

  Fault check() {
    Faults faults;
    for (int64_t token = 0; token < call_.hidden.rows(); ++token) {
      faults.add(token, check_token(token));
    }
    const Row one{1};
    const std::vector<std::span<const double>> ones(hidden_.rows.size(), one);
    for (int64_t column = 0; column < call_.weight.rows(); ++column) {
      faults.add(column, check_row("weight", result_.grad_weight, column, call_.weight,
                                   by_hidden_[column], hidden_.rows));
      if (!call_.bias) continue;
      faults.add(column, check_row("bias", result_.grad_bias, column, *call_.bias,
                                   by_hidden_[column], ones));
    }
    return faults.summary(fmt::format("linear_logp by {}, hidden {}, weight {}, least workspace {}",
                                      plan_linear_logp(call_.inputs()).path,
                                      describe(call_.hidden.view), describe(call_.weight.view),
                                      call_.least_workspace));
  }

 private:
  Fault check_token(int64_t token) {
    const int64_t id = cyclic(call_.ids, token);
    const bool counts = id != -100 && (call_.mask.empty() || cyclic(call_.mask, token) != 0);
    std::vector<Sum> by_weight(weight_.rows.size());
    const reference::RowLogp want = counts ? add_token(token, id, by_weight) : reference::RowLogp{};
    // Tensor cores cut off where float32 arithmetic rounds.
    const double tolerance = !counts ? 0 : narrow() ? 1e-3 : 1e-4;
    if (!agrees(result_.logp[token], want.logp, tolerance) ||
        !agrees(result_.entropy[token], want.entropy, tolerance)) {
      return fmt::format("logp {} for {}, entropy {} for {}", result_.logp[token], want.logp,
                         result_.entropy[token], want.entropy);
    }
    return check_row("hidden", result_.grad_hidden, token, call_.hidden, by_weight, weight_.rows);
  }

  reference::RowLogp add_token(int64_t token, int64_t id, std::vector<Sum>& by_weight) {
    Row logits(call_.vocab_size.value_or(call_.weight.rows()));
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      logits[i] =
          products_[hidden_.of[token]][weight_.of[i]] + (call_.bias ? call_.bias->row(0)[i] : 0);
    }
    const auto of_token = [&](const Row& values) {
      return values.empty() ? 0.0F : static_cast<float>(cyclic(values, token));
    };
    const reference::Scaling scaling{of_token(call_.temperature), call_.softcap};
    const reference::Upstream upstream{of_token(call_.upstream.logp),
                                       of_token(call_.upstream.entropy)};
    const reference::RowLogp out = reference::selected_logp(logits, id, scaling);
    const Row logp = reference::log_softmax(logits, scaling);
    const Row gradient = reference::logit_gradient(logits, id, upstream, scaling);
    for (int64_t i = 0; i < std::ssize(logits); ++i) {
      const double spread = 1 + out.entropy - std::max(logp[i], -1000.0);
      const double terms = std::abs(upstream.logp) + std::abs(upstream.entropy) * spread;
      // Even scaled, float16 loses what is 2^-39 of the largest gradient that the batch could have.
      const double share = std::exp(logp[i]) + (i == id ? 1 : 0x1p-20);
      const Sum term{gradient[i], share * terms / scaling.temperature};
      by_weight[weight_.of[i]] += term;
      by_hidden_[i][hidden_.of[token]] += term;
    }
    return out;
  }

  /// Row `row` of a gradient is the sum of sums[i] * vectors[i].
  Fault check_row(std::string_view name, const Row& gradient, int64_t row, const Logits& input,
                  const std::vector<Sum>& sums,
                  const std::vector<std::span<const double>>& vectors) const {
    if (gradient.empty()) return {};
    const int64_t length = std::ssize(vectors[0]);
    Row want(length);
    double size = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
      if (sums[i].size == 0) continue;  // Masked rows and padding may hold NaN.
      for (int64_t j = 0; j < length; ++j) want[j] += sums[i].value * vectors[i][j];
      size += sums[i].size * std::sqrt(dot(vectors[i], vectors[i]));
    }
    const DType stored = call_.float32_gradients ? DType::kFloat32 : input.view.dtype;
    const double norm = std::sqrt(dot(want, want));
    const double underflow =
        stored == DType::kFloat16 && size > 0 ? 0x1p-25 * std::sqrt(length) : 0;
    const double tolerance =
        size * precision(narrow() ? call_.weight.view.dtype : DType::kFloat32) +
        norm * precision(stored) + underflow;
    for (int64_t j = 0; j < length; ++j) want[j] -= gradient[row * length + j];
    const double error = std::sqrt(dot(want, want));
    if (error <= tolerance) return {};
    return fmt::format("the {} gradient, of norm {:.3g}, is off by {:.3g}, over {:.3g}", name, norm,
                       error, tolerance);
  }

  /// Whether products take 16-bit operands, the logits' gradients among them.
  bool narrow() const { return on_gpu() && call_.weight.view.dtype != DType::kFloat32; }

  const LinearCall& call_;
  const LinearResult& result_;
  Patterns hidden_;
  Patterns weight_;
  std::vector<Row> products_;
  std::vector<std::vector<Sum>> by_hidden_;  ///< For each column and each pattern of hidden.
};

}  // namespace

Fault check(const LinearCall& call, const LinearResult& result) {
  return Reference(call, result).check();
}

}  // namespace rollmark::test
