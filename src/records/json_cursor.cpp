#include "records/json_cursor.h"

#include <fmt/core.h>

#include <charconv>
#include <cmath>

#include "records/encode.h"
#include "rollmark/error.h"
#include "support/text.h"
#include "support/unicode.h"

namespace rollmark {
namespace {

bool is_word_character(char c) {
  return is_digit(c) || c == '.' || is_letter(c) || c == '-' || c == '+';
}

}  // namespace

char JsonCursor::peek() {
  while (at_ < text_.size() && is_space(text_[at_])) ++at_;
  return at_ < text_.size() ? text_[at_] : '\0';
}

void JsonCursor::expected(std::string_view what) {
  if (at_end()) throw InvalidArgument(fmt::format("expected {}, but the text ends", what));
  const std::string_view found = text_.substr(at_, text_.find('\n', at_) - at_);
  const size_t start = at_;
  // A word that the end of the text has cut short leaves the cursor at the end, like any other cut.
  if (at_ += word().size(); !at_end()) at_ = start;
  throw InvalidArgument(fmt::format("expected {} at {}", what, excerpt(found)));
}

bool JsonCursor::take(char c) {
  if (peek() != c) return false;
  ++at_;
  return true;
}

bool JsonCursor::open(char opening, char closing) {
  if (!take(opening)) expected(opening == '{' ? "an object" : "a list");
  return !take(closing);
}

bool JsonCursor::next(char closing) {
  if (take(',')) return true;
  if (!take(closing)) expected(fmt::format("',' or '{}'", closing));
  return false;
}

std::string JsonCursor::key() {
  if (peek() != '"') expected("a key in double quotes");
  std::string name = string();
  if (!take(':')) expected("':'");
  return name;
}

std::string_view JsonCursor::word() {
  peek();
  size_t end = at_;
  while (end < text_.size() && is_word_character(text_[end])) ++end;
  return text_.substr(at_, end - at_);
}

bool JsonCursor::take_null() {
  if (peek() != 'n' || word() != "null") return false;
  at_ += 4;
  return true;
}

bool JsonCursor::boolean() {
  const std::string_view found = word();
  if (found != "true" && found != "false") expected("true or false");
  at_ += found.size();
  return found == "true";
}

double JsonCursor::number() {
  const std::string_view found = word();
  const std::optional<double> value = parse_whole<double>(found);
  if (!value) expected("a number");
  at_ += found.size();
  return *value;
}

std::optional<int64_t> JsonCursor::take_integer() {
  const std::string_view found = word();
  const std::optional<int64_t> value = parse_whole<int64_t>(found);
  if (value) at_ += found.size();
  return value;
}

std::string JsonCursor::string() {
  if (!take('"')) expected("text in double quotes");
  std::string text;
  while (true) {
    const size_t start = at_;
    while (at_ < text_.size() && text_[at_] != '"' && text_[at_] != '\\' && text_[at_] != '\n') {
      ++at_;
    }
    text += text_.substr(start, at_ - start);
    if (at_ == text_.size() || text_[at_] == '\n') throw InvalidArgument("a quote is not closed");
    if (text_[at_] == '"') break;
    unescape(text);
  }
  ++at_;
  return text;
}

void JsonCursor::unescape(std::string& text) {
  std::u16string units;
  while (text_.substr(at_).starts_with("\\u")) {
    const std::string_view digits = text_.substr(at_ + 2, 4);
    at_ += 2 + digits.size();
    const std::optional<uint16_t> unit = parse_whole<uint16_t>(digits, 16);
    if (!unit) throw InvalidArgument("\\u needs four hexadecimal digits");
    units += static_cast<char16_t>(*unit);
  }
  if (!units.empty()) {
    text += from_utf16(units);
    return;
  }
  const size_t index = ++at_ < text_.size() ? kEscapeLetters.find(text_[at_]) : std::string::npos;
  if (index == std::string::npos) expected("an escape after the backslash");
  text += kEscapedCharacters[index];
  ++at_;
}

void JsonCursor::walk(std::string* copy, int depth) {
  const auto emit = [&](std::string_view text) {
    if (copy != nullptr) *copy += text;
  };
  const auto emit_value = [&](const auto& value) {
    if (copy != nullptr) encode(*copy, value);
  };
  if (depth > kMaxJsonDepth) {
    throw InvalidArgument(fmt::format("values nest deeper than the limit of {}", kMaxJsonDepth));
  }
  const char first = peek();
  int count = 0;
  if (first == '{') {
    emit("{");
    each_member([&](std::string_view name) {
      emit(count++ > 0 ? "," : "");
      emit_value(name);
      emit(":");
      walk(copy, depth + 1);
    });
    emit("}");
  } else if (first == '[') {
    emit("[");
    each_element([&] {
      emit(count++ > 0 ? "," : "");
      walk(copy, depth + 1);
    });
    emit("]");
  } else if (first == '"') {
    emit_value(std::string_view(string()));
  } else if (first == 't' || first == 'f') {
    emit_value(boolean());
  } else if (take_null()) {
    emit("null");
  } else if (const std::string_view digits = word();
             is_digits(digits) && digits[0] != '0' && digits.size() <= 20) {
    emit(digits);  // A 64-bit seed has more digits than a double keeps.
    at_ += digits.size();
  } else if (const std::optional<int64_t> integer = take_integer()) {
    emit_value(*integer);
  } else {
    if (!parse_whole<double>(digits)) expected("a JSON value");
    emit_value(number() + 0.0);  // -0 would read back as the integer 0.
  }
}

std::string JsonCursor::copy() {
  std::string text;
  walk(&text, 1);
  return text;
}

// A skipped value may be a whole report, whose records hold values of the full depth.
void JsonCursor::skip() { walk(nullptr, -4); }

std::optional<JsonCursor> JsonCursor::find(std::string_view name) const {
  JsonCursor cursor = *this;
  for (bool more = cursor.open('{', '}'); more; more = cursor.next('}')) {
    if (cursor.key() == name) return cursor;
    cursor.skip();
  }
  return std::nullopt;
}

}  // namespace rollmark
