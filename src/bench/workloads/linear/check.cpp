// Holds the head's outputs against the reference, with the bounds that docs/method.md gives.
#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/workloads/linear/problem.h"
#include "records/error_bounds.h"

namespace rollmark::bench {
namespace {

constexpr int64_t kTokensWithWeightRows = 32;
/// A logit's gradient that float16 holds with all its digits.
constexpr double kNormalFloat16 = 0x1p-12;

struct Expected {
  std::map<int64_t, TokenReference> tokens;
  std::map<int64_t, WeightRow> grad_weight;
  double weight_allowance = 0;
};

/// What plain PyTorch may err by, since it rounds the logits to the operands' type. Nothing for our
/// kernels, which keep them in float32.
class Allowance {
 public:
  explicit Allowance(const Case& of) : dtype_(dtype_of(of)), scale_(number(of, "scale")) {
    if (of.provider == kFused || dtype_ == DType::kFloat32) return;
    roundings_ = softcap_of(of) || scale_ != 1 ? 2 : 1;  // Scaling or capping rounds them again.
  }

  /// Compiled PyTorch may also round each term of a logit's sum. That error follows the spread of
  /// the logits, however small this one is.
  double of_logp(const Choice& choice, const Softmax& softmax, double got) const {
    return of_logit(choice.logit) + of_largest(softmax) + of_value(3 * kLogitDeviation) +
           of_result(got, choice.logp, softmax);
  }

  /// The entropy's slope in the largest logit is p * (log p + entropy), and about 2 in all others.
  double of_entropy(const Softmax& softmax, double got) const {
    const double entropy = softmax.entropy();
    const double slope = std::exp(softmax.top_logp) * std::abs(softmax.top_logp + entropy) + 2;
    return slope * of_largest(softmax) + of_result(got, entropy, softmax);
  }

  /// A probability follows its logit, the normaliser and its rounded logarithm, and is rounded too.
  double of_gradient(const Softmax& softmax) const {
    return 2 * of_largest(softmax) + of_value(softmax.top_logp) + 2 * of_value(1);
  }

 private:
  double of_value(double value) const { return roundings_ > 0 ? rounding_error(dtype_, value) : 0; }
  double of_logit(double logit) const { return roundings_ * scale_ * of_value(logit); }

  /// Where the largest logit is near 0, negative ones of greater size count as well.
  double of_largest(const Softmax& softmax) const {
    return of_logit(std::max(std::abs(softmax.top_logit), 4 / scale_));
  }

  double of_result(double got, double expected, const Softmax& softmax) const {
    return holds_16_bits(got) ? of_value(expected) + of_value(softmax.logsumexp) : 0;
  }

  DType dtype_;
  double scale_;
  double roundings_ = 0;
};

/// A likely token's two terms cancel, and rounding leaves an error that follows their size. So a
/// norm counts as at least this share of the id's own term. Our kernels round a lone id's gradient
/// only after the subtraction, so for them the floor just covers float32.
double least_share_of_term(const Case& of, bool has_other_terms) {
  return of.provider == kFused && !has_other_terms ? 0x1p-6 : 0.25;
}

/// The rows of the weight's gradient that show a token's part. In an id's row its own term is most
/// of the sum, and in the likeliest id's the softmax is. With a support, most rows stay zero.
std::vector<int64_t> weight_rows_of(const TokenReference& token, int64_t vocab, bool has_support) {
  const int64_t id = token.choices.front().id;
  const int64_t likeliest_id = std::ranges::max(token.choices, {}, &Choice::logp).id;
  std::vector<int64_t> rows{id, token.choices.back().id, likeliest_id, token.scoring.top};
  if (has_support) rows.push_back((id + vocab / 2) % vocab);
  return rows;
}

}  // namespace

std::any LinearProblem::expect(const Evidence& evidence, std::span<const int64_t> checked) const {
  return expect_over(evidence, checked, {});
}

std::any LinearProblem::expect_over(const Evidence& evidence, std::span<const int64_t> checked,
                                    std::span<const Column> columns) const {
  const auto input = [&](std::optional<int> at) { return at ? &evidence.inputs[*at] : nullptr; };
  const LinearReaders in{.hidden = evidence.inputs[kHidden],
                         .weight = evidence.inputs[kWeight],
                         .ids = evidence.inputs[kIds],
                         .support = input(support_),
                         .upstream = input(upstream_),
                         .entropy_upstream = input(entropy_upstream_),
                         .has_entropy = job_.has_entropy,
                         .scored = rows_.scored,
                         .scaling = scaling_,
                         .columns = columns};
  Expected expected{token_references(in, checked)};
  if (!grad_weight_) return expected;

  std::vector<int64_t> lines;
  const Allowance allowance(case_);
  const int64_t step = (std::ssize(checked) - 1) / kTokensWithWeightRows + 1;
  for (int64_t i = 0; i < std::ssize(checked); i += step) {
    const TokenReference& token = expected.tokens.at(checked[i]);
    std::ranges::copy(weight_rows_of(token, in.weight.lines(), support_.has_value()),
                      std::back_inserter(lines));
    // A row sums over tokens, so the least exact of them sets its bound.
    expected.weight_allowance =
        std::max(expected.weight_allowance, allowance.of_gradient(token.scoring));
  }
  std::ranges::sort(lines);
  lines.erase(std::unique(lines.begin(), lines.end()), lines.end());
  const Reader* entropy = entropy_ && entropy_upstream_ ? &evidence.outputs[*entropy_] : nullptr;
  expected.grad_weight = columns.empty() ? weight_gradients(in, expected.tokens,
                                                            evidence.outputs[kLogp], entropy, lines)
                                         : weight_gradients_from(in, expected.tokens, lines);
  return expected;
}

// A masked row's results, and the hidden gradient of any row that is not live, are exactly 0.
void LinearProblem::check(Row& row) const {
  const TokenReference& token =
      std::any_cast<const Expected&>(row.expected()).tokens.at(row.index());
  const Allowance allowance(case_);
  const double scored = rows_.scored[row.index()];
  const std::vector<double> logp =
      row.output(kLogp).written(row.index() * job_.ids_per_row, job_.ids_per_row);
  for (size_t k = 0; k < logp.size(); ++k) {
    const Choice& choice = token.choices[k];
    const double bound = kLinearLogpBound + allowance.of_logp(choice, token.scoring, logp[k]);
    row.expect_near(kLogp, logp[k], scored * choice.logp, scored * bound);
  }
  if (entropy_) {
    const double got = row.result(*entropy_);
    const double bound = kLinearLogpBound + allowance.of_entropy(token.whole, got);
    row.expect_near(*entropy_, got, scored * token.whole.entropy(), scored * bound);
  }
  check_gradients(row, token);
}

void LinearProblem::check_gradients(Row& row, const TokenReference& token) const {
  if (!grad_hidden_) return;
  const double share = least_share_of_term(case_, job_.ids_per_row > 1 || entropy_upstream_);
  // Several ids share one softmax term, which may be rounded before their own terms are added.
  double shared = 0;
  double term = 0;
  for (const Choice& choice : token.choices) {
    if (job_.ids_per_row > 1) shared += std::abs(choice.upstream);
    term = std::max(term, std::abs(choice.upstream) * choice.slope * choice.weight_norm);
  }
  row.expect_line(*grad_hidden_, row.index(), token.grad_hidden, {},
                  Allowance(case_).of_gradient(token.scoring),
                  std::max(share * term, shared * token.softmax_norm));
  if (!grad_weight_) return;

  const auto& expected = std::any_cast<const Expected&>(row.expected());
  const bool is_live = token.choices.front().upstream != 0;
  const double usual_norm = std::sqrt(product(case_, {"hidden"}));
  for (const int64_t line : weight_rows_of(token, case_.shape.at("vocab"), support_.has_value())) {
    const auto found = expected.grad_weight.find(line);
    if (found == expected.grad_weight.end()) continue;
    // A token that is not live must add nothing, so the error is held against what it would add.
    const bool shows_softmax = is_live && line == token.scoring.top;
    double least = shows_softmax ? 0 : usual_upstream() * scaling_.scale * usual_norm;
    for (const Choice& choice : token.choices) {
      if (choice.id != line || !is_live) continue;
      least = choice.slope * token.hidden_norm *
              std::max(share * std::abs(choice.upstream), shared * std::exp(choice.logp));
    }
    if (dtype_of(case_) == DType::kFloat16) least = std::max(least, kNormalFloat16 * usual_norm);
    row.expect_line(*grad_weight_, line, found->second.gradient, {}, expected.weight_allowance,
                    std::max(least, found->second.terms_norm));
  }
}

void LinearProblem::check_whole(const Evidence& evidence) const {
  if (!grad_weight_) return;
  const Reader& gradient = evidence.outputs[*grad_weight_];
  gradient.written(0, gradient.width());
  gradient.written(gradient.elements() - gradient.width(), gradient.width());
}

}  // namespace rollmark::bench
