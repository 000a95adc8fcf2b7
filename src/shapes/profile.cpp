#include "shapes/profile.h"

#include <fmt/core.h>

#include <algorithm>

#include "embedded/models.h"
#include "rollmark/error.h"
#include "shapes/dimensions.h"
#include "shapes/json_object.h"
#include "shapes/model_files.h"
#include "support/files.h"
#include "support/nearest.h"
#include "support/text.h"

namespace rollmark {
namespace {

constexpr int64_t kMaxConfigBytes = 8 << 20;

const ModelProfile* find_built_in(std::string_view name) {
  const auto found = std::ranges::find(built_in_profiles(), lower_case(name), &ModelProfile::name);
  return found == built_in_profiles().end() ? nullptr : &*found;
}

ModelProfile read_profile(const std::string& source, std::string_view text, std::string name) {
  try {
    ModelProfile profile = read_dimensions(text);
    profile.name = std::move(name);
    return profile;
  } catch (const InvalidArgument& error) {
    throw InvalidArgument(fmt::format("cannot read a model from {}: {}", source, error.what()));
  }
}

// Records are joined by model name, so a built-in name must always mean the same dimensions.
void settle_name(ModelProfile& profile) {
  const ModelProfile* namesake = find_built_in(profile.name);
  if (namesake == nullptr) return;
  profile.built_in = dimensions_of(profile) == dimensions_of(*namesake);
  profile.name = profile.built_in ? namesake->name : profile.name + "-custom";
  if (!profile.built_in) {
    profile.notes.push_back(fmt::format("The file differs from the built-in {}.", namesake->name));
  }
}

[[noreturn]] void refuse_unknown(const std::string& typed) {
  std::vector<std::string> names;
  for (const ModelProfile& profile : built_in_profiles()) names.push_back(profile.name);
  if (typed.ends_with(".json") || typed.find_first_of("/.~") == 0) {
    throw InvalidArgument(fmt::format("there is no file or folder {}", typed));
  }
  std::vector<std::string> known = cached_model_ids();
  known.insert(known.begin(), names.begin(), names.end());
  const std::optional<std::string> guess = nearest(typed, known);
  throw InvalidArgument(fmt::format(
      "'{}' is not a built-in model, a path, or an id in the local Hugging Face cache: {}", typed,
      guess ? "did you mean " + *guess + "?" : suggest(typed, names)));
}

}  // namespace

const std::vector<ModelProfile>& built_in_profiles() {
  static const std::vector<ModelProfile> kProfiles = [] {
    std::vector<ModelProfile> profiles;
    for (const EmbeddedFile& file : embedded::models()) {
      profiles.push_back(read_profile(fmt::format("profiles/models/{}", file.name), file.content,
                                      std::string(file.stem())));
      profiles.back().built_in = true;
    }
    return profiles;
  }();
  return kProfiles;
}

ModelProfile load_profile(const std::string& name_or_path) {
  if (const ModelProfile* built_in = find_built_in(name_or_path)) return *built_in;
  const std::optional<ModelFile> file = find_model_file(name_or_path);
  if (!file) refuse_unknown(name_or_path);
  ModelProfile profile =
      read_profile(file->path.string(), read_text(file->path, kMaxConfigBytes), file->name);
  settle_name(profile);
  return profile;
}

std::vector<Dimension> dimensions_of(const ModelProfile& profile) {
  const auto text = [](const auto& value) {
    return value ? std::optional(fmt::format("{}", *value)) : std::nullopt;
  };
  std::optional<std::string> softcap = text(profile.final_logit_softcap);
  if (softcap && softcap->find_first_of(".e") == std::string::npos) *softcap += ".0";
  return {{"hidden_size", std::to_string(profile.hidden_size)},
          {"vocab_size", std::to_string(profile.vocab_size)},
          {"num_q_heads", text(profile.num_q_heads)},
          {"num_kv_heads", text(profile.num_kv_heads)},
          {"head_dim", text(profile.head_dim)},
          {"intermediate_size", text(profile.intermediate_size)},
          {"expert_intermediate_size", text(profile.expert_intermediate_size)},
          {"num_layers", text(profile.num_layers)},
          {"context_length", text(profile.context_length)},
          {"final_logit_softcap", softcap}};
}

std::string to_json(const ModelProfile& profile) {
  std::string json = "{\n  \"name\": " + json_string(profile.name);
  for (const auto& [key, value] : dimensions_of(profile)) {
    json += fmt::format(",\n  \"{}\": {}", key, value.value_or("null"));
  }
  std::string notes;
  for (const std::string& note : profile.notes) {
    notes += (notes.empty() ? "\n    " : ",\n    ") + json_string(note);
  }
  return fmt::format("{},\n  \"notes\": [{}{}]\n}}", json, notes, notes.empty() ? "" : "\n  ");
}

}  // namespace rollmark
