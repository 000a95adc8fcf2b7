#include "shapes/profile.h"

#include "embedded/models.h"
#include "rollmark/error.h"
#include "shapes/fields.h"
#include "support/nearest.h"

namespace rollmark {

const std::vector<ModelProfile>& built_in_profiles() {
  static const std::vector<ModelProfile> kProfiles = [] {
    std::vector<ModelProfile> profiles;
    for (const EmbeddedFile& file : embedded::models()) {
      const Fields fields = Fields::parse(file.content);
      const auto size = [&](const char* key) { return std::optional<int64_t>(fields.number(key)); };
      profiles.push_back({.name = std::string(file.stem()),
                          .hidden_size = size("hidden_size").value(),
                          .vocab_size = size("vocab_size").value(),
                          .num_q_heads = size("num_q_heads"),
                          .num_kv_heads = size("num_kv_heads"),
                          .head_dim = size("head_dim"),
                          .intermediate_size = size("intermediate_size"),
                          .expert_intermediate_size = size("expert_intermediate_size"),
                          .num_layers = size("num_layers"),
                          .context_length = size("context_length"),
                          .final_logit_softcap = fields.number("final_logit_softcap"),
                          .built_in = true});
    }
    return profiles;
  }();
  return kProfiles;
}

ModelProfile load_profile(const std::string& name_or_path) {
  std::vector<std::string> names;
  for (const ModelProfile& profile : built_in_profiles()) {
    if (profile.name == name_or_path) return profile;
    names.push_back(profile.name);
  }
  throw InvalidArgument("there is no model '" + name_or_path + "': " + suggest(name_or_path, names));
}

}  // namespace rollmark
