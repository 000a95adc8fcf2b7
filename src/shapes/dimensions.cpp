#include <cmath>

#include "base/integers.h"
#include "shapes/config.h"

namespace rollmark {
namespace {

using Keys = Config::Keys;
using enum Config::Conflict;

const Keys kHidden = {"hidden_size", "n_embd", "n_embed", "d_model", "dim", "model_dim", "emb_dim"};
const Keys kVocab = {"output_vocab_size", "padded_vocab_size", "vocab_size"};
const Keys kLayers = {"num_hidden_layers",  "n_layer",        "n_layers",  "num_transformer_layers",
                      "num_decoder_layers", "decoder_layers", "num_layers"};
const Keys kContext = {
    "max_position_embeddings", "n_positions",         "max_seq_len", "context_length",
    "max_sequence_length",     "seq_length",          "n_ctx",       "model_max_length",
    "max_context_length",      "max_target_positions"};
const Keys kSoftcap = {"final_logit_softcapping", "final_logit_softcap", "logits_soft_cap",
                       "output_logit_soft_cap"};
const Keys kQueryHeads = {"num_attention_heads",
                          "n_head",
                          "n_heads",
                          "num_heads",
                          "attention_heads",
                          "num_query_heads",
                          "num_q_heads",
                          "decoder_attention_heads",
                          "num_decoder_attention_heads"};
const Keys kKvHeads = {"num_key_value_heads", "num_kv_heads",     "n_kv_heads",
                       "n_head_kv",           "num_query_groups", "attn_config.kv_n_heads"};
const Keys kHeadDim = {"head_dim", "attention_head_dim", "kv_channels",        "d_kv",
                       "d_head",   "dim_head",           "attention_head_size"};
const Keys kWidth = {"block_ff_dim",
                     "intermediate_size",
                     "n_inner",
                     "ffn_hidden_size",
                     "ffn_dim",
                     "decoder_ffn_dim",
                     "d_ff",
                     "dff",
                     "dim_ff",
                     "d_inner",
                     "inter_dim",
                     "hidden_dim",
                     "ffn_config.ffn_hidden_size"};
const Keys kExpertWidth = {"moe_intermediate_size", "expert_intermediate_size",
                           "expert_ffn_hidden_size", "moe_inter_dim"};
const Keys kExperts = {"num_local_experts", "num_experts",     "n_routed_experts",
                       "moe_num_experts",   "moe.num_experts", "ffn_config.moe_num_experts"};
const Keys kExpertsPerToken = {"num_experts_per_tok",
                               "experts_per_token",
                               "num_experts_per_token",
                               "n_activated_experts",
                               "top_k_experts",
                               "moe_topk",
                               "moe_top_k",
                               "moe_k",
                               "moe.num_experts_per_tok",
                               "ffn_config.moe_top_k"};
const Keys kLogitFactor = {"logit_scale", "lm_head_multiplier", "output_multiplier"};
const Keys kLogitDivisor = {"logits_scaling", "logits_mup_width_multiplier"};
// These change the logits in a model's own code, by rules that differ from model to model.
const Keys kOtherHeadKeys = {"scale_logits",     "logits_scale",     "output_multiplier_scale",
                             "output_mult",      "width_scale",      "mup_width_scale",
                             "mup_output_alpha", "mup_scale_factor", "mup_width_multiplier",
                             "norm_head",        "normalize_head"};

std::optional<int64_t> optional_size(Config& config, Keys keys, Config::Conflict conflict) {
  const std::optional<int64_t> size = config.size(keys, conflict);
  if (!size && !config.mentions(keys)) {
    config.note("The file has no {}, under any name that is known.", *keys.begin());
  }
  return size;
}

// State-space models use the keys of attention and of the MLP for other things.
bool has_part(Config& config, std::string_view part) {
  if (!config.family_has(fmt::format("no_{}", part))) return true;
  config.note("A {} model has no {}.", config.family_name(), part);
  return false;
}

int64_t read_vocab(Config& config) {
  if (config.mentions({"vocab_size"}) && config.number({"vocab_size"}) == -1) {
    reject(
        "vocab_size is -1, which leaves it to the tokenizer: write the real size (32000 for Llama "
        "2)");
  }
  const int64_t vocab = config.required_size("vocab_size", kVocab, kFirstWins);
  if (!config.mentions({"ssm_cfg"})) return vocab;
  // Mamba's own format gives the size before padding.
  const int64_t padded = round_up(vocab, config.size({"pad_vocab_size_multiple"}).value_or(1));
  if (padded != vocab) config.note("vocab_size is rounded up to pad_vocab_size_multiple.");
  return checked_size("the padded vocab_size", static_cast<double>(padded));
}

int64_t read_kv_heads(Config& config, int64_t q_heads) {
  const auto because = [&](int64_t heads, std::string_view reason) {
    config.note("num_kv_heads is {}: {}.", heads, reason);
    return heads;
  };
  // ChatGLM calls grouped-query attention "multi-query".
  if (const std::optional<bool> grouped = config.flag({"multi_query_attention"})) {
    return *grouped ? config.size({"multi_query_group_num"}).value_or(1)
                    : because(q_heads, "multi_query_attention is false");
  }
  // Falcon ignores its count of KV heads under multi_query, but for its newer decoder.
  if (!config.flag({"new_decoder_architecture"}).value_or(false) &&
      config.flag({"multi_query"}).value_or(false)) {
    return because(1, "multi_query is true");
  }
  for (const Json* type : config.values("attn_config.attn_type")) {
    if (type->text() == "multiquery_attention") return because(1, "attn_type is " + type->text());
    if (type->text() == "multihead_attention")
      return because(q_heads, "attn_type is " + type->text());
  }
  // DeciLM (Nemotron) describes each layer by itself.
  int64_t most = 0;
  for (const Json* group : config.values("block_configs.attention.n_heads_in_group")) {
    most = std::max(most, q_heads / checked_size(group->key(), group->number()));
  }
  if (most > 0) return because(most, "the most of any layer in block_configs");
  const std::optional<int64_t> heads = config.size(kKvHeads, kRefuse);
  return heads ? *heads : because(q_heads, "the file gives none, so each query head has its own");
}

int64_t read_head_dim(Config& config, int64_t hidden, int64_t q_heads) {
  // With latent attention, a head_dim in the file is the rotated part alone.
  if (const double plain = config.number({"qk_nope_head_dim"}).value_or(0); plain != 0) {
    const double rotated = config.number({"qk_rope_head_dim"}).value_or(0);
    config.note("head_dim is qk_nope_head_dim + qk_rope_head_dim, the width of queries and keys.");
    return checked_size("qk_nope_head_dim + qk_rope_head_dim", plain + rotated);
  }
  if (const std::optional<int64_t> given = config.size(kHeadDim)) return *given;
  if (hidden % q_heads != 0) {
    reject("it has no head_dim, and the hidden size {} is not a multiple of the {} attention heads",
           hidden, q_heads);
  }
  config.note("head_dim is {}: the hidden size over the query heads.", hidden / q_heads);
  return hidden / q_heads;
}

void read_attention(Config& config, ModelProfile& profile) {
  if (!has_part(config, "attention")) return;
  const std::optional<int64_t> q_heads = optional_size(config, kQueryHeads, kRefuse);
  if (!q_heads) return;
  const int64_t kv_heads = read_kv_heads(config, *q_heads);
  if (*q_heads % kv_heads != 0) {
    const char* origin = config.mentions(kKvHeads) ? "" : ", the family's default";
    reject("num_attention_heads ({}) must be a multiple of num_key_value_heads ({}{})", *q_heads,
           kv_heads, origin);
  }
  profile.num_q_heads = q_heads;
  profile.num_kv_heads = kv_heads;
  profile.head_dim = read_head_dim(config, profile.hidden_size, *q_heads);
}

// Llama's rule: three matrices in the room of a plain MLP's two, then scaled and rounded up.
int64_t gated_width(Config& config, int64_t plain_width, int64_t multiple) {
  const double scale =
      config.number({"ffn_dim_multiplier", "block_ffn_dim_multiplier"}).value_or(1);
  const int64_t gated = 2 * plain_width / 3;
  const int64_t scaled = checked_size("the width times ffn_dim_multiplier",
                                      std::floor(scale * static_cast<double>(gated)));
  const int64_t width = round_up(scaled, multiple);
  config.note("intermediate_size is {}: 2/3 of {}, times {}, up to a multiple of {}.", width,
              plain_width, scale, multiple);
  return checked_size("intermediate_size", static_cast<double>(width));
}

std::optional<int64_t> read_width(Config& config, int64_t hidden) {
  if (const std::optional<int64_t> given = config.size(kWidth)) {
    if (config.flag({"block_auto_adjust_ff_dim"}).value_or(false)) {
      return gated_width(config, *given, config.size({"block_multiple_of"}).value_or(1));
    }
    if (!config.family_has("width_counts_gate")) return given;
    config.note("intermediate_size is half of the file's, which counts the gate too.");
    return (*given + 1) / 2;
  }
  if (const std::optional<double> ratio = config.number({"block_configs.ffn.ffn_mult"})) {
    return gated_width(config,
                       checked_size("the hidden size times ffn_mult",
                                    std::floor(*ratio * static_cast<double>(hidden))),
                       256);
  }
  if (const std::optional<int64_t> multiple = config.size({"multiple_of"})) {
    return gated_width(config, 4 * hidden, *multiple);
  }
  if (const auto ratio = config.number({"expansion_ratio", "intermediate_multiple_size"})) {
    config.note("intermediate_size is {} times the hidden size.", *ratio);
    return checked_size("the hidden size times expansion_ratio",
                        std::floor(*ratio * static_cast<double>(hidden)));
  }
  if (!config.mentions({"intermediate_size"})) {
    config.note("The file has no intermediate_size, under any name that is known.");
  }
  return std::nullopt;
}

void read_mlp(Config& config, ModelProfile& profile) {
  if (!has_part(config, "MLP")) return;
  profile.intermediate_size = read_width(config, profile.hidden_size);
  const std::optional<double> experts = config.number(kExperts);
  if (experts && *experts <= 1) return;
  if (experts) profile.num_experts = checked_size("num_experts", *experts);
  if (experts) profile.experts_per_token = optional_size(config, kExpertsPerToken, kFirstWins);
  profile.expert_intermediate_size = config.size(kExpertWidth);
  if (experts && !profile.expert_intermediate_size && profile.intermediate_size) {
    profile.expert_intermediate_size = profile.intermediate_size;
    config.note(
        "expert_intermediate_size is intermediate_size: experts have no width of their own.");
  }
}

std::optional<int64_t> read_layers(Config& config) {
  for (const std::string_view key : {"layers_block_type", "layer_types"}) {
    if (config.mentions(kLayers) || config.values(key).empty()) continue;
    config.note("num_layers is the length of {}.", key);
    return std::ssize(config.values(key));
  }
  return optional_size(config, kLayers, kFirstWins);
}

/// True unless it is absent, off, or a factor of 1.
bool has_effect(const Config& config, std::string_view key) {
  return std::ranges::any_of(config.values(key), [](const Json* value) {
    return lower_case(value->dump()) != "false" && parse_whole<double>(value->dump()) != 1;
  });
}

/// What shows that no known factor gives this model's logits.
std::optional<std::string> other_head(Config& config, double hidden) {
  for (const std::string_view key : kOtherHeadKeys) {
    if (has_effect(config, key)) return fmt::format("the file sets {}", key);
  }
  if (config.family_has("logit_scale_depends_on_code") && has_effect(config, "logit_scale"))
    return "transformers ignores the file's, and the model's own code applies it";
  if (config.family_has("has_other_head"))
    return fmt::format("the head of a {} model may do more than multiply", config.family_name());
  if (config.number({"word_embed_proj_dim"}).value_or(hidden) != hidden)
    return "the head has the width of word_embed_proj_dim";
  // A saved profile, known by its notes, writes null for unknown. In other files null means 1.
  if (config.mentions({"notes"}) && config.mentions({"logit_scale"}) &&
      config.values("logit_scale").empty())
    return "this saved profile has none";
  return std::nullopt;
}

// Each rule is that of the model's class in transformers.
std::optional<double> read_logit_scale(Config& config, double hidden) {
  if (const std::optional<std::string> reason = other_head(config, hidden)) {
    config.note("logit_scale is unknown: {}.", *reason);
    return std::nullopt;
  }
  const auto because = [&](double scale, std::string_view reason) {
    config.note("logit_scale is {}: {}.", scale, reason);
    return scale;
  };
  if (config.family_has("ignores_logit_scale")) return 1;
  if (config.family_has("scales_tied_head") &&
      config.flag({"scale_decoder_outputs", "tie_word_embeddings"}).value_or(true)) {
    return because(1 / std::sqrt(hidden), "a tied head divides by the root of the hidden size");
  }
  if (const std::optional<double> base = config.number({"dim_model_base"})) {
    return because(*base / hidden, "dim_model_base over the hidden size");
  }
  if (const std::optional<double> scaling = config.number(kLogitDivisor)) {
    if (config.family_has("logits_scaling_multiplies")) return scaling;
    return because(1 / *scaling, fmt::format("the model divides its logits by {}", *scaling));
  }
  return config.number(kLogitFactor).value_or(1);
}

std::optional<double> read_softcap(Config& config) {
  const double cap = config.number(kSoftcap).value_or(0);
  if (cap < 0) {
    reject("final_logit_softcapping must be positive, not {}", cap);
  }
  return cap > 0 ? std::optional(cap) : std::nullopt;
}

}  // namespace

ModelProfile read_dimensions(const Json& file) {
  Config config(file);
  ModelProfile profile;
  profile.hidden_size = config.required_size("hidden_size", kHidden, kRefuse);
  profile.vocab_size = read_vocab(config);
  read_attention(config, profile);
  read_mlp(config, profile);
  profile.num_layers = read_layers(config);
  profile.context_length = optional_size(config, kContext, kFirstWins);
  profile.final_logit_softcap = read_softcap(config);
  profile.logit_scale = read_logit_scale(config, static_cast<double>(profile.hidden_size));
  if (const double scale = profile.logit_scale.value_or(1); scale <= 0 || !std::isfinite(scale)) {
    reject("the logit scale must be positive, not {}", scale);
  }
  profile.notes = std::move(config.notes);
  return profile;
}

}  // namespace rollmark
