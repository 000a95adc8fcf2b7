#include "records/decode.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "records/date.h"
#include "support/text.h"

namespace rollmark {

void decode(JsonCursor& in, std::string& text) { text = in.string(); }
void decode(JsonCursor& in, bool& value) { value = in.boolean(); }

void decode(JsonCursor& in, int64_t& value) {
  if (const std::optional<int64_t> integer = in.take_integer()) {
    value = *integer;
    return;
  }
  const double number = in.number();  // Data frames write 8 as 8.0.
  if (!(std::abs(number) < 0x1p63) || number != std::floor(number)) {
    throw InvalidArgument(fmt::format("{} is not a whole number of 64 bits", number));
  }
  value = static_cast<int64_t>(number);
}

void decode(JsonCursor& in, int& value) {
  int64_t wide = 0;
  decode(in, wide);
  if (!std::in_range<int>(wide)) throw InvalidArgument(fmt::format("{} is too large", wide));
  value = static_cast<int>(wide);
}

void decode(JsonCursor& in, Status& status) {
  const std::string name = in.string();
  const std::optional<Status> known = parse_status(lower_case(name));
  if (!known) throw InvalidArgument(excerpt(name) + " is not pass, blocked, oom, fail or pending");
  status = *known;
}

void decode(JsonCursor& in, std::optional<double>& value) {
  if (const double number = in.number(); std::isfinite(number)) value = number;
}

void decode(JsonCursor& in, std::optional<std::string>& text) {
  if (std::string found = in.string(); !found.empty()) text = std::move(found);
}

void decode(JsonCursor& in, std::vector<double>& values) {
  in.each_element([&] {
    if (in.take_null()) return;
    if (const double number = in.number(); std::isfinite(number)) values.push_back(number);
  });
}

void decode(JsonCursor& in, Shape& shape) {
  in.each_member([&](const std::string& name) {
    if (!in.take_null()) decode(in, shape[name]);
  });
}

void decode(JsonCursor& in, Params& params) {
  in.each_member([&](const std::string& name) {
    if (in.peek() == '"') {
      params[name] = in.string();
    } else if (std::string json = in.copy(); const auto number = parse_whole<double>(json)) {
      params[name] = *number;
    } else if (json != "null") {
      params[name] = std::move(json);  // It still tells one case from another.
    }
  });
}

void decode(JsonCursor& in, Peers& peers) {
  in.each_member([&](const std::string& name) { peers[name] = in.take_null() ? "" : in.string(); });
}

void decode(JsonCursor& in, UnknownKeys& unknown) {
  in.each_member([&](const std::string& name) { unknown[name] = in.copy(); });
}

void decode(JsonCursor& in, Case& what) {
  UnknownKeys others;
  decode_object(in, others, [&](const auto& visit) { for_each_field(what, visit); });
}

void decode(JsonCursor& in, Environment& environment) {
  decode_object(in, environment.unknown,
                [&](const auto& visit) { for_each_field(environment, visit); });
  environment.date = normalize_date(environment.date);
}

void decode(JsonCursor& in, Share& share) {
  decode_object(in, share.unknown, [&](const auto& visit) { for_each_field(share, visit); });
}

void decode(JsonCursor& in, Record& record) {
  if (!check_schema(in))
    throw InvalidArgument("this object has no 'schema', so it is not a record");
  int64_t schema = 0;
  decode_object(in, record.unknown, [&](const auto& visit) {
    visit("schema", schema);
    for_each_field(record, visit);
  });
}

void require_schema(int64_t schema) {
  if (schema > kSchema) {
    throw InvalidArgument(fmt::format(
        "schema {} is newer than this release of Rollmark reads (schema {}); update Rollmark",
        schema, kSchema));
  }
  if (schema < 1) throw InvalidArgument(fmt::format("there is no schema {}", schema));
}

// Looked up before the other keys, whose types a newer schema may have changed.
bool check_schema(const JsonCursor& in) {
  std::optional<JsonCursor> value = in.find("schema");
  if (!value) return false;
  int64_t schema = 0;
  bool found = false;
  FieldDecoder(*value, "schema", found)("schema", schema);
  require_schema(schema);
  return true;
}

}  // namespace rollmark
