#include "bench/setting.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/text.h"

namespace rollmark::bench {
namespace {

std::optional<double> parse_bytes(std::string_view given) {
  const std::string text = lower_case(given);
  if (text == "0") return 0;
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::string unit = text.substr(digits);
  const std::optional<double> count = parse_whole<double>(trim(text.substr(0, digits)));
  if (!count) return std::nullopt;
  if (unit == "b") return std::floor(*count);
  double scale = 1;
  for (const std::string prefix : {"k", "m", "g", "t"}) {
    scale *= 1024;
    if (unit == prefix || unit == prefix + "b" || unit == prefix + "ib") {
      return std::floor(*count * scale);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> Range::parse(std::string_view text) const {
  text = trim(text);
  std::optional<double> number;
  if (kind == Kind::kBytes) {
    number = parse_bytes(text);
  } else if (kind == Kind::kWhole) {
    number = parse_whole<int64_t>(text);
  } else {
    number = parse_whole<double>(text);
  }
  // Written so that NaN is outside.
  if (!(number >= least && number <= most)) return std::nullopt;
  if (kind == Kind::kAboveLeast && static_cast<float>(*number) == least) return std::nullopt;
  return *number + 0.0;  // Turns -0 into 0.
}

std::string Range::format(double number) const {
  if (kind != Kind::kBytes) return fmt::format("{}", number);
  const auto bytes = static_cast<int64_t>(number);
  if (bytes > 0 && bytes % (1 << 30) == 0) return fmt::format("{}GiB", bytes >> 30);
  if (bytes > 0 && bytes % (1 << 20) == 0) return fmt::format("{}MiB", bytes >> 20);
  return fmt::format("{}B", bytes);
}

std::string Range::describe() const {
  if (kind == Kind::kAboveLeast) return fmt::format("a number above {}, up to {}", least, most);
  const char* noun = kind == Kind::kWhole ? "a whole number" : "a number";
  if (kind == Kind::kBytes) noun = "a size with its unit, such as 48GiB or 512MiB,";
  return fmt::format("{} from {} to {}", noun, format(least), format(most));
}

std::string Setting::flag() const {
  std::string text = "--" + name;
  std::ranges::replace(text, '_', '-');
  return text;
}

Value Setting::default_for(const ModelProfile& model) const {
  const std::optional<double> own = of_model == nullptr ? std::nullopt : model.*of_model;
  return own ? *own : default_value;
}

std::optional<Value> Setting::parse(std::string_view text) const {
  std::string word = lower_case(trim(text));
  if (std::ranges::count(words, word) > 0) return word;
  return numbers ? numbers->parse(text) : std::nullopt;
}

std::string Setting::format(const Value& value) const {
  const double* number = std::get_if<double>(&value);
  return number != nullptr ? numbers->format(*number) : std::get<std::string>(value);
}

std::string Setting::describe() const {
  std::vector<std::string> parts = words;
  if (numbers) parts.push_back(numbers->describe());
  return fmt::format("{}", fmt::join(parts, " or "));
}

}  // namespace rollmark::bench
