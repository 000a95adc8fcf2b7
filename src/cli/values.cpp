#include "cli/values.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "bench/device_choice.h"
#include "rollmark/error.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

template <class Number>
std::optional<Number> parse(std::string_view text, const Range<Number>& range) {
  const std::optional<Number> number = parse_whole<Number>(trim(text));
  // Written so that NaN is outside. Adding zero turns -0 into 0, which would be another case.
  if (number && *number >= range.least && *number <= range.most) return *number + Number{};
  return std::nullopt;
}

template <class Number>
std::string bounds(const Range<Number>& range) {
  return range.words.empty() ? fmt::format("from {} to {}", range.least, range.most) : range.words;
}

template <class Number>
constexpr std::string_view kNoun = std::is_integral_v<Number> ? "whole number" : "number";

}  // namespace

void refuse(std::string_view flag, std::string_view accepted, std::string_view given) {
  throw InvalidArgument(fmt::format("{} takes {}, not {}", flag, accepted, excerpt(given)));
}

std::vector<std::string> split_list(std::string_view text) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const std::string_view item = trim(text.substr(start, end - start));
    if (!item.empty()) items.emplace_back(item);
    start = end + 1;
  }
  return items;
}

std::vector<std::string> read_list(const Arguments& arguments, std::string_view flag) {
  std::vector<std::string> items;
  for (const std::string& text : arguments.values(flag)) {
    const std::vector<std::string> more = split_list(text);
    if (more.empty()) refuse(flag, "one or more values, with commas between them", text);
    items.insert(items.end(), more.begin(), more.end());
  }
  return items;
}

template <class Number>
std::vector<Number> read_numbers(const Arguments& arguments, std::string_view flag,
                                 const Range<Number>& range) {
  std::vector<Number> numbers;
  std::set<Number> seen;
  for (const std::string& item : read_list(arguments, flag)) {
    const std::optional<Number> number = parse(item, range);
    if (!number) {
      refuse(flag, fmt::format("comma-separated {}s {}", kNoun<Number>, bounds(range)), item);
    }
    if (seen.insert(*number).second) numbers.push_back(*number);
  }
  return numbers;
}

template <class Number>
std::optional<Number> read_number(const Arguments& arguments, std::string_view flag,
                                  const Range<Number>& range) {
  const std::optional<std::string> text = arguments.value(flag);
  if (!text) return std::nullopt;
  const std::optional<Number> number = parse(*text, range);
  if (!number) refuse(flag, fmt::format("a {} {}", kNoun<Number>, bounds(range)), *text);
  return number;
}

template std::vector<int64_t> read_numbers(const Arguments&, std::string_view,
                                           const Range<int64_t>&);
template std::vector<double> read_numbers(const Arguments&, std::string_view, const Range<double>&);
template std::optional<int64_t> read_number(const Arguments&, std::string_view,
                                            const Range<int64_t>&);
template std::optional<double> read_number(const Arguments&, std::string_view,
                                           const Range<double>&);

std::optional<int64_t> read_bytes(const Arguments& arguments, std::string_view flag) {
  const std::optional<std::string> given = arguments.value(flag);
  if (!given) return std::nullopt;
  const std::string text = lower_case(trim(*given));
  const size_t digits = std::min(text.find_first_not_of("0123456789. "), text.size());
  const std::string unit = text.substr(digits);
  const size_t power = unit.empty() ? std::string::npos : std::string_view("bkmgt").find(unit[0]);
  if (power != std::string::npos &&
      (unit.size() == 1 || (power > 0 && (unit.substr(1) == "b" || unit.substr(1) == "ib")))) {
    const double scale = std::pow(1024.0, power);
    const auto count = parse<double>(text.substr(0, digits), {1 / scale, 0x1p50 / scale});
    if (count) return static_cast<int64_t>(*count * scale);
  }
  refuse(flag, "a size with its unit, such as 48GiB or 512MiB, from 1B to 1024TiB", *given);
}

std::optional<Device> read_device(const Arguments& arguments) {
  const std::optional<std::string> given = arguments.value("--device");
  return given ? std::optional(bench::device_named(*given)) : std::nullopt;
}

}  // namespace rollmark::cli
