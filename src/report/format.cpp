#include "report/format.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace rollmark::report {
namespace {

std::string format_pairs(const auto& pairs, std::span<const std::string_view> first, auto print) {
  std::string text;
  const auto add = [&](const auto& pair) {
    add_part(text, pair.first + '=' + print(pair.second), " ");
  };
  for (const std::string_view name : first) {
    if (const auto found = pairs.find(name); found != pairs.end()) add(*found);
  }
  for (const auto& pair : pairs) {
    if (std::ranges::find(first, pair.first) == first.end()) add(pair);
  }
  return text;
}

std::string short_commit(const std::string& commit, std::optional<bool> dirty) {
  if (commit.empty()) return "unknown";
  return commit.substr(0, is_commit_hash(commit) ? 10 : commit.size()) +
         (dirty == true ? " (dirty)" : "");
}

}  // namespace

std::string format_figure(std::optional<double> value) {
  if (!value) return std::string(kAbsent);
  const double size = std::abs(*value);
  if (size == 0) return "0";
  if (!(size >= 1e-4 && size < 1e15)) return fmt::format("{:.1e}", *value);
  // 0.9996 rounds up to 1.00, and so takes the decimals of the next decade.
  const int decade = static_cast<int>(std::floor(std::log10(size / 0.9995)));
  return decade < 2 ? fmt::format("{:.{}f}", *value, 2 - decade)
                    : format_count(std::llrint(*value));
}

std::string format_count(int64_t count, std::string_view noun) {
  if (count < 0) return '-' + format_count(-count, noun);  // fmt 9 groups only unsigned numbers.
  const std::string number = fmt::format("{}", fmt::group_digits(count));
  return noun.empty() ? number : fmt::format("{} {}{}", number, noun, count == 1 ? "" : "s");
}

std::string format_speedup(std::optional<double> ratio) {
  return ratio ? format_figure(ratio) + "x" : std::string(kAbsent);
}

std::string format_share(std::optional<double> fraction) {
  if (!fraction) return std::string(kAbsent);
  return fmt::format("{:.{}f}%", *fraction * 100, *fraction < 0.0995 ? 1 : 0);
}

std::string format_change(std::optional<double> fraction) {
  if (!fraction || !std::isfinite(*fraction)) return std::string(kAbsent);
  return fmt::format("{:+.1f}%", *fraction * 100);
}

std::string format_shape(const Shape& shape) {
  return format_pairs(shape, kSizeOrder, [](int64_t size) { return std::to_string(size); });
}

std::string format_params(const Params& params, std::span<const std::string_view> first) {
  return format_pairs(params, first, format_setting);
}

void add_part(std::string& text, std::string_view part, std::string_view separator) {
  if (!text.empty() && !part.empty()) text += separator;
  text += part;
}

std::string join_parts(std::initializer_list<std::string_view> parts, std::string_view separator) {
  std::string text;
  for (const std::string_view part : parts) add_part(text, part, separator);
  return text;
}

bool is_commit_hash(std::string_view text) {
  return text.size() >= 7 && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

std::string format_commit(const Environment& environment) {
  return short_commit(environment.commit, environment.dirty);
}

std::string format_sources(const Record& record) {
  const auto format = [](const std::optional<Source>& source) {
    if (!source) return std::string();
    const bool by_version = source->commit.empty() && !source->version.empty();
    return join_parts(
        {source->name, by_version ? source->version : short_commit(source->commit, source->dirty)},
        " ");
  };
  const std::string kernel = format(record.provider_source);
  const std::string workload = format(record.workload_source);
  return kernel == workload ? kernel : join_parts({kernel, workload});
}

}  // namespace rollmark::report
