// What each provider of the linear workloads holds at its peak.
#include <algorithm>

#include "bench/sizes.h"
#include "bench/workloads/linear/problem.h"
#include "ops/backends.h"
#include "ops/linear/workspace.h"

namespace rollmark::bench {
namespace {

constexpr double kBytesPerToken = 32;  // Its id, result, upstream gradient and summary.

struct Sizes {
  explicit Sizes(const Case& of)
      : element(tensor_bytes(of, {})),
        tokens(product(of, {"batch", "seq_len"})),
        states(product(of, {"batch", "seq_len", "hidden"})),
        weights(product(of, {"vocab", "hidden"})),
        vocab(product(of, {"vocab"})) {}

  double element;  ///< Bytes.
  double tokens;
  double states;  ///< Values in the hidden states.
  double weights;
  double vocab;

  bool narrow() const { return element < 4; }
  double operand_bytes() const { return (states + weights) * element; }
};

// These two follow the recommended sizes of ops/linear.
double hopper_workspace(const Sizes& of, Passes passes) {
  if (passes == Passes::kForward && of.narrow()) {
    return std::min(of.tokens * of.vocab * 12 / 256, 56 * kMiB);
  }
  const double chunk =
      std::min(of.tokens * of.vocab * of.element, std::max(256 * kMiB, 4 * of.states));
  const double copy_and_sum = of.states * (of.element + (of.narrow() ? 4 : 0));
  return 32 * kMiB + chunk + (passes == Passes::kForward ? 0 : copy_and_sum);
}

// A CPU multiplies in float32, so a chunk holds its part of a 16-bit weight too.
double host_workspace(const Sizes& of, Passes passes) {
  static const int cores = backend_for({}).runtime().info().processors;
  const auto chunk = static_cast<double>(host_chunk_bytes(cores));
  const double all_chunks = 4 * (of.tokens * of.vocab + (of.narrow() ? of.weights : 0));
  const double step = all_chunks / of.vocab * linear::Chunking::kStep;
  const int float32_states = (of.narrow() ? 1 : 0) + (passes == Passes::kForward ? 0 : 1);
  return std::min(all_chunks, std::max(chunk, 4 * of.states)) + step +
         float32_states * 4 * of.states;
}

}  // namespace

int64_t LinearWorkload::peak_bytes(const Case& of) const {
  const Sizes sizes(of);
  const bool trains = passes_ == Passes::kWithBackward;
  const double gradients = trains ? sizes.operand_bytes() : 0;
  const double logits = sizes.tokens * sizes.vocab;

  // The last products of a plain backward hold the logits' gradient and their own results.
  double extra = logits * sizes.element + gradients;
  if (of.provider == "native") {
    // The logits, their upcast and log_softmax; in the backward, three float32 tensors.
    extra = std::max(extra, logits * (trains ? 12 : sizes.narrow() ? 10 : 8));
  } else if (of.provider == "compiled" && trains) {
    extra = std::max(extra, logits * (sizes.element + 4));
  } else if (of.provider == "fused") {
    extra = gradients + hopper_workspace(sizes, passes_);
  } else if (of.provider != "compiled") {
    extra = gradients;
  }
  return saturated(sizes.operand_bytes() + extra + kBytesPerToken * sizes.tokens);
}

int64_t LinearWorkload::host_peak_bytes(const Case& of) const {
  if (of.provider != "fused") return peak_bytes(of);
  const Sizes sizes(of);
  const double gradients = passes_ == Passes::kWithBackward ? sizes.operand_bytes() : 0;
  return saturated(sizes.operand_bytes() + gradients + host_workspace(sizes, passes_) +
                   kBytesPerToken * sizes.tokens);
}

}  // namespace rollmark::bench
