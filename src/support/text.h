#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "rollmark/error.h"

// Small text functions. None depends on the locale.
namespace rollmark {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
constexpr bool is_space(char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; }

inline bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return is_digit(c); });
}

inline bool is_ascii(std::string_view bytes) {
  char bits = 0;
  for (const char c : bytes) bits |= c;
  return (bits & 0x80) == 0;
}

/// Absent unless all of the text is one number that `T` can hold.
template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const char* const first = text.data();
  const auto [end, error] = std::from_chars(first, first + text.size(), value);
  return error == std::errc() && end == first + text.size() ? std::optional(value) : std::nullopt;
}

/// Without white space, no-break spaces included, at either end.
std::string_view trim(std::string_view text);

std::string lower_case(std::string_view text);

/// In lower case and without punctuation, to compare names that people spell in several ways.
std::string letters_and_digits(std::string_view text);

std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

/// With U+FFFD for each byte that is not valid UTF-8.
std::string valid_utf8(std::string_view bytes);

/// UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any. What a crash leaves at the end of a
/// file, half a character or zeros, is dropped. Throws InvalidArgument, naming the line.
std::string decode_text(std::string bytes);

/// With a space for each control character, so that it cannot break a line or drive a terminal.
std::string on_one_line(std::string_view text);

/// The start of a user's text, in single quotes, for a message.
std::string excerpt(std::string_view text);

/// The name that `typed` is most likely a slip for, if any is close. Letter case and punctuation
/// do not count.
std::optional<std::string> nearest(std::string_view typed, const std::vector<std::string>& names);

/// The end of a message about an unknown name: "did you mean b? Choose from a, b, c", or
/// "choose from a, b, c" where none is close.
std::string suggest(std::string_view typed, const std::vector<std::string>& names);

/// Throws InvalidArgument with that message.
template <class... Args>
[[noreturn]] void reject(fmt::format_string<Args...> message, Args&&... values) {
  throw InvalidArgument(fmt::format(message, std::forward<Args>(values)...));
}

}  // namespace rollmark
