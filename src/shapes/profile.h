#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark {

inline constexpr std::string_view kDefaultModel = "llama-3-8b";

/// The dimensions of one model. A field that does not apply to it is absent.
struct ModelProfile {
  std::string name;
  int64_t hidden_size = 0;
  int64_t vocab_size = 0;
  std::optional<int64_t> num_q_heads;
  std::optional<int64_t> num_kv_heads;
  std::optional<int64_t> head_dim;
  std::optional<int64_t> intermediate_size;
  std::optional<int64_t> expert_intermediate_size;  ///< One expert's width, in a mixture.
  std::optional<int64_t> num_layers;
  std::optional<int64_t> context_length;
  std::optional<double> final_logit_softcap;
  /// The factor on the head's output, before the soft cap. Absent if the head is more than a
  /// product and a factor, or the factor is not known.
  std::optional<double> logit_scale = 1;
  std::optional<int64_t> num_experts;  ///< Those that tokens are routed to.
  std::optional<int64_t> experts_per_token;
  /// A sentence for each value that was derived or defaulted rather than read.
  std::vector<std::string> notes;
  bool built_in = false;
};

const std::vector<ModelProfile>& built_in_profiles();

/// A built-in name, a config.json or params.json, a folder that holds one, or a model id in the
/// local Hugging Face cache. A PEFT adapter stands for its base model. Throws InvalidArgument.
ModelProfile load_profile(const std::string& name_or_path);

/// The same from the JSON text of such a file.
ModelProfile profile_from_config(std::string_view json, std::string_view name);

/// A field of a profile, written out.
struct Dimension {
  std::string_view key;
  std::string_view title;
  std::optional<std::string> value;

  bool operator==(const Dimension&) const = default;
};

std::vector<Dimension> dimensions_of(const ModelProfile& profile);

/// One JSON object, as `rollmark models NAME --json` prints it.
std::string to_json(const ModelProfile& profile);

}  // namespace rollmark
