// What each provider of the linear workloads holds at its peak, on a Hopper GPU.
#include <algorithm>

#include "bench/sizes.h"
#include "bench/worker/head_problem.h"

namespace rollmark::bench {
namespace {

constexpr double kMiB = 0x1p20;

struct Sizes {
  double element;  ///< Bytes.
  double tokens;
  double states;  ///< Values in the hidden states.
  double vocab;

  bool narrow() const { return element < 4; }
};

/// Follows the recommended sizes of ops/linear.
double our_workspace(const Sizes& of, Passes passes) {
  if (passes == Passes::kForward && of.narrow()) {
    return std::min(of.tokens * of.vocab * 12 / 256, 56 * kMiB);
  }
  const double chunk =
      std::min(of.tokens * of.vocab * of.element, std::max(256 * kMiB, 4 * of.states));
  const double copy_and_sum = of.states * (of.element + (of.narrow() ? 4 : 0));
  return 32 * kMiB + chunk + (passes == Passes::kForward ? 0 : copy_and_sum);
}

}  // namespace

int64_t HeadWorkload::peak_bytes(const Case& of) const {
  const Sizes sizes{tensor_bytes(of, {}), product(of, {"batch", "seq_len"}),
                    product(of, {"batch", "seq_len", "hidden"}), product(of, {"vocab"})};
  const bool trains = passes_ == Passes::kWithBackward;
  const double operands = sizes.states * sizes.element + tensor_bytes(of, {"vocab", "hidden"});
  const double gradients = trains ? operands : 0;
  const double logits = sizes.tokens * sizes.vocab;

  // The last products of a plain backward hold the logits' gradient and their own results.
  double extra = logits * sizes.element + gradients;
  if (of.provider == "native") {
    // The logits, their upcast and log_softmax; in the backward, three float32 tensors.
    extra = std::max(extra, logits * (trains ? 12 : sizes.narrow() ? 10 : 8));
  } else if (of.provider == "compiled" && trains) {
    extra = std::max(extra, logits * (sizes.element + 4));
  } else if (of.provider == "liger") {
    extra = trains ? gradients + std::min(sizes.tokens, 1024.0) * sizes.vocab * sizes.element : 0;
  } else if (of.provider == "fused") {
    extra = gradients + our_workspace(sizes, passes_);
  }
  return saturated(operands + extra + 32 * sizes.tokens);
}

}  // namespace rollmark::bench
