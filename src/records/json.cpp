#include "records/json.h"

#include <cmath>

#include "records/cells.h"

namespace rollmark {
namespace {

// The one list of stored keys: each function calls `visit(key, member)` for every member but
// `unknown`. A key that is added here gets no CSV column, and travels in `extra`.
template <class T, class Plain>
concept MaybeConst = std::same_as<std::remove_const_t<T>, Plain>;

void for_each_field(MaybeConst<Case> auto& what, const auto& visit) {
  visit("workload", what.workload);
  visit("provider", what.provider);
  visit("model", what.model);
  visit("shape", what.shape);
  visit("dtype", what.dtype);
  visit("params", what.params);
}

void for_each_field(MaybeConst<Environment> auto& environment, const auto& visit) {
  visit("id", environment.id);
  visit("device", environment.device);
  visit("device_kind", environment.device_kind);
  visit("device_index", environment.device_index);
  visit("architecture", environment.architecture);
  visit("compute_capability", environment.compute_capability);
  visit("memory_gb", environment.memory_gb);
  visit("driver", environment.driver);
  visit("runtime", environment.runtime);
  visit("pytorch", environment.pytorch);
  visit("commit", environment.commit);
  visit("dirty", environment.dirty);
  visit("date", environment.date);
  visit("os", environment.os);
  visit("cpu", environment.cpu);
  visit("cpu_threads", environment.cpu_threads);
  visit("compiler", environment.compiler);
  visit("peers", environment.peers);
}

void for_each_field(MaybeConst<Share> auto& share, const auto& visit) {
  visit("sweep", share.sweep);
  visit("launch", share.launch);
  visit("rank", share.rank);
  visit("ranks", share.ranks);
  visit("busy_ranks", share.busy_ranks);
  visit("rows", share.rows);
}

void for_each_field(MaybeConst<Source> auto& source, const auto& visit) {
  visit("name", source.name);
  visit("commit", source.commit);
  visit("dirty", source.dirty);
  visit("version", source.version);
}

void for_each_field(MaybeConst<Record> auto& record, const auto& visit) {
  for_each_field(record.what, visit);
  visit("backend", record.backend);
  visit("status", record.status);
  visit("limitation", record.limitation);
  visit("latency_ms", record.latency_ms);
  visit("warmup", record.warmup);
  visit("timer", record.timer);
  visit("call_ms", record.call_ms);
  visit("tokens_per_sec", record.tokens_per_sec);
  visit("tflops", record.tflops);
  visit("floor_ms", record.floor_ms);
  visit("clock_mhz", record.clock_mhz);
  visit("peak_vram_gb", record.peak_vram_gb);
  visit("extra_vram_gb", record.extra_vram_gb);
  visit("predicted_gb", record.predicted_gb);
  visit("max_error", record.max_error);
  visit("verified_rows", record.verified_rows);
  visit("verified", record.verified);
  visit("smoke", record.smoke);
  visit("imported_from", record.imported_from);
  visit("command", record.command);
  visit("code_digest", record.code_digest);
  visit("provider_source", record.provider_source);
  visit("workload_source", record.workload_source);
  visit("share", record.share);
  visit("environment", record.environment);
  visit("samples_ms", record.samples_ms);
}

template <class T>
concept Map = requires {
  typename T::mapped_type;
};
template <class T>
concept Optional = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
Json encode(const T& value) {
  Json json = Json::object();
  if constexpr (std::same_as<T, std::string>) {
    return value.empty() ? Json() : Json(value);
  } else if constexpr (std::is_arithmetic_v<T>) {
    return value;
  } else if constexpr (std::same_as<T, Status>) {
    return to_string(value);
  } else if constexpr (std::same_as<T, Params::mapped_type>) {
    return std::visit([](const auto& setting) { return Json(setting); }, value);
  } else if constexpr (Optional<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (std::same_as<T, std::vector<double>>) {
    json = Json::array();
    json.reserve(value.size());
    for (const double item : value) json.push(item);
  } else if constexpr (Map<T>) {
    for (const auto& [key, item] : value) json.add(key, encode(item));
  } else {
    json.reserve(std::same_as<T, Record> ? 48 : 24);
    if constexpr (std::same_as<T, Record>) json.add("schema", kSchema);
    for_each_field(
        value, [&](std::string_view key, const auto& member) { json.add(key, encode(member)); });
    if constexpr (requires { value.unknown; }) {
      for (const auto& [key, text] : value.unknown) json.add(key, parse_json(text));
    }
  }
  return json;
}

void decode(const Json& json, std::string& text) { text = json.text(); }
void decode(const Json& json, bool& value) { value = json.boolean(); }
void decode(const Json& json, int& value) { value = json.integer<int>(); }
void decode(const Json& json, int64_t& value) { value = json.integer(); }
void decode(const Json& json, double& value) { value = json.number(); }

void decode(const Json& json, Status& status) {
  const auto* name = std::ranges::find(kStatusNames, lower_case(trim(json.text())));
  if (name == std::end(kStatusNames)) json.expected("pass, blocked, oom, fail or pending");
  status = static_cast<Status>(name - kStatusNames);
}

/// A setting that is no number or text is kept as its JSON, which still tells one case from
/// another.
void decode(const Json& json, Params::mapped_type& setting) {
  const std::string text = json.kind() == Json::Kind::kText ? json.text() : json.dump();
  const std::optional<double> number = parse_whole<double>(text);
  // In quotes, "50" is the number, but "0123" and "1.10" would lose a digit.
  const bool is_number = number && std::isfinite(*number) &&
                         (json.kind() != Json::Kind::kText || Json(*number).text() == text);
  setting = is_number ? Params::mapped_type(*number) : text;
}

void decode(const Json& json, std::vector<double>& values) {
  values.reserve(json.items().size());
  for (const Json& item : json.items()) {
    const std::optional<double> value = parse_whole<double>(item.text());
    if (!value && !item.is_null()) json.expected("a list of numbers");
    if (value && std::isfinite(*value)) values.push_back(*value);
  }
}

template <class T>
void decode(const Json& json, T& value) {
  if constexpr (Optional<T>) {
    if (json.kind() != Json::Kind::kText || !json.text().empty()) decode(json, value.emplace());
  } else if constexpr (Map<T>) {
    for (const Json& member : json.members()) {
      // A peer whose version is unknown is still installed.
      if (!member.is_null() || std::same_as<T, Peers>) decode(member, value[member.key()]);
    }
  } else {
    for (const Json& member : json.members()) {
      bool known = std::same_as<T, Record> && member.key() == "schema";
      for_each_field(value, [&](std::string_view key, auto& field) {
        if (known || key != member.key()) return;
        known = true;
        if (!member.is_null()) decode(member, field);
      });
      if constexpr (requires { value.unknown; }) {
        if (!known) value.unknown[member.key()] = member.dump();
      }
    }
    if constexpr (std::same_as<T, Environment>) {
      value.date = date_readings(value.date).only().text();
      value.device_kind = lower_case(trim(value.device_kind));
    } else if constexpr (std::same_as<T, Record>) {
      // These are always written in lower case, and a retyped one must not become another case.
      value.what.workload = lower_case(trim(value.what.workload));
      value.what.dtype = lower_case(trim(value.what.dtype));
    }
  }
}

}  // namespace

Json to_json(const Case& what) { return encode(what); }
Json to_json(const Environment& environment) { return encode(environment); }
Json to_json(const Record& record) { return encode(record); }

void from_json(const Json& json, Case& what) { decode(json, what); }
void from_json(const Json& json, Environment& environment) { decode(json, environment); }
void from_json(const Json& json, Source& source) { decode(json, source); }

void from_json(const Json& json, Record& record) {
  require_schema(json["schema"]);  // First, as a newer one may have changed the other keys' types.
  decode(json, record);
}

void require_schema(const Json& schema) {
  if (schema.is_null()) return;
  if (schema.integer() < 1) schema.expected("1 or more");
  if (schema.integer() > kSchema) {
    reject("schema {} is newer than this release of Rollmark reads (schema {}); update Rollmark",
           schema.integer(), kSchema);
  }
}

std::string_view whole_json_lines(std::string_view text) {
  const std::string_view filled = text.substr(0, text.find_last_not_of(" \t\n") + 1);
  const size_t last = filled.rfind('\n') + 1;
  try {
    if (trim(filled.substr(last)).starts_with('{')) parse_json(filled.substr(last));
  } catch (const JsonError& error) {
    if (error.cause == JsonError::Cause::kCutShort) return text.substr(0, last);
  }
  return text;
}

}  // namespace rollmark
