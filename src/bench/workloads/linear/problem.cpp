#include "bench/workloads/linear/problem.h"

#include <algorithm>
#include <cmath>

#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"

namespace rollmark::bench {
namespace {

constexpr double kUpstreamMean = 8;

}  // namespace

LinearProblem::LinearProblem(const Case& of, Passes passes)
    : case_(of), job_(of, passes), rows_(of, passes), scaling_(scaling_of(of)) {
  if (job_.support > 0 && job_.trains_entropy()) {
    throw Unavailable(
        "the reference cannot check a trained entropy beside a support: use --entropy detached");
  }
  const DType dtype = dtype_of(of);
  const std::vector<int64_t> tokens = sizes(of, {"batch", "seq_len"});
  const bool is_peer = of.provider != kFused;
  const auto role = [](bool trained) { return trained ? Role::kDifferentiated : Role::kArgument; };
  const double deviation = kLogitDeviation / scaling_.scale / std::sqrt(product(of, {"hidden"}));
  Ids ids = make_ids(of, job_.ids_per_row);
  distinct_ids_ = ids.distinct;
  rows = of.tokens();

  inputs = {{"hidden", dtype, sizes(of, {"batch", "seq_len", "hidden"}), {}, role(job_.trains())},
            {"weight",
             dtype,
             sizes(of, {"vocab", "hidden"}),
             {.scale = static_cast<float>(deviation)},
             role(job_.trains_weight())},
            std::move(ids.token_ids)};
  outputs = {{"logp", DType::kFloat32, inputs[kIds].shape, is_peer}};
  if (job_.has_entropy) entropy_ = add_output({"entropy", DType::kFloat32, tokens, is_peer});
  if (job_.trains()) {
    upstream_ = add_upstream("upstream", outputs[kLogp], usual_upstream());
    grad_hidden_ = add_output({"hidden gradient", dtype, inputs[kHidden].shape});
  }
  if (entropy_ && job_.trains_entropy()) {
    entropy_upstream_ =
        add_upstream("entropy upstream", outputs[*entropy_], usual_entropy_upstream());
  }
  if (job_.trains_weight()) {
    grad_weight_ = add_output({"weight gradient", dtype, inputs[kWeight].shape});
  }
  if (ids.support) support_ = add_input(std::move(*ids.support));
  if (number(of, "masked") > 0) {
    mask_ = add_input({"mask", DType::kBool, tokens, {}, Role::kKeyword, rows_.scored});
  }

  if (const ProductRows dense = product_rows(); dense.forward > 0) {
    const int64_t all = dense.forward + dense.backward * (dense.trains_weight ? 2 : 1);
    flops = 2 * static_cast<double>(all) * product(of, {"hidden", "vocab"});
  }
}

// Over a support, only the weight's rows that some support holds need to be read.
Work LinearProblem::floor(Rig& rig) const {
  if (job_.is_dense()) return Problem::floor(rig);
  const auto share = static_cast<double>(std::ranges::count(rows_.scored, 1)) / rows;
  const int64_t read = saturated(share * static_cast<double>(rows + distinct_ids_) *
                                 tensor_bytes(case_, {"hidden"}));
  return job_.trains() ? read_then_fill(rig, {read, output_bytes()})
                       : plain_passes(rig, {{read, 0}});
}

Work LinearProblem::products(Rig& rig) const {
  return job_.is_dense() ? bare_products(rig, case_, product_rows()) : Work{};
}

double LinearProblem::usual_upstream() const {
  return kUpstreamMean / scaling_.scale / static_cast<double>(job_.ids_per_row);
}

double LinearProblem::usual_entropy_upstream() const { return kUpstreamMean / scaling_.scale / 4; }

int LinearProblem::add_input(Input input) {
  inputs.push_back(std::move(input));
  return static_cast<int>(inputs.size()) - 1;
}

int LinearProblem::add_output(Output output) {
  outputs.push_back(std::move(output));
  return static_cast<int>(outputs.size()) - 1;
}

// Different in each row. A masked row has one too, which must be ignored.
int LinearProblem::add_upstream(const char* name, const Output& of, double mean) {
  const auto shift = static_cast<float>(mean);
  Input input{
      name, DType::kFloat32, of.shape, {.scale = shift / 8, .shift = shift}, Role::kUpstream};
  const int64_t per_row = of.shape.size() > 2 ? of.shape.back() : 1;
  const bool has_zeros = rows_.live != rows_.scored;
  for (int64_t i = 0; has_zeros && i < rows * per_row; ++i) {
    const bool is_zero = rows_.live[i / per_row] != rows_.scored[i / per_row];
    input.pattern.push_back(is_zero ? 0 : mean * (1 + std::sin(i) / 4));
  }
  return add_input(std::move(input));
}

ProductRows LinearProblem::product_rows() const {
  const bool dense_backward = job_.trains() && job_.support == 0;
  return {.forward = job_.is_dense() ? std::ranges::count(rows_.scored, 1) : 0,
          .backward = dense_backward ? std::ranges::count(rows_.live, 1) : 0,
          .trains_weight = dense_backward && job_.trains_weight()};
}

}  // namespace rollmark::bench
