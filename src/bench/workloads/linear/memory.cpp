// What each provider of the linear workloads holds at its peak.
#include "bench/workloads/linear/memory.h"

#include <algorithm>

#include "bench/sizes.h"
#include "bench/workloads/linear/workload.h"
#include "ops/backends.h"

namespace rollmark::bench {
namespace {

constexpr double kBytesPerToken = 48;  // Its id, mask, results, upstream gradients and summary.
constexpr double kBytesPerId = 16;
constexpr double kBytesPerPlace = 4;    // Of a support.
constexpr double kMostValues = 0x1p56;  // More would overflow the op's integer sizes.

/// The bytes for each logit that PyTorch holds at once, if it is more than one copy.
double bytes_per_logit(const Case& of, const LinearJob& job) {
  const double element = tensor_bytes(of, {});
  const double tanh = softcap_of(of) ? 4 : 0;
  if (of.provider == "compiled") return job.trains() && job.support == 0 ? element + 4 : element;
  // The logits, their upcast and log_softmax. The backward has three float32 tensors, one more
  // for a soft cap's tanh, and two more for the entropy.
  if (!job.trains()) return element + (element < 4 || tanh > 0 || number(of, "scale") != 1 ? 8 : 4);
  if (job.trains_entropy()) return 20 + tanh;
  // An entropy with no gradient peaks in the forward pass, which still holds the logits.
  return 12 + (job.has_entropy ? element : 0) + (job.support == 0 ? tanh : 0);
}

/// Above the inputs, given the bytes of the gradients.
double pytorch_bytes(const Case& of, const LinearJob& job, double gradients) {
  if (job.is_dense()) {
    // The last products of a plain backward hold the logits' gradient and their own results.
    const double logits = product(of, {"batch", "seq_len", "vocab"});
    return std::max(gradients + logits * tensor_bytes(of, {}), logits * bytes_per_logit(of, job));
  }
  // The support's rows of the weight are gathered, and their gradient is as large. On a GPU it is
  // summed through a float32 row for each id, and one more for every ten places.
  const double places = static_cast<double>(job.support) * product(of, {"batch", "seq_len"});
  const double gathered = places * tensor_bytes(of, {"hidden"});
  if (!job.trains_weight()) return gathered + gradients;
  const double sums = std::min(places, product(of, {"vocab"})) + places / 10;
  return gathered + std::max(gathered, gradients + 4 * sums * product(of, {"hidden"}));
}

/// The harness allocates every buffer beforehand, so the forward's workspace meets the gradients.
double our_bytes(linear::Sizes sizes, const LinearJob& job, double gradients) {
  if (job.support > 0) {
    sizes.places = job.support;
    const auto sparse = static_cast<double>(linear::sparse_peak_bytes(sizes, job.training));
    if (!job.has_entropy) return sparse;
    const int64_t dense = linear::plan_forward(sizes, {}).recommended_bytes;
    return std::max(sparse, static_cast<double>(dense) + gradients);
  }
  if (job.ids_per_row > 1) sizes.places = job.ids_per_row;
  const auto peak = static_cast<double>(linear::peak_bytes(sizes, job.training));
  if (!job.training) return peak;
  const LinearCachePlan cache = linear::plan_cache(sizes, *job.training);
  const linear::CacheShape shape =
      linear::cache_shape(sizes, cache.bytes, cache.lends, cache.frozen);
  const int64_t forward = cache.bytes + linear::plan_forward(sizes, shape).recommended_bytes;
  return std::max(peak, static_cast<double>(forward) + gradients);
}

}  // namespace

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

int64_t LinearWorkload::peak_bytes_on(const Case& of, Hardware hardware) const {
  const LinearJob job(of, passes_);
  const double states = tensor_bytes(of, {"batch", "seq_len", "hidden"});
  const double weight = tensor_bytes(of, {"vocab", "hidden"});
  const double logits = product(of, {"batch", "seq_len", "vocab"});
  if (std::max({states, weight, logits}) > kMostValues) return saturated(kInfinity);

  const double gradients = (job.trains() ? states : 0) + (job.trains_weight() ? weight : 0);
  double extra = gradients;
  if (of.provider == kFused) {
    extra = our_bytes(op_sizes(of, hardware), job, gradients);
  } else if (of.provider == "native" || of.provider == "compiled") {
    extra = pytorch_bytes(of, job, gradients);
  }
  const double per_token = kBytesPerToken + kBytesPerId * static_cast<double>(job.ids_per_row - 1) +
                           kBytesPerPlace * static_cast<double>(job.support);
  return saturated(states + weight + extra + per_token * product(of, {"batch", "seq_len"}));
}

}  // namespace rollmark::bench
