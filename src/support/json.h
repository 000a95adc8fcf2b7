#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "support/text.h"

namespace rollmark {

/// A JSON value. RapidJSON parses and writes it, but its own tree is not used: that of the release
/// which Linux distributions ship does not compile with GCC 14 or Clang 19.
class Json {
 public:
  enum class Kind : uint8_t { kNull, kBoolean, kNumber, kText, kArray, kObject };

  Json() = default;
  Json(bool value) : Json(Kind::kBoolean, value ? "true" : "false") {}
  Json(std::integral auto value) : Json(Kind::kNumber, std::to_string(value)) {}
  /// Null if it is not finite.
  Json(double value);
  Json(std::string_view text) : Json(Kind::kText, valid_utf8(text)) {}
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  template <class T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json array() { return {Kind::kArray, {}}; }
  static Json object(std::initializer_list<std::pair<std::string_view, Json>> members = {});

  void reserve(size_t count) { children_.reserve(count); }
  Json& push(Json element) { return add({}, std::move(element)); }
  /// Does not look for another member of that name.
  Json& add(std::string_view key, Json value);
  /// Removes the last member of that name, and gives it; null if there is none.
  Json take(std::string_view key);

  Kind kind() const { return kind_; }
  bool is_null() const { return kind_ == Kind::kNull; }
  /// Its name in the object that holds it.
  const std::string& key() const { return key_; }
  bool has(std::string_view key) const;
  /// The last member of that name; null if there is none.
  const Json& operator[](std::string_view key) const;

  // These throw InvalidArgument, naming the key, for a value of another type. Quotes make no
  // difference to them: 8, 8.0 and "8" are the same integer. A null has no items or members.
  bool boolean() const;
  double number() const;
  template <std::integral T = int64_t>
  T integer() const {
    if (const std::optional<T> exact = parse_whole<T>(text_)) return *exact;
    if (!std::in_range<T>(whole_number())) expected("a smaller number");
    return static_cast<T>(whole_number());
  }
  const std::string& text() const;
  std::span<const Json> items() const;
  std::span<const Json> members() const;
  [[noreturn]] void expected(std::string_view what) const;

  /// Strict JSON: on one line, or indented.
  std::string dump() const;
  std::string pretty() const;

 private:
  friend class JsonBuilder;

  Json(Kind kind, std::string&& text) : kind_(kind), text_(std::move(text)) {}
  int64_t whole_number() const;
  void write(auto& writer) const;

  Kind kind_ = Kind::kNull;
  std::string key_;
  std::string text_;  ///< A number is kept as it was written, so none loses a digit.
  std::vector<Json> children_;
};

struct JsonError : InvalidArgument {
  enum class Cause : uint8_t { kSyntax, kCutShort, kLimit };

  JsonError(const std::string& message, Cause why, int64_t at, int64_t from)
      : InvalidArgument(message), cause(why), line(at), first_line(from) {}

  Cause cause;
  int64_t line;
  int64_t first_line;  ///< Where the outermost value starts.
};

/// Reads one value. Takes comments and trailing commas, and Infinity and NaN as null.
/// Throws JsonError.
Json parse_json(std::string_view text);

/// Streams a large file. `take` gets each top-level value, or each element of a top-level list,
/// with an empty `list`. It first gets each object in that value's own lists, such as "metrics",
/// with the list's key. An object for which it returns true is dropped, and so holds no memory.
using JsonTaker = std::function<bool(const Json& value, std::string_view list, int64_t line)>;
void parse_json_values(std::string text, const JsonTaker& take);

}  // namespace rollmark
