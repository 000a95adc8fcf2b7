#include "records/record.h"

#include "support/text.h"

namespace rollmark {
namespace {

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

std::string format_setting(const Params::mapped_type& setting) {
  return std::visit([](const auto& value) { return fmt::format("{}", value); }, setting);
}

int64_t Case::tokens() const {
  // RL-Kernel gives this decode step a sequence length. No user's workload may take its name.
  const int64_t seq_len = workload == "sampling" ? 1 : size("seq_len", 1);
  int64_t product = 0;
  return __builtin_mul_overflow(size("batch", 1), seq_len, &product) ? INT64_MAX : product;
}

std::string Case::describe() const {
  std::string text = workload + "-" + provider;
  if (model) text += " " + *model;
  for (const auto& [name, size] : shape) text += fmt::format(" {}={}", name, size);
  if (!dtype.empty()) text += " " + dtype;
  for (const auto& [name, value] : params)
    text += fmt::format(" {}={}", name, format_setting(value));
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
