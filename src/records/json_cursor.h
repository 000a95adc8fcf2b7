#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace rollmark {

inline constexpr int kMaxJsonDepth = 64;

/// Reads JSON values in place, one at a time; a copy is a bookmark. Faults throw InvalidArgument.
///
/// nlohmann's parser does not serve for result files: it refuses the bare Infinity and NaN that
/// Python writes, cannot say where a value stands, and is too slow for 100,000 records.
class JsonCursor {
 public:
  explicit JsonCursor(std::string_view text) : text_(text) {}

  /// The next character after white space; 0 at the end.
  char peek();
  bool at_end() { return peek() == 0 && at_ == text_.size(); }
  size_t offset() const { return at_; }

  /// Takes a null, if that is next.
  bool take_null();
  bool boolean();
  /// May be infinite or NaN.
  double number();
  /// Absent, with nothing taken, unless a number without fraction or exponent is next.
  std::optional<int64_t> take_integer();
  std::string string();

  /// Takes the next value, and gives it as strict JSON without white space.
  std::string copy();
  void skip();

  /// `visit()` must take one value.
  void each_element(const auto& visit) {
    for (bool more = open('[', ']'); more; more = next(']')) visit();
  }
  /// `visit(key)` must take one value.
  void each_member(const auto& visit) {
    for (bool more = open('{', '}'); more; more = next('}')) visit(key());
  }
  /// A cursor at the value of this member of the next object.
  std::optional<JsonCursor> find(std::string_view name) const;

 private:
  [[noreturn]] void expected(std::string_view what);
  bool take(char c);
  bool open(char opening, char closing);
  bool next(char closing);
  std::string key();
  std::string_view word();
  void unescape(std::string& text);
  void walk(std::string* copy, int depth);

  std::string_view text_;
  size_t at_ = 0;
};

}  // namespace rollmark
