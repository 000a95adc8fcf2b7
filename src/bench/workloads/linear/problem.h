#pragma once

#include "bench/workloads/linear/floor.h"
#include "bench/workloads/linear/reference.h"
#include "bench/workloads/linear/workload.h"

namespace rollmark::bench {

struct Trap;

/// A case of the linear workloads. Its checks are in check.cpp, its challenges in challenges.cpp,
/// and the call of our kernels in fused.cpp.
class LinearProblem : public Problem {
 public:
  LinearProblem(const Case& of, Passes passes);

  std::any expect(const Evidence& evidence, std::span<const int64_t> checked) const override;
  void check(Row& row) const override;
  void check_whole(const Evidence& evidence) const override;
  std::vector<Challenge> challenges(std::span<const Reader> given, uint64_t seed) const override;

  Work floor(Rig& rig) const override;
  Work products(Rig& rig) const override;

  Work fused(Rig& rig, Views in, Views out) const override;
  std::string fused_backend(Views in) const override;

 private:
  static constexpr int kHidden = 0;
  static constexpr int kWeight = 1;
  static constexpr int kIds = 2;
  static constexpr int kLogp = 0;

  /// Of each id. Large enough that a peer's float16 logit gradients survive.
  double usual_upstream() const;
  /// Of the entropy.
  double usual_entropy_upstream() const;
  int add_input(Input input);
  int add_output(Output output);
  int add_upstream(const char* name, const Output& of, double mean);
  ProductRows product_rows() const;

  /// `columns` are the weight's different rows, if it has few.
  std::any expect_over(const Evidence& evidence, std::span<const int64_t> checked,
                       std::span<const Column> columns) const;
  void check_gradients(Row& row, const TokenReference& token) const;
  void set_trap(std::vector<Patch>& patches, int64_t row, const Trap& trap,
                const std::vector<double>& state) const;

  Case case_;
  LinearJob job_;
  LinearRows rows_;
  reference::Scaling scaling_;
  int64_t distinct_ids_ = 0;  ///< In all the supports.

  /// Places among the inputs and the outputs, of those that a case may lack.
  std::optional<int> support_, upstream_, entropy_upstream_, mask_;
  std::optional<int> entropy_, grad_hidden_, grad_weight_;
};

}  // namespace rollmark::bench
