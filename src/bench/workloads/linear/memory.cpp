// What each provider of the linear workloads holds at its peak.
#include <algorithm>

#include "bench/sizes.h"
#include "bench/workloads/linear/problem.h"
#include "bench/workloads/logp/problem.h"
#include "ops/backends.h"
#include "ops/linear/sizes.h"

namespace rollmark::bench {
namespace {

constexpr double kBytesPerToken = 48;   // Its id, mask, results, upstream gradients and summary.
constexpr double kMostValues = 0x1p56;  // More would overflow the op's integer sizes.

/// What the op would find out from dense inputs on that hardware.
linear::Sizes op_sizes(const Case& of, Hardware hardware) {
  linear::Sizes sizes{.tokens = of.tokens(),
                      .hidden = of.shape.at("hidden"),
                      .vocab = of.shape.at("vocab"),
                      .dtype = dtype_of(of),
                      .operand_type = dtype_of(of),
                      .library = {"", kGpuLibraryBytes, kGpuChunkBytes}};
  const bool narrow = sizes.dtype != DType::kFloat32;
  sizes.fused = hardware == Hardware::kHopper && narrow && sizes.hidden % 8 == 0;
  if (sizes.fused) sizes.library.scratch_bytes = 0;
  if (hardware == Hardware::kCpu) {
    static const int cores = backend_for({}).runtime().info().processors;
    sizes.operand_type = DType::kFloat32;
    sizes.library = {"", 0, host_chunk_bytes(cores)};
    sizes.packs_hidden = sizes.stages_weight = narrow;
  }
  return sizes;
}

/// The bytes for each logit that PyTorch holds at once, if it is more than one copy.
double pytorch_bytes(const Case& of, const std::optional<LinearTraining>& training) {
  const double element = tensor_bytes(of, {});
  if (of.provider == "compiled") return training ? element + 4 : element;
  // The logits, their upcast and log_softmax. The backward has three float32 tensors, one more
  // for a soft cap's tanh, and two more for the entropy.
  if (!training) return element + (element < 4 || softcap_of(of) ? 8 : 4);
  return 12 + (softcap_of(of) ? 4 : 0) + (training->entropy ? 8 : 0);
}

}  // namespace

int64_t LinearWorkload::peak_bytes_on(const Case& of, Hardware hardware) const {
  const std::optional<LinearTraining> training = training_of(of, passes_);
  const double states = tensor_bytes(of, {"batch", "seq_len", "hidden"});
  const double weight = tensor_bytes(of, {"vocab", "hidden"});
  const double logits = product(of, {"batch", "seq_len", "vocab"});
  if (std::max({states, weight, logits}) > kMostValues) return saturated(kInfinity);

  double extra = training ? states + (training->weight ? weight : 0) : 0;  // The gradients.
  if (of.provider == kFused) {
    extra = static_cast<double>(linear::peak_bytes(op_sizes(of, hardware), training));
  } else if (of.provider == "native" || of.provider == "compiled") {
    // The last products of a plain backward hold the logits' gradient and their own results.
    extra = std::max(extra + logits * tensor_bytes(of, {}), logits * pytorch_bytes(of, training));
  }
  return saturated(states + weight + extra + kBytesPerToken * product(of, {"batch", "seq_len"}));
}

}  // namespace rollmark::bench
