#include "support/json.h"

#include <fmt/compile.h>
#include <rapidjson/error/en.h>
#include <rapidjson/prettywriter.h>
#include <rapidjson/reader.h>

#include <array>
#include <cmath>

namespace rollmark {
namespace {

constexpr size_t kMaxDepth = 64;
constexpr size_t kMaxValuesHeld = 1'000'000;

// RapidJSON finds these methods by name, so hiding a base's is how one is overridden.
// NOLINTBEGIN(bugprone-derived-method-shadowing-base-method)

/// Parses in place, which copies no string and no number, and counts lines.
struct Input : rapidjson::InsituStringStream {
  char Take() {
    line += Peek() == '\n' ? 1 : 0;
    return *src_++;
  }

  int64_t line = 1;
};

/// RapidJSON's own buffer does not notice when memory runs out.
struct Output : std::string {
  using Ch = char;
  void Put(char c) { push_back(c); }
  void Flush() {}
};

void assign_valid(std::string& target, std::string_view bytes) {
  target = bytes;
  if (!is_ascii(bytes)) target = valid_utf8(bytes);
}

}  // namespace
}  // namespace rollmark

/// Lets the reader scan with a copy of the stream. RapidJSON needs that to parse a number in place:
/// it finds the number's start in the original.
template <>
struct rapidjson::StreamTraits<rollmark::Input> {
  static constexpr bool copyOptimization = true;  // NOLINT(readability-identifier-naming)
};

namespace rollmark {

/// Builds values from the events of RapidJSON's reader.
class JsonBuilder : public rapidjson::BaseReaderHandler<> {
 public:
  using enum JsonError::Cause;

  JsonBuilder(std::string text, JsonTaker take)
      : text_(std::move(text)), in_{{text_.data()}}, take_(std::move(take)) {
    values_.reserve(std::min<size_t>(text_.size() / 8, 256));
  }

  /// The next outermost value, if there is one.
  std::optional<Json> next() {
    using namespace rapidjson;
    constexpr unsigned kFlags = kParseInsituFlag | kParseStopWhenDoneFlag |
                                kParseNumbersAsStringsFlag | kParseCommentsFlag |
                                kParseTrailingCommasFlag | kParseNanAndInfFlag;
    held_ = 0;
    values_.clear();
    const ParseErrorCode code = Reader().Parse<kFlags>(in_, *this).Code();
    if (code == kParseErrorNone) return values_.empty() ? Json() : std::move(values_.back());
    if (in_.Tell() < text_.size())
      fail(kSyntax, fmt::format("it is not valid JSON: {}", GetParseError_En(code)));
    if (code != kParseErrorDocumentEmpty) fail(kCutShort, "its JSON is cut short");
    return std::nullopt;
  }

  [[noreturn]] void fail(JsonError::Cause cause, const std::string& message) const {
    throw JsonError(message, cause, in_.line, open_.empty() ? in_.line : open_.front().line);
  }

  bool Null() { return scalar(kNull, {}); }
  bool Bool(bool value) { return scalar(kBoolean, value ? "true" : "false"); }
  bool String(const char* text, size_t size, bool /*copy*/) {
    assign_valid(start(kText).text_, {text, size});
    return finish(in_.line);
  }
  bool RawNumber(const char* text, size_t size, bool /*copy*/) {
    const bool finite = is_digit(text[text[0] == '-' ? 1 : 0]);
    return finite ? scalar(kNumber, {text, size}) : Null();
  }
  bool Key(const char* text, size_t size, bool /*copy*/) {
    assign_valid(values_.emplace_back().key_, {text, size});
    return true;
  }
  bool StartObject() { return open(kObject); }
  bool StartArray() { return open(kArray); }
  bool EndObject(size_t /*count*/) {
    const auto [index, line] = open_.back();
    open_.pop_back();
    values_[index].children_.assign(std::make_move_iterator(values_.begin() + index + 1),
                                    std::make_move_iterator(values_.end()));
    values_.resize(index + 1);
    return finish(line);
  }
  bool EndArray(size_t count) { return EndObject(count); }

 private:
  using enum Json::Kind;

  /// A list or object that has not ended.
  struct Open {
    ptrdiff_t index;  ///< In `values_`, where its children follow it.
    int64_t line;
  };

  const Json& open_at(size_t depth) const { return values_[open_[depth].index]; }

  /// A member was already added, when its key was read.
  Json& start(Json::Kind kind) {
    if (open_.empty() || open_at(open_.size() - 1).kind_ == kArray) values_.emplace_back();
    values_.back().kind_ = kind;
    return values_.back();
  }

  bool scalar(Json::Kind kind, std::string_view text) {
    start(kind).text_ = text;
    return finish(in_.line);
  }

  bool open(Json::Kind kind) {
    start(kind);
    open_.push_back({std::ssize(values_) - 1, in_.line});
    if (open_.size() > kMaxDepth)
      fail(kLimit, fmt::format("it nests past the limit of {}", kMaxDepth));
    return true;
  }

  bool is_taken(const Json& value, int64_t line) const {
    if (!take_) return false;
    if (open_.empty()) return value.kind_ != kArray && take_(value, {}, line);
    const size_t outer = open_at(0).kind_ == kArray ? 1 : 0;
    if (open_.size() == outer) return take_(value, {}, line);
    if (open_.size() != outer + 2 || value.kind_ != kObject) return false;
    const Json& list = open_at(outer + 1);
    return list.kind_ == kArray && !list.key_.empty() && take_(value, list.key_, line);
  }

  /// The last of `values_` is complete.
  bool finish(int64_t line) {
    if (is_taken(values_.back(), line)) {
      values_.pop_back();
      held_ = 0;
    } else if (!open_.empty() && ++held_ > kMaxValuesHeld) {
      fail(kLimit, fmt::format("it holds more values than the limit of {}", kMaxValuesHeld));
    }
    return true;
  }

  std::string text_;
  Input in_;
  JsonTaker take_;
  std::vector<Open> open_;
  std::vector<Json> values_;  ///< The open lists and objects, each followed by its children so far.
  size_t held_ = 0;
};

// NOLINTEND(bugprone-derived-method-shadowing-base-method)

Json parse_json(std::string_view text) {
  JsonBuilder builder(std::string(text), nullptr);
  std::optional<Json> value = builder.next();
  if (!value) builder.fail(JsonError::Cause::kSyntax, "it is empty");
  if (builder.next()) builder.fail(JsonError::Cause::kSyntax, "it holds more than one JSON value");
  return std::move(*value);
}

void parse_json_values(std::string text, const JsonTaker& take) {
  JsonBuilder builder(std::move(text), take);
  while (builder.next()) {
  }
}

Json::Json(double value) {
  if (!std::isfinite(value)) return;
  kind_ = Kind::kNumber;
  std::array<char, 32> digits;
  text_.assign(digits.data(), fmt::format_to(digits.data(), FMT_COMPILE("{}"), value));
}

Json Json::object(std::initializer_list<std::pair<std::string_view, Json>> members) {
  Json object(Kind::kObject, {});
  for (const auto& [key, value] : members) object.add(key, value);
  return object;
}

Json& Json::add(std::string_view key, Json value) {
  assign_valid(value.key_, key);
  children_.push_back(std::move(value));
  return *this;
}

Json Json::take(std::string_view key) {
  const auto found = std::ranges::find(children_.rbegin(), children_.rend(), key, &Json::key_);
  if (found == children_.rend()) return {};
  Json taken = std::move(*found);
  children_.erase(std::next(found).base());
  return taken;
}

bool Json::has(std::string_view key) const {
  return std::ranges::find(children_, key, &Json::key_) != children_.end();
}

const Json& Json::operator[](std::string_view key) const {
  static const Json kAbsent;
  const auto found = std::ranges::find(children_.rbegin(), children_.rend(), key, &Json::key_);
  return found == children_.rend() ? kAbsent : *found;
}

void Json::expected(std::string_view what) const {
  reject("{} must be {}, not {}", key_.empty() ? "a value" : on_one_line(key_), what,
         excerpt(kind_ == Kind::kText ? text_ : dump()));
}

bool Json::boolean() const {
  const std::string word = lower_case(text_);
  if (word != "true" && word != "1" && word != "false" && word != "0") expected("true or false");
  return word == "true" || word == "1";
}

double Json::number() const {
  const std::optional<double> value = parse_whole<double>(text_);
  if (!value || !std::isfinite(*value)) expected("a number");
  return *value;
}

int64_t Json::whole_number() const {
  const double value = number();
  if (std::abs(value) >= 0x1p63 || value != std::floor(value))
    expected("a whole number of 64 bits");
  return static_cast<int64_t>(value);
}

const std::string& Json::text() const {
  if (kind_ == Kind::kArray || kind_ == Kind::kObject) expected("text");
  return text_;
}

std::span<const Json> Json::items() const {
  if (kind_ != Kind::kArray && !is_null()) expected("a list");
  return children_;
}

std::span<const Json> Json::members() const {
  if (kind_ != Kind::kObject && !is_null()) expected("an object");
  return children_;
}

void Json::write(auto& writer) const {
  const auto size_of = [](const std::string& text) { return static_cast<unsigned>(text.size()); };
  if (kind_ == Kind::kNull) {
    writer.Null();
  } else if (kind_ == Kind::kText) {
    writer.String(text_.data(), size_of(text_));
  } else if (kind_ == Kind::kArray) {
    writer.StartArray();
    for (const Json& item : children_) item.write(writer);
    writer.EndArray();
  } else if (kind_ == Kind::kObject) {
    writer.StartObject();
    for (const Json& member : children_) {
      writer.Key(member.key_.data(), size_of(member.key_));
      member.write(writer);
    }
    writer.EndObject();
  } else {
    writer.RawValue(text_.data(), text_.size(), rapidjson::kNumberType);
  }
}

std::string Json::dump() const {
  if (kind_ == Kind::kNumber) return text_;
  Output out;
  rapidjson::Writer<Output> writer(out);
  write(writer);
  return out;
}

std::string Json::pretty() const {
  Output out;
  rapidjson::PrettyWriter<Output> writer(out);
  write(writer.SetIndent(' ', 2));
  return out;
}

}  // namespace rollmark
