#pragma once

#include <algorithm>
#include <array>
#include <cmath>

#include "records/record.h"

// How far an output may be from the reference (docs/method.md). The verifier applies these to each
// value, and `rollmark check` holds a record's max_error to `largest_error_bound`.
namespace rollmark {

/// For a vector, as a share of its norm.
constexpr double vector_bound(bool has_16_bits) { return has_16_bits ? 1e-2 : 1e-3; }

/// A peer may err by a few times as much as plain PyTorch does on the same values in the same type.
constexpr double peer_bound(double least, double plain_error) {
  return std::max(least, 3 * plain_error);
}

inline double our_logp_bound(double expected) { return 2e-5 + 2e-6 * std::abs(expected); }

/// Other tools add up a row's float32 terms in long chains, whose error grows with the row.
inline double peer_logp_bound(double expected, double vocab) {
  return 10 * std::max(1.0, vocab / 0x1p17) * our_logp_bound(expected);
}

inline constexpr double kLinearLogpBound = 1e-3;

/// The most that is added to a bound of a linear workload on its timed inputs, whose logits are
/// under 32. Peers round those to the operands' type.
inline double largest_linear_allowance(const Case& of) {
  if (of.provider == "fused" || of.dtype == "float32") return 0;
  const bool rounds_twice = of.params.contains("scale") || of.params.contains("softcap");
  return (rounds_twice ? 8 : 3) * (of.dtype == "bfloat16" ? 0x1p-3 : 0x1p-6);
}

/// What a sampler's log-probabilities are divided by.
inline double temperature_of(const Case& of) {
  const auto given = of.params.find("temperature");
  const double* value = given == of.params.end() ? nullptr : std::get_if<double>(&given->second);
  return value != nullptr && *value > 0 ? *value : 1;
}

/// Of a workload in Python, whose judge allows three times plain PyTorch's error, up to a half.
inline double largest_layer_bound(const Record& record) {
  const Case& of = record.what;
  const auto is_named = [&](const std::string& layer) {
    return of.workload == layer || of.workload == layer + "-train";
  };
  const std::array layers{"attention", "kl-div", "layernorm", "rmsnorm", "rope", "swiglu"};
  if (record.workload_source || std::ranges::none_of(layers, is_named)) return 0.5;
  if (of.dtype == "float32") return 1e-3;
  // On a CPU, PyTorch sums this one's weight gradient in 16 bits.
  if (of.workload == "layernorm-train" && record.environment.device_kind == "cpu") return 0.5;
  return 3e-2;
}

/// No pass of this record's case has a larger max_error.
inline double largest_error_bound(const Record& record) {
  const Case& of = record.what;
  // Some bounds grow with the value, which a record does not hold. The made-up logits lie between
  // -7 and 42, and a row has under 2^31 of them, so no log-probability or logsumexp is this large.
  constexpr double kLargestLogp = 71;
  const auto vocab = static_cast<double>(of.size("vocab", 0));
  const double logp = of.provider == "fused" ? our_logp_bound(kLargestLogp)
                                             : std::max(peer_logp_bound(kLargestLogp, vocab),
                                                        vector_bound(true) * kLargestLogp);
  const double vector = vector_bound(of.dtype != "float32");
  const std::string& name = of.workload;
  if (name == "logp" || name == "sampling") return logp;
  if (name == "logp-train") return std::max(logp, vector);
  if (name == "linear-logp") return kLinearLogpBound + largest_linear_allowance(of);
  if (name == "linear-logp-train") return vector + largest_linear_allowance(of);
  if (name == "linear-sampling") return logp + kLinearLogpBound / temperature_of(of);
  return largest_layer_bound(record);
}

}  // namespace rollmark
