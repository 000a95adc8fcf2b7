#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

#include "records/record.h"

// nlohmann's conversions: `json j = record;` and `j.get<Record>()`. Reading throws InvalidArgument,
// naming the key, for a value of the wrong type or a newer schema. A missing key stays absent.
namespace rollmark {

void to_json(nlohmann::json& json, const Case& what);
void to_json(nlohmann::json& json, const Environment& environment);
void to_json(nlohmann::json& json, const Record& record);

void from_json(const nlohmann::json& json, Case& what);
void from_json(const nlohmann::json& json, Environment& environment);
void from_json(const nlohmann::json& json, Record& record);

/// Strict JSON on one line. Invalid UTF-8 becomes U+FFFD, and a number that is not finite, null.
std::string dump_json(const nlohmann::json& json);

/// A record as a line of a .jsonl file, with its "\n".
std::string to_json_line(const Record& record);

}  // namespace rollmark
