#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

/// The ops in float64, a row at a time. Nothing here comes from the kernels, or a bug would verify
/// itself. Rows hold only the columns that count: callers cut the padding off.
namespace rollmark::reference {

/// A logit is multiplied by the scale, becomes softcap * tanh(logit / softcap), which takes -inf to
/// -softcap, and is then divided by the temperature.
struct Scaling {
  double temperature = 1;
  std::optional<double> softcap{};
  double scale = 1;

  /// After the first two steps.
  double capped(double logit) const;
};

struct RowLogp {
  double logp;
  double entropy;
};

/// Gradients of the loss by a row's two outputs.
struct Upstream {
  double logp = 1;
  double entropy = 0;
};

/// All NaN if, after the cap, the row holds a NaN or +inf, or nothing but -inf.
std::vector<double> log_softmax(std::span<const double> logits, const Scaling& scaling = {});

/// Both NaN if `id` is outside the row.
RowLogp selected_logp(std::span<const double> logits, int64_t id, const Scaling& scaling = {});

/// The gradient of the loss by each logit. All 0 if both upstream gradients are, and else all NaN
/// if `id` is outside the row.
std::vector<double> logit_gradient(std::span<const double> logits, int64_t id,
                                   const Upstream& upstream = {}, const Scaling& scaling = {});

}  // namespace rollmark::reference
