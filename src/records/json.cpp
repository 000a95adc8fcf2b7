#include "records/json.h"

#include <nlohmann/json.hpp>

#include "records/fields.h"
#include "rollmark/error.h"

namespace rollmark {
namespace {

using Json = nlohmann::json;

template <class T>
Json encode(const T& value) {
  return value;
}
Json encode(const std::string& text) { return text.empty() ? Json() : Json(text); }
Json encode(Status status) { return to_string(status); }
template <class T>
Json encode(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}
Json encode(const Params& params) {
  Json json = Json::object();
  for (const auto& [name, value] : params) {
    json[name] = std::visit([](const auto& held) { return Json(held); }, value);
  }
  return json;
}

template <class T>
void decode(const Json& json, T& value) {
  json.get_to(value);
}
template <class T>
void decode(const Json& json, std::optional<T>& value) {
  value = json.get<T>();
}
void decode(const Json& json, Status& status) {
  status = parse_status(json.get<std::string>()).value();
}
void decode(const Json& json, Params& params) {
  for (const auto& [name, value] : json.items()) {
    if (value.is_number()) params[name] = value.get<double>();
    if (value.is_string()) params[name] = value.get<std::string>();
  }
}

template <class T>
void write_fields(Json& json, const T& owner) {
  for_each_field(owner, [&](const char* key, const auto& member) { json[key] = encode(member); });
}

template <class T>
void read_fields(const Json& json, T& owner) {
  for_each_field(owner, [&](const char* key, auto& member) {
    if (const auto found = json.find(key); found != json.end() && !found->is_null())
      decode(*found, member);
  });
}

}  // namespace

void to_json(Json& json, const Case& what) { write_fields(json, what); }
void to_json(Json& json, const Environment& environment) { write_fields(json, environment); }
void to_json(Json& json, const Record& record) {
  write_fields(json, record);
  json["schema"] = kSchema;
}

void from_json(const Json& json, Case& what) { read_fields(json, what); }
void from_json(const Json& json, Environment& environment) { read_fields(json, environment); }
void from_json(const Json& json, Record& record) { read_fields(json, record); }

std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

std::string to_json_line(const Record& record) { return dump_json(record) + '\n'; }

}  // namespace rollmark
