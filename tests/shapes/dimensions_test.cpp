#include <gmock/gmock.h>

#include "shapes/profile.h"
#include "support/refusal.h"

namespace rollmark {
namespace {

using testing::Contains;
using testing::HasSubstr;

ModelProfile read(std::string_view config) { return profile_from_config(config, "toy"); }

// Hidden, vocabulary, query heads, KV heads, head size, width, expert width, layers, context, cap.
std::string summary(std::string_view config) {
  std::string text;
  for (const Dimension& dimension : dimensions_of(read(config))) {
    if (dimension.key == "logit_scale") break;
    text += (text.empty() ? "" : " ") + dimension.value.value_or("-");
  }
  return text;
}

ModelProfile with(const std::string& fields) {
  return read(R"({"hidden_size": 64, "vocab_size": 100, )" + fields + "}");
}

TEST(Dimensions, KeysGoByManyNames) {
  const std::string expected = "64 100 4 4 16 96 - 3 512 -";
  EXPECT_EQ(summary(R"({"hidden_size": 64, "vocab_size": 100, "num_attention_heads": 4,
      "intermediate_size": 96, "num_hidden_layers": 3, "max_position_embeddings": 512})"),
            expected);
  EXPECT_EQ(summary(R"({"n_embd": 64, "vocab_size": 100, "n_head": 4, "n_inner": 96, "n_layer": 3,
      "n_positions": 512})"),
            expected);
  EXPECT_EQ(summary(R"({"d_model": 64, "padded_vocab_size": 100, "vocab_size": 97, "n_heads": 4,
      "expansion_ratio": 1.5, "n_layers": 3, "max_seq_len": 512})"),
            expected);
}

TEST(Dimensions, MultiQueryConventions) {
  const std::pair<const char*, int> cases[] = {
      {R"("num_key_value_heads": 2)", 2},
      {R"("model_type": "mistral")", 8},
      {R"("model_type": "mistral", "num_key_value_heads": null)", 16},
      {R"("model_type": "gpt_bigcode")", 1},
      {R"("model_type": "gpt_bigcode", "multi_query": false)", 16},
      {R"("model_type": "falcon", "num_kv_heads": 16)", 1},
      {R"("model_type": "falcon", "num_kv_heads": 4, "new_decoder_architecture": true)", 4},
      {R"("model_type": "RefinedWeb", "n_head_kv": 4)", 4},
      {R"("multi_query_attention": true, "multi_query_group_num": 2)", 2},
      {R"("multi_query_attention": false, "multi_query_group_num": 2)", 16},
      {R"("attn_config": {"attn_type": "multiquery_attention"})", 1},
      {R"("attn_config": {"attn_type": "multihead_attention", "kv_n_heads": 1})", 16},
      {R"("attn_config": {"kv_n_heads": 4})", 4}};
  for (const auto& [fields, kv_heads] : cases) {
    EXPECT_EQ(with(std::string(R"("n_head": 16, )") + fields).num_kv_heads, kv_heads) << fields;
  }
}

TEST(Dimensions, HeadSizeIsNotAlwaysHiddenOverHeads) {
  EXPECT_EQ(with(R"("n_head": 8, "head_dim": 32)").head_dim, 32);
  EXPECT_EQ(with(R"("n_head": 8, "model_type": "gemma2")").head_dim, 256);
  EXPECT_EQ(
      with(R"("n_head": 8, "head_dim": 4, "qk_nope_head_dim": 8, "qk_rope_head_dim": 4)").head_dim,
      12);
  EXPECT_EQ(with(R"("n_head": 8, "qk_nope_head_dim": 0, "qk_rope_head_dim": 0)").head_dim, 8);
}

TEST(Dimensions, ExpertsHaveTheirOwnWidth) {
  EXPECT_EQ(
      with(R"("intermediate_size": 96, "moe_intermediate_size": 24)").expert_intermediate_size, 24);
  EXPECT_EQ(with(R"("intermediate_size": 96, "num_local_experts": 8)").expert_intermediate_size,
            96);
  EXPECT_EQ(with(R"("intermediate_size": 96, "num_experts": 1)").expert_intermediate_size,
            std::nullopt);
}

TEST(Dimensions, ExpertsAreCounted) {
  for (const char* fields :
       {R"("n_routed_experts": 8, "n_shared_experts": 1, "num_experts_per_tok": 2)",
        R"("model_type": "mixtral")", R"("num_experts": 8, "moe_topk": [2, 2])",
        R"("ffn_config": {"moe_num_experts": 8, "moe_top_k": 2})"}) {
    EXPECT_EQ(with(fields).num_experts, 8) << fields;
    EXPECT_EQ(with(fields).experts_per_token, 2) << fields;
  }
  const ModelProfile dense = with(R"("num_experts": 1, "num_experts_per_tok": 1)");
  EXPECT_FALSE(dense.num_experts || dense.experts_per_token);
}

TEST(Dimensions, TheLogitScaleIsAFactorHoweverItIsWritten) {
  const std::pair<const char*, double> cases[] = {
      {R"("model_type": "llama")", 1},
      {R"("model_type": "granite", "logits_scaling": 16)", 0.0625},
      {R"("model_type": "hyperclovax", "logits_scaling": 0.5)", 0.5},
      {R"("model_type": "cohere")", 0.0625},
      {R"("model_type": "cohere2", "logit_scale": 0.25)", 0.25},
      {R"("model_type": "falcon_h1", "lm_head_multiplier": 0.125)", 0.125},
      {R"("model_type": "minicpm3", "dim_model_base": 16)", 0.25},
      {R"("model_type": "minicpm3", "dim_model_base": null)", 1},
      {R"("model_type": "t5")", 0.125},
      {R"("model_type": "t5", "tie_word_embeddings": false)", 1},
      {R"("model_type": "mpt", "n_heads": 4, "logit_scale": null)", 1},
      {R"("scale_logits": false, "mup_width_scale": 1.0, "word_embed_proj_dim": 64)", 1},
      {R"("model_type": "aya_vision", "text_config": {"model_type": "cohere2"})", 0.0625},
      {R"("model_type": "cohere2_vision", "text_config": {"model_type": "cohere2"})", 1}};
  for (const auto& [fields, scale] : cases) EXPECT_EQ(with(fields).logit_scale, scale) << fields;
  EXPECT_THAT(refusal([] { with(R"("logits_scaling": 0)"); }), HasSubstr("must be positive"));
}

TEST(Dimensions, AHeadThatNoKnownFactorDescribesHasNoLogitScale) {
  for (const char* fields :
       {R"("model_type": "mpt", "n_heads": 4, "logit_scale": "inv_sqrt_d_model")",
        R"("scale_logits": true)", R"("mup_width_multiplier": 8.0)", R"("norm_head": true)",
        R"("model_type": "baichuan")", R"("word_embed_proj_dim": 32)"}) {
    const ModelProfile profile = with(fields);
    EXPECT_FALSE(profile.logit_scale) << fields;
    EXPECT_THAT(profile.notes, testing::Contains(HasSubstr("logit_scale is unknown"))) << fields;
    EXPECT_FALSE(read(to_json(profile)).logit_scale) << fields;
  }
}

TEST(Dimensions, LayersMayBeDescribedOneByOne) {
  EXPECT_EQ(with(R"("layers_block_type": ["mamba", "moe", "attention"])").num_layers, 3);
  EXPECT_EQ(summary(R"({"hidden_size": 512, "vocab_size": 9, "num_attention_heads": 16,
      "num_key_value_heads": null, "intermediate_size": null, "block_configs": [
      {"attention": {"n_heads_in_group": 8}, "ffn": {"ffn_mult": 5.25}},
      {"attention": {"n_heads_in_group": null}, "ffn": {"ffn_mult": 1.0}}]})"),
            "512 9 16 2 32 1792 - - - -");
}

TEST(Dimensions, WidthIsThatOfOneMatrix) {
  EXPECT_EQ(with(R"("model_type": "gpt2", "n_head": 4, "n_inner": null)").intermediate_size, 256);
  EXPECT_EQ(with(R"("model_type": "qwen", "intermediate_size": 200)").intermediate_size, 100);
  EXPECT_EQ(with(R"("intermediate_size": [32, 96, 64])").intermediate_size, 96);
  EXPECT_EQ(with(R"("model_type": "lfm2", "block_ff_dim": 6656)").intermediate_size, 4608);
}

TEST(Dimensions, ParamsFiles) {
  EXPECT_EQ(summary(R"({"dim": 4096, "n_layers": 32, "n_heads": 32, "n_kv_heads": 8,
      "vocab_size": 128256, "ffn_dim_multiplier": 1.3, "multiple_of": 1024})"),
            "4096 128256 32 8 128 14336 - 32 - -");
  EXPECT_EQ(summary(R"({"dim": 4096, "n_heads": 32, "vocab_size": 32000})"),
            "4096 32000 32 32 128 11008 - - - -");
  EXPECT_EQ(
      summary(
          R"({"dim": 64, "n_heads": 4, "hidden_dim": 80, "vocab_size": 9, "moe": {"num_experts": 8}})"),
      "64 9 4 4 16 80 80 - - -");
}

TEST(Dimensions, ANestedLanguageModelTakesItsFamilysDefaults) {
  const char* config = R"({"model_type": "gemma3", "hidden_size": 7,
      "vision_config": {"hidden_size": 9, "num_attention_heads": 3},
      "text_config": {"model_type": "gemma3_text", "hidden_size": 64, "num_hidden_layers": 2}})";
  EXPECT_EQ(summary(config), "64 262208 8 4 256 9216 - 2 131072 -");
  EXPECT_THAT(read(config).notes,
              Contains("vocab_size is not in the file: 262208 is the default for gemma3_text."));
}

TEST(Dimensions, StateSpaceHeadsAreNotAttention) {
  const ModelProfile model = with(R"("model_type": "mamba2", "num_heads": 8, "head_dim": 16,
      "intermediate_size": 128, "time_step_limit": [0.0, Infinity])");
  EXPECT_FALSE(model.num_q_heads || model.num_kv_heads || model.head_dim ||
               model.intermediate_size);
  EXPECT_THAT(model.notes, Contains("A mamba2 model has no attention."));
}

TEST(Dimensions, OnlyTheFinalCapCounts) {
  EXPECT_EQ(with(R"("attn_logit_softcapping": 50)").final_logit_softcap, std::nullopt);
  EXPECT_EQ(with(R"("model_type": "gemma2")").final_logit_softcap, 30);
  EXPECT_EQ(with(R"("model_type": "gemma2", "final_logit_softcapping": null)").final_logit_softcap,
            std::nullopt);
}

TEST(Dimensions, WhatIsNotReadIsNoted) {
  const std::vector<std::string> notes = with(R"("num_attention_heads": 4)").notes;
  for (const char* key : {"num_kv_heads", "head_dim", "intermediate_size", "num_hidden_layers"}) {
    EXPECT_THAT(notes, Contains(HasSubstr(key)));
  }
}

TEST(Dimensions, PeoplesJsonReadsLikeCleanJson) {
  EXPECT_EQ(summary(R"(// A "model
      {"url": "http://a/*b#\"", /* { */ "hidden_size": 64.0, // note
       "vocab_size": "100", "limits": [-Infinity, NaN,], "vocab_size": 100,})"),
            "64 100 - - - - - - - -");
}

TEST(Dimensions, ARefusalNamesTheCause) {
  const std::pair<std::string, const char*> cases[] = {
      {"", "empty"},
      {"[1]", "not a JSON object"},
      {R"({"hidden_size": 6)", "cut short"},
      {"{\n\"a\": 1\n\"b\": 2}", "line 3"},
      {R"({"a": )" + std::string(100'000, '['), "limit of 64"},
      {R"({"model_type": "llama", "vocab_size": 9})", "hidden_size"},
      {R"({"model_type": "llama", "hidden_size": 64})", "vocab_size"},
      {R"({"dim": 64, "vocab_size": -1})", "tokenizer"},
      {R"({"hidden_size": 0})", "hidden_size must be a whole number"},
      {R"({"hidden_size": 6.5})", "hidden_size must be a whole number"},
      {R"({"hidden_size": 1e30})", "hidden_size must be a whole number"},
      {R"({"hidden_size": true})", "hidden_size must be a number"},
      {R"({"hidden_size": 8, "hidden_size": 16})", "hidden_size is given twice"},
      {R"({"hidden_size": 8, "n_embd": 16})", "hidden_size is 8 but n_embd is 16"},
      {R"({"dim": 8, "vocab_size": 9, "n_heads": 3})", "no head_dim"},
      {R"({"dim": 8, "vocab_size": 9, "n_heads": 4, "n_kv_heads": 3})", "num_key_value_heads (3)"}};
  for (const auto& [config, words] : cases) {
    EXPECT_THAT(refusal([&text = config] { read(text); }), HasSubstr(words));
  }
}

}  // namespace
}  // namespace rollmark
