#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "records/record.h"

// The one writer. Each `encode` appends a value to `out` as strict JSON: what is absent, empty or
// not finite is null, and text is made valid UTF-8.
namespace rollmark {

inline constexpr std::string_view kEscapedCharacters = "\"\\/\b\f\n\r\t";
inline constexpr std::string_view kEscapeLetters = "\"\\/bfnrt";

/// A view is always quoted, even if it is empty.
void encode(std::string& out, std::string_view text);
void encode(std::string& out, const std::string& text);
void encode(std::string& out, bool value);
void encode(std::string& out, int value);
void encode(std::string& out, int64_t value);
void encode(std::string& out, double value);
void encode(std::string& out, Status status);
void encode(std::string& out, const std::vector<double>& values);
void encode(std::string& out, const Shape& shape);
void encode(std::string& out, const Params& params);
void encode(std::string& out, const Peers& peers);
void encode(std::string& out, const UnknownKeys& unknown);
void encode(std::string& out, const Case& what);
void encode(std::string& out, const Environment& environment);
void encode(std::string& out, const Share& share);
void encode(std::string& out, const Record& record);

template <class T>
void encode(std::string& out, const std::optional<T>& value) {
  if (value) return encode(out, *value);
  out += "null";
}

std::string encoded(const auto& value) {
  std::string out;
  encode(out, value);
  return out;
}

/// Writes one object, a member at a time.
class ObjectWriter {
 public:
  explicit ObjectWriter(std::string& out) : out_(out) { out_ += '{'; }

  /// Starts a member, and gives the text to append its value to.
  std::string& key(std::string_view name) const;
  void operator()(std::string_view name, const auto& value) const { encode(key(name), value); }
  void close(const UnknownKeys& last = {}) const;

 private:
  std::string& out_;
};

}  // namespace rollmark
