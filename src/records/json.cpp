#include "records/json.h"

#include <nlohmann/json.hpp>

#include "records/decode.h"
#include "records/encode.h"

namespace rollmark {
namespace {

using Json = nlohmann::json;

template <class T>
T decoded(const Json& json) {
  const std::string text = dump_json(json);
  JsonCursor in(text);
  T value;
  decode(in, value);
  return value;
}

}  // namespace

void to_json(Json& json, const Case& what) { json = Json::parse(encoded(what)); }
void to_json(Json& json, const Environment& environment) {
  json = Json::parse(encoded(environment));
}
void to_json(Json& json, const Record& record) { json = Json::parse(encoded(record)); }

void from_json(const Json& json, Case& what) { what = decoded<Case>(json); }
void from_json(const Json& json, Environment& environment) {
  environment = decoded<Environment>(json);
}
void from_json(const Json& json, Record& record) { record = decoded<Record>(json); }

std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_json_line(const Record& record) { return encoded(record) + '\n'; }

}  // namespace rollmark
