#pragma once

#include <string>
#include <string_view>

#include "records/fields.h"
#include "records/json_cursor.h"
#include "records/record.h"
#include "rollmark/error.h"

// The one reader. Each `decode` takes the cursor's next value, or throws InvalidArgument.
namespace rollmark {

void decode(JsonCursor& in, std::string& text);
void decode(JsonCursor& in, bool& value);
void decode(JsonCursor& in, int& value);
void decode(JsonCursor& in, int64_t& value);
void decode(JsonCursor& in, Status& status);
/// A number that is not finite was not measured.
void decode(JsonCursor& in, std::optional<double>& value);
void decode(JsonCursor& in, std::optional<std::string>& text);
void decode(JsonCursor& in, std::vector<double>& values);
void decode(JsonCursor& in, Shape& shape);
void decode(JsonCursor& in, Params& params);
void decode(JsonCursor& in, Peers& peers);
void decode(JsonCursor& in, UnknownKeys& unknown);
void decode(JsonCursor& in, Case& what);
void decode(JsonCursor& in, Environment& environment);
void decode(JsonCursor& in, Share& share);
void decode(JsonCursor& in, Record& record);

template <class T>
void decode(JsonCursor& in, std::optional<T>& value) {
  decode(in, value.emplace());
}

/// Throws InvalidArgument unless this release reads that schema.
void require_schema(int64_t schema);

/// The same of the next object, if it names one; false if it does not.
bool check_schema(const JsonCursor& in);

/// A visitor for the field lists. If the field is the one named `key`, it decodes the cursor's next
/// value into it; null leaves it as it is.
class FieldDecoder {
 public:
  FieldDecoder(JsonCursor& in, std::string_view key, bool& found)
      : in_(in), key_(key), found_(found) {}

  void operator()(std::string_view name, auto&& member) const {
    if (found_ || name != key_) return;
    found_ = true;
    try {
      if (!in_.take_null()) decode(in_, member);
    } catch (const InvalidArgument& error) {
      throw InvalidArgument(std::string(name) + ": " + error.what());
    }
  }

 private:
  JsonCursor& in_;
  std::string_view key_;
  bool& found_;
};

/// Decodes an object into the fields that `list(visitor)` visits, and the rest into `unknown`.
void decode_object(JsonCursor& in, UnknownKeys& unknown, const auto& list) {
  in.each_member([&](const std::string& key) {
    bool found = false;
    list(FieldDecoder(in, key, found));
    if (!found) unknown[key] = in.copy();
  });
}

}  // namespace rollmark
