// The entry points of linear_score. A call has a dense pass, a sparse one, or both in turn.
#include <climits>

#include "ops/linear/dense.h"
#include "ops/linear/sparse.h"
#include "ops/scoring.h"

namespace rollmark {
namespace linear {
namespace {

/// The checked arguments that both passes have.
class Call {
 public:
  /// `wanted` is the LogpOutputs of a forward pass, or the LogpUpstream of a backward one.
  Call(std::string_view op, const LinearInputs& inputs, const TensorView& token_ids,
       const auto& wanted, const LogpOptions& options, const LinearCache& cache)
      : dense_(is_dense(options.support.has_value(), wanted)),
        job_(op, inputs, dense_),
        scoring_(job_.tokens, job_.weight.rows, token_ids, options),
        cache_(job_, cache, scoring_.columns()),
        frozen_(cache.frozen) {
    job_.sizes.places = scoring_.width();
    if (const int64_t places = job_.sizes.tokens * scoring_.width(); places > INT_MAX) {
      job_.tokens.refuse(options.support ? "support" : "token_ids", "hold fewer than 2^31 ids",
                         std::to_string(places));
    }
  }

  LinearPlan plan(const LogpOutputs& out) {
    job_.sizes.statistics = out.log_sum_sq_probs || out.mean_logit || out.top_token;
    const LinearPlan dense =
        dense_ ? job_.named(plan_forward(job_.sizes, cache_.shape)) : no_dense_pass();
    return with_sparse_pass(dense, false, 0);
  }

  LinearPlan plan(const LinearGradients& gradients) const {
    const Wanted wanted = job_.checked(gradients).wanted();
    const LinearPlan dense =
        dense_ ? job_.named(plan_backward(job_.sizes, wanted, cache_.shape)) : no_dense_pass();
    return with_sparse_pass(dense, wanted.weight || wanted.bias, place_gradients_bytes(job_.sizes));
  }

  void forward(const LogpOutputs& out, std::span<std::byte> workspace, const Execution& execution) {
    const LogpArgs args = scoring_.forward(out);
    if (args.in.rows == 0) return;
    job_.sizes.statistics = args.statistics.wanted();
    scoring_.run(
        job_.backend, out, execution,
        [&](const Places& places) {
          Arena arena(job_, workspace, plan(out).minimum_bytes);
          SparsePass(job_.sizes, arena, false).gather(job_, places, execution);
        },
        [&] { dense_forward(job_, args, cache_, workspace, execution); });
  }

  void backward(const LogpSaved& saved, const LogpUpstream& upstream,
                const LinearGradients& gradients, std::span<std::byte> workspace,
                const Execution& execution) {
    LogpBackwardArgs args = scoring_.backward(saved, upstream);
    const Gradients out = job_.checked(gradients);
    if (frozen_ && (out.weight || out.bias || upstream.entropy)) {
      job_.tokens.refuse("a frozen cache", "serve only the log-probability's gradient by hidden",
                         upstream.entropy ? "grad_entropy" : "a buffer for another gradient");
    }
    const bool sparse = scoring_.differentiates_places();
    const int64_t columns = args.in.rows > 0 && (dense_ || sparse) ? args.in.columns : 0;
    if (columns == 0 || !(out.hidden || out.weight || out.bias)) {
      return clear_the_rest(out, 0, execution);
    }
    if (sparse) {
      Arena arena(job_, workspace, plan(gradients).minimum_bytes);
      DifferentiatePlaces places = place_gradients(arena, args.in.rows, scoring_.width());
      places.adds = true;
      places = scoring_.differentiate_places(job_.backend, places, args, execution);
      const auto rest = workspace.subspan(place_gradients_bytes(job_.sizes));
      if (dense_) dense_backward(job_, args, cache_, out, rest, execution);
      SparsePass(job_.sizes, arena, out.weight || out.bias)
          .backward(job_, places, out, dense_, execution);
    } else {
      dense_backward(job_, args, cache_, out, workspace, execution);
    }
    clear_the_rest(out, columns, execution);
  }

 private:
  LinearPlan no_dense_pass() const { return {job_.backend.name() + "-sparse"}; }

  /// `lasting` bytes come before the buffers of either pass.
  LinearPlan with_sparse_pass(LinearPlan plan, bool sorts, int64_t lasting) const {
    if (scoring_.width() == 0) return plan;
    const int64_t sparse = SparsePass::bytes(job_.sizes, sorts);
    plan.minimum_bytes = lasting + std::max(plan.minimum_bytes, sparse);
    plan.recommended_bytes = lasting + std::max(plan.recommended_bytes, sparse);
    return plan;
  }

  /// Zeroes what no pass writes, if the passes cover the first `columns` of the vocabulary.
  void clear_the_rest(const Gradients& out, int64_t columns, const Execution& execution) const {
    const int64_t rest = job_.weight.rows - columns;
    HeadKernels& kernels = job_.kernels;
    if (out.hidden && columns == 0) kernels.convert({.to = *out.hidden}, execution);
    if (out.weight) kernels.convert({.to = rows_of(*out.weight, columns, rest)}, execution);
    if (out.bias) kernels.convert({.to = columns_of(*out.bias, columns, rest)}, execution);
  }

  bool dense_;
  Job job_;
  Scoring scoring_;
  Cache cache_;
  bool frozen_;
};

}  // namespace
}  // namespace linear

LinearPlan plan_linear_score(const LinearInputs& inputs, const TensorView& token_ids,
                             const LogpOutputs& out, const LogpOptions& options,
                             const LinearCache& cache) {
  return linear::Call("linear_score", inputs, token_ids, out, options, cache).plan(out);
}

LinearPlan plan_linear_score_backward(const LinearInputs& inputs, const TensorView& token_ids,
                                      const LogpUpstream& upstream,
                                      const LinearGradients& gradients, const LogpOptions& options,
                                      const LinearCache& cache) {
  return linear::Call("linear_score_backward", inputs, token_ids, upstream, options, cache)
      .plan(gradients);
}

void linear_score(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                  std::span<std::byte> workspace, const LogpOptions& options,
                  const Execution& execution, const LinearCache& cache) {
  linear::Call("linear_score", inputs, token_ids, out, options, cache)
      .forward(out, workspace, execution);
}

void linear_score_backward(const LinearInputs& inputs, const TensorView& token_ids,
                           const LogpSaved& saved, const LogpUpstream& upstream,
                           const LinearGradients& gradients, std::span<std::byte> workspace,
                           const LogpOptions& options, const Execution& execution,
                           const LinearCache& cache) {
  linear::Call("linear_score_backward", inputs, token_ids, upstream, options, cache)
      .backward(saved, upstream, gradients, workspace, execution);
}

LinearPlan plan_linear_logp(const LinearInputs& inputs, const LinearCache& cache) {
  const linear::Job job("linear_logp", inputs);
  return job.named(linear::plan_forward(job.sizes, linear::Cache(job, cache, 0).shape));
}

LinearPlan plan_linear_logp_backward(const LinearInputs& inputs, const LinearGradients& gradients,
                                     const LinearCache& cache) {
  const linear::Job job("linear_logp_backward", inputs);
  return job.named(linear::plan_backward(job.sizes, job.checked(gradients).wanted(),
                                         linear::Cache(job, cache, 0).shape));
}

void linear_logp(const LinearInputs& inputs, const TensorView& token_ids, const LogpOutputs& out,
                 std::span<std::byte> workspace, const LogpOptions& options,
                 const Execution& execution, const LinearCache& cache) {
  linear::Call("linear_logp", inputs, token_ids, out, options, cache)
      .forward(out, workspace, execution);
}

void linear_logp_backward(const LinearInputs& inputs, const TensorView& token_ids,
                          const TensorView& summary, const LogpUpstream& upstream,
                          const LinearGradients& gradients, std::span<std::byte> workspace,
                          const LogpOptions& options, const Execution& execution,
                          const LinearCache& cache) {
  linear::Call("linear_logp_backward", inputs, token_ids, upstream, options, cache)
      .backward({summary}, upstream, gradients, workspace, execution);
}

}  // namespace rollmark
