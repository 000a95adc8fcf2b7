#include "records/record.h"

#include <fmt/core.h>

#include <array>
#include <limits>

#include "support/text.h"

namespace rollmark {
namespace {

constexpr std::array<std::string_view, 5> kStatusNames{"pass", "blocked", "oom", "fail", "pending"};

/// With its length, so that no text can pass for a separator.
void add_to_key(std::string& key, std::string_view text) {
  key += std::to_string(text.size());
  key += ':';
  key += text;
}

std::string to_text(const Params::mapped_type& value) {
  const double* number = std::get_if<double>(&value);
  // Adding zero makes -0 and 0, which are equal, the same text.
  return number != nullptr ? fmt::format("{}", *number + 0.0) : std::get<std::string>(value);
}

std::string slug(std::string text) {
  for (const std::string_view noise : {"(R)", "(TM)"}) text = replace_all(text, noise, "");
  text = replace_all(text, "\u00A0", " ");
  std::string result;
  bool gap = false;
  for (const char c : lower_case(text)) {
    const bool in_version = c == '.' && !gap && !result.empty() && is_digit(result.back());
    const bool kept = is_letter(c) || is_digit(c) || in_version || (c & 0x80) != 0;
    if (kept && gap && !result.empty()) result += '-';
    if (kept) result += c;
    gap = !kept;
  }
  return result;
}

}  // namespace

std::string_view to_string(Status status) { return kStatusNames.at(static_cast<size_t>(status)); }

std::optional<Status> parse_status(std::string_view name) {
  for (size_t i = 0; i < kStatusNames.size(); ++i) {
    if (kStatusNames[i] == name) return static_cast<Status>(i);
  }
  return std::nullopt;
}

std::string Case::key() const {
  std::string key;
  key.reserve(256);
  add_to_key(key, workload);
  add_to_key(key, provider);
  add_to_key(key, dtype);
  if (model) add_to_key(key, *model);
  key += '|';
  for (const auto& [name, size] : shape) {
    add_to_key(key, name);
    add_to_key(key, std::to_string(size));
  }
  for (const auto& [name, value] : params) {
    key += std::holds_alternative<double>(value) ? '#' : '$';
    add_to_key(key, name);
    add_to_key(key, to_text(value));
  }
  return key;
}

int64_t Case::tokens() const {
  const auto size = [&](std::string_view name) {
    const auto found = shape.find(name);
    return found == shape.end() ? 1 : found->second;
  };
  if (workload.ends_with("sampling")) return size("batch");
  int64_t product = 0;
  const bool overflow = __builtin_mul_overflow(size("batch"), size("seq_len"), &product);
  return overflow ? std::numeric_limits<int64_t>::max() : product;
}

std::string Case::describe() const {
  std::string text = workload + "-" + provider;
  if (model) text += " " + *model;
  for (const auto& [name, size] : shape) text += fmt::format(" {}={}", name, size);
  if (!dtype.empty()) text += " " + dtype;
  for (const auto& [name, value] : params) text += fmt::format(" {}={}", name, to_text(value));
  return text;
}

std::string environment_id(const Environment& environment) {
  std::string words = environment.device.empty() ? "unknown device" : environment.device;
  if (!environment.driver.empty()) words += " driver " + environment.driver;
  words += " " + environment.runtime;
  if (!environment.pytorch.empty()) words += " torch " + environment.pytorch;
  return slug(words);
}

}  // namespace rollmark
