#include "report/format.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace rollmark::report {
namespace {

constexpr auto kKeyOrder = std::to_array<std::string_view>(
    {"batch", "seq_len", "context", "hidden", "intermediate", "q_heads", "kv_heads", "head_dim",
     "vocab", "top_k", "top_p", "temperature"});

template <class Map, class Print>
std::string format_pairs(const Map& pairs, Print print) {
  std::string text;
  const auto add = [&](const auto& pair) {
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", pair.first, print(pair.second));
  };
  for (const std::string_view key : kKeyOrder) {
    if (const auto found = pairs.find(key); found != pairs.end()) add(*found);
  }
  for (const auto& pair : pairs) {
    if (std::ranges::find(kKeyOrder, pair.first) == kKeyOrder.end()) add(pair);
  }
  return text;
}

}  // namespace

std::string format_figure(std::optional<double> value) {
  if (!value) return std::string(kAbsent);
  const double size = std::abs(*value);
  if (size == 0) return "0";
  if (!(size >= 1e-4 && size < 1e15)) return fmt::format("{:.1e}", *value);
  // 0.9996 rounds up to 1.00, and so takes the decimals of the next decade.
  const int decade = static_cast<int>(std::floor(std::log10(size / 0.9995)));
  std::string text = fmt::format("{:.{}f}", *value, std::max(0, 2 - decade));
  for (int group = 1; group <= decade / 3; ++group) {
    text.insert(text.size() - static_cast<size_t>(4 * group - 1), ",");
  }
  return text;
}

std::string format_speedup(std::optional<double> ratio) {
  return ratio ? format_figure(ratio) + "x" : std::string(kAbsent);
}

std::string format_share(std::optional<double> fraction) {
  if (!fraction) return std::string(kAbsent);
  return fmt::format("{:.{}f}%", *fraction * 100, *fraction < 0.0995 ? 1 : 0);
}

std::string format_shape(const Shape& shape) {
  return format_pairs(shape, [](int64_t size) { return size; });
}

std::string format_params(const Params& params) {
  return format_pairs(params, [](const auto& setting) {
    return std::visit([](const auto& value) { return fmt::format("{}", value); }, setting);
  });
}

}  // namespace rollmark::report
