#include "records/encode.h"

#include <fmt/core.h>

#include <cmath>

#include "records/fields.h"
#include "support/unicode.h"

namespace rollmark {

void encode(std::string& out, std::string_view text) {
  out += '"';
  for (const char c : repair_utf8(text)) {
    if (static_cast<uint8_t>(c) >= 0x20 && c != '"' && c != '\\') {
      out += c;
    } else if (const size_t index = kEscapedCharacters.find(c); index != std::string::npos) {
      out += {'\\', kEscapeLetters[index]};
    } else {
      out += fmt::format("\\u{:04x}", int{c});
    }
  }
  out += '"';
}

void encode(std::string& out, const std::string& text) {
  encode(out, text.empty() ? std::nullopt : std::optional<std::string_view>(text));
}

void encode(std::string& out, bool value) { out += value ? "true" : "false"; }
void encode(std::string& out, int value) { out += std::to_string(value); }
void encode(std::string& out, int64_t value) { out += std::to_string(value); }
void encode(std::string& out, Status status) { encode(out, to_string(status)); }

void encode(std::string& out, double value) {
  out += std::isfinite(value) ? fmt::format("{}", value) : "null";
}

void encode(std::string& out, const std::vector<double>& values) {
  out += '[';
  for (const double value : values) {
    if (out.back() != '[') out += ',';
    encode(out, value);
  }
  out += ']';
}

void encode(std::string& out, const Shape& shape) {
  const ObjectWriter object(out);
  for (const auto& [name, size] : shape) object(name, size);
  object.close();
}

void encode(std::string& out, const Params& params) {
  const ObjectWriter object(out);
  for (const auto& [name, value] : params) {
    if (const double* number = std::get_if<double>(&value)) {
      object(name, *number);
    } else {
      object(name, std::string_view(std::get<std::string>(value)));
    }
  }
  object.close();
}

void encode(std::string& out, const Peers& peers) {
  const ObjectWriter object(out);
  for (const auto& [name, version] : peers) object(name, version);
  object.close();
}

void encode(std::string& out, const UnknownKeys& unknown) { ObjectWriter(out).close(unknown); }

void encode(std::string& out, const Case& what) {
  const ObjectWriter object(out);
  for_each_field(what, object);
  object.close();
}

void encode(std::string& out, const Environment& environment) {
  const ObjectWriter object(out);
  for_each_field(environment, object);
  object.close(environment.unknown);
}

void encode(std::string& out, const Share& share) {
  const ObjectWriter object(out);
  for_each_field(share, object);
  object.close(share.unknown);
}

void encode(std::string& out, const Record& record) {
  const ObjectWriter object(out);
  object("schema", kSchema);
  for_each_field(record, object);
  object.close(record.unknown);
}

std::string& ObjectWriter::key(std::string_view name) const {
  if (out_.back() != '{') out_ += ',';
  encode(out_, name);
  return out_ += ':';
}

void ObjectWriter::close(const UnknownKeys& last) const {
  for (const auto& [name, json] : last) key(name) += json;
  out_ += '}';
}

}  // namespace rollmark
