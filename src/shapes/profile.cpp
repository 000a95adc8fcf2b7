#include "shapes/profile.h"

#include "embedded/models.h"
#include "shapes/config.h"
#include "shapes/model_files.h"
#include "support/files.h"

namespace rollmark {
namespace {

constexpr int64_t kMaxConfigBytes = 8 << 20;
constexpr int kMaxAdapters = 3;

const ModelProfile* find_built_in(std::string_view name) {
  const auto found = std::ranges::find(built_in_profiles(), lower_case(name), &ModelProfile::name);
  return found == built_in_profiles().end() ? nullptr : &*found;
}

// Records are joined by model name, so a built-in name must always mean the same dimensions.
void settle_name(ModelProfile& profile) {
  const ModelProfile* namesake = find_built_in(profile.name);
  if (namesake == nullptr) return;
  ModelProfile completed = profile;  // A saved profile need not count its experts.
  if (!profile.num_experts) completed.num_experts = namesake->num_experts;
  if (!profile.experts_per_token) completed.experts_per_token = namesake->experts_per_token;
  if (dimensions_of(completed) == dimensions_of(*namesake)) {
    profile = completed;
    profile.name = namesake->name;
    profile.built_in = true;
  } else {
    profile.name += "-custom";
    profile.notes.push_back(fmt::format("The file differs from the built-in {}.", namesake->name));
  }
}

[[noreturn]] void refuse_unknown(const std::string& typed) {
  std::vector<std::string> names;
  for (const ModelProfile& profile : built_in_profiles()) names.push_back(profile.name);
  if (typed.ends_with(".json") || typed.find_first_of("/.~") == 0) {
    reject("there is no file or folder {}", typed);
  }
  std::vector<std::string> known = cached_model_ids();
  known.insert(known.begin(), names.begin(), names.end());
  const std::optional<std::string> guess = nearest(typed, known);
  reject("'{}' is not a built-in model, a path, or an id in the local Hugging Face cache: {}",
         typed, guess ? "did you mean " + *guess + "?" : suggest(typed, names));
}

ModelProfile load(const std::string& name_or_path, int adapters);

/// `adapters` counts those that led here, since one may name itself as its base.
ModelProfile read_profile(std::string_view source, std::string_view text, std::string_view name,
                          int adapters) try {
  const Json file = parse_json(text);
  if (const std::string& base = file["base_model_name_or_path"].text(); file.has("peft_type")) {
    if (base.empty() || adapters == kMaxAdapters)
      reject("it is a PEFT adapter that names no base model");
    ModelProfile profile = load(base, adapters + 1);
    profile.notes.emplace_back("The file is a PEFT adapter: this is its base model.");
    return profile;
  }
  ModelProfile profile = read_dimensions(file);
  profile.name = valid_utf8(name);
  settle_name(profile);
  return profile;
} catch (const JsonError& error) {
  reject("cannot read a model from {}, line {}: {}", source, error.line, error.what());
} catch (const InvalidArgument& error) {
  reject("cannot read a model from {}: {}", source, error.what());
}

ModelProfile load(const std::string& name_or_path, int adapters) {
  if (const ModelProfile* built_in = find_built_in(name_or_path)) return *built_in;
  const std::optional<ModelFile> file = find_model_file(name_or_path);
  if (!file && adapters > 0) {
    reject(
        "it is a PEFT adapter, and its base model '{}' is neither a path nor in the "
        "local Hugging Face cache: give that model's config.json",
        on_one_line(name_or_path));
  }
  if (!file) refuse_unknown(name_or_path);
  return read_profile(file->path.string(), read_text(file->path, kMaxConfigBytes), file->name,
                      adapters);
}

/// With a decimal point, so that Python reads a float.
std::optional<std::string> real(std::optional<double> value) {
  if (!value) return std::nullopt;
  const std::string text = fmt::format("{}", *value);
  return text.find_first_of(".e") == std::string::npos ? text + ".0" : text;
}

}  // namespace

const std::vector<ModelProfile>& built_in_profiles() {
  static const std::vector<ModelProfile> kProfiles = [] {
    std::vector<ModelProfile> profiles;
    for (const EmbeddedFile& file : embedded::models()) {
      profiles.push_back(read_dimensions(parse_json(file.content)));
      profiles.back().name = file.stem();
      profiles.back().built_in = true;
    }
    return profiles;
  }();
  return kProfiles;
}

ModelProfile load_profile(const std::string& name_or_path) { return load(name_or_path, 0); }

ModelProfile profile_from_config(std::string_view json, std::string_view name) {
  return read_profile("the configuration", json, name, 0);
}

std::vector<Dimension> dimensions_of(const ModelProfile& profile) {
  const auto text = [](const auto& value) {
    return value ? std::optional(fmt::format("{}", *value)) : std::nullopt;
  };
  return {{"hidden_size", "Hidden", std::to_string(profile.hidden_size)},
          {"vocab_size", "Vocabulary", std::to_string(profile.vocab_size)},
          {"num_q_heads", "Q heads", text(profile.num_q_heads)},
          {"num_kv_heads", "KV heads", text(profile.num_kv_heads)},
          {"head_dim", "Head size", text(profile.head_dim)},
          {"intermediate_size", "MLP width", text(profile.intermediate_size)},
          {"expert_intermediate_size", "Expert width", text(profile.expert_intermediate_size)},
          {"num_layers", "Layers", text(profile.num_layers)},
          {"context_length", "Context", text(profile.context_length)},
          {"final_logit_softcap", "Soft cap", real(profile.final_logit_softcap)},
          {"logit_scale", "Logit scale", real(profile.logit_scale)},
          {"num_experts", "Experts", text(profile.num_experts)},
          {"experts_per_token", "Per token", text(profile.experts_per_token)}};
}

std::string to_json(const ModelProfile& profile) {
  Json json = Json::object({{"name", profile.name}});
  for (const auto& [key, title, value] : dimensions_of(profile))
    json.add(key, parse_json(value.value_or("null")));
  Json notes = Json::array();
  for (const std::string& note : profile.notes) notes.push(note);
  return json.add("notes", notes).pretty();
}

}  // namespace rollmark
