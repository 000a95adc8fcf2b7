#pragma once

#include "bench/worker/problem.h"
#include "bench/workloads/sampling/designs.h"
#include "bench/workloads/sampling/rules.h"
#include "records/record.h"
#include "reference/logp.h"
#include "rollmark/sample.h"

namespace rollmark::bench {

/// One token for each row, and the lists that the case asks for. A subclass says where the logits
/// come from.
class SamplingProblem : public Problem {
 public:
  void check(Row& row) const final;
  std::vector<Challenge> challenges(std::span<const Reader> given, uint64_t seed) const final;
  std::vector<std::unique_ptr<Problem>> companions(uint64_t seed) const final;

 protected:
  /// Logits by row. A subclass's `expect` may give those of the rows that will be checked.
  using KnownLogits = std::map<int64_t, std::vector<double>>;

  /// `operands` are the inputs from which the logits follow.
  SamplingProblem(const Case& of, std::vector<Input> operands);

  /// Patches that give the rows from `first_row` on these logits, and those before it all 0.
  virtual std::vector<Patch> patches_for(const Design& design, int64_t first_row) const = 0;
  /// The same workload at another batch and vocabulary, with these logits in every row.
  virtual std::unique_ptr<SamplingProblem> repeating(Case of,
                                                     const std::vector<double>& logits) const = 0;
  /// Whether the provider computes the logits, and so may round them.
  virtual bool computes_logits() const { return false; }

  /// What our kernels are called with.
  SampleOptions options(Views in) const;
  SampleOutputs written(Views out) const;

  const Case& of() const { return of_; }

 private:
  class Frequencies;

  Leeway leeway(std::span<const double> logits) const;
  double logp_bound(double expected) const;
  std::vector<double> capped(std::vector<double> logits) const;
  double design_unit() const;
  /// As the provider sees them.
  std::vector<double> logits_of(const Design& design) const;

  void check_greedy(Row& row, std::span<const double> logits, int64_t token) const;
  void check_random(Row& row, std::span<const double> logits, int64_t token) const;
  void check_top(const Row& row, std::span<const double> logits,
                 std::span<const double> logps) const;
  void check_draws_from(const Design& design, std::span<const int64_t> tokens) const;
  Challenge certain_challenge(const Design& design, int64_t first_row) const;
  Challenge random_challenge(const Design& design, int64_t calls, const Distribution& seeds) const;

  Case of_;
  bool ours_;
  int64_t vocab_;
  int64_t top_n_;
  reference::Scaling scaling_;  ///< Without the temperature.
  SamplingSettings settings_;
  double temperature_;  ///< That of unfiltered log-probabilities: 1 for a greedy draw.
  int support_ = 0;     ///< This and the next are places among the outputs. Ours has the size next.
  int top_tokens_ = 0;
};

}  // namespace rollmark::bench
