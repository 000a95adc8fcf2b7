#include "shapes/fields.h"

#include <nlohmann/json.hpp>

#include "shapes/profile.h"

namespace rollmark {

using nlohmann::json;

Fields Fields::parse(std::string_view text) {
  return Fields(std::make_shared<const json>(json::parse(text)));
}

const json* Fields::find(const std::string& key) const {
  const auto found = object_->find(key);
  return found == object_->end() || found->is_null() ? nullptr : &*found;
}

std::optional<double> Fields::number(const std::string& key) const {
  const json* value = find(key);
  return value != nullptr ? std::optional(value->get<double>()) : std::nullopt;
}

std::optional<std::string> Fields::text(const std::string& key) const {
  const json* value = find(key);
  return value != nullptr ? std::optional(value->get<std::string>()) : std::nullopt;
}

std::vector<std::string> Fields::texts(const std::string& key) const {
  const json* value = find(key);
  return value != nullptr ? value->get<std::vector<std::string>>() : std::vector<std::string>{};
}

std::string to_json(const ModelProfile& profile) {
  const auto or_null = [](const auto& value) { return value ? json(*value) : json(); };
  return json{{"name", profile.name},
              {"hidden_size", profile.hidden_size},
              {"vocab_size", profile.vocab_size},
              {"num_q_heads", or_null(profile.num_q_heads)},
              {"num_kv_heads", or_null(profile.num_kv_heads)},
              {"head_dim", or_null(profile.head_dim)},
              {"intermediate_size", or_null(profile.intermediate_size)},
              {"expert_intermediate_size", or_null(profile.expert_intermediate_size)},
              {"num_layers", or_null(profile.num_layers)},
              {"context_length", or_null(profile.context_length)},
              {"final_logit_softcap", or_null(profile.final_logit_softcap)},
              {"notes", profile.notes}}
      .dump(2);
}

}  // namespace rollmark
