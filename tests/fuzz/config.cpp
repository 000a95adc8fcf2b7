// Whatever is read as a model's configuration has sizes that a sweep can use.
#include "fuzz.h"
#include "shapes/profile.h"

void rollmark::fuzz(const std::string& text) {
  ModelProfile profile;
  if (!accepts([&] { profile = profile_from_config(text, "input"); })) return;
  for (const std::optional<int64_t> size :
       {std::optional(profile.hidden_size), std::optional(profile.vocab_size), profile.num_q_heads,
        profile.num_kv_heads, profile.head_dim, profile.intermediate_size,
        profile.expert_intermediate_size, profile.num_layers, profile.context_length}) {
    require(size.value_or(1) > 0, "sizes are positive");
  }
  to_json(profile);
}
