#include "shapes/profile.h"

#include <gmock/gmock.h>

#include "support/json.h"
#include "support/refusal.h"
#include "support/scratch_folder.h"

namespace rollmark {
namespace {

using testing::HasSubstr;

constexpr std::string_view kConfig = R"({"hidden_size": 64, "vocab_size": 100})";

class Profiles : public testing::Test {
 protected:
  Profiles() {
    setenv("HOME", folder.path().c_str(), 1);
    setenv("HF_HUB_CACHE", (folder.path() / "hub").c_str(), 1);
  }

  ScratchFolder folder;
};

TEST_F(Profiles, BuiltInOnesAreCompleteAndSurviveARoundTrip) {
  EXPECT_EQ(load_profile(std::string(kDefaultModel)).vocab_size, 128256);
  for (const ModelProfile& profile : built_in_profiles()) {
    EXPECT_THAT(profile.notes, testing::IsEmpty()) << profile.name;
    const ModelProfile again = load_profile(folder.write(profile.name + ".json", to_json(profile)));
    EXPECT_EQ(to_json(again), to_json(profile));
    EXPECT_TRUE(again.built_in);
  }
}

TEST_F(Profiles, AFileThatDiffersCannotTakeABuiltInName) {
  const ModelProfile profile = load_profile(folder.write("GPT2/config.json", kConfig));
  EXPECT_EQ(profile.name, "GPT2-custom");
  EXPECT_FALSE(profile.built_in);
}

TEST_F(Profiles, ANameHoldsNoPrivatePath) {
  EXPECT_EQ(load_profile(folder.write("secret/tiny-1.5b.json", kConfig)).name, "tiny-1.5b");
  EXPECT_EQ(load_profile(folder.write("secret/tiny/config.json", kConfig)).name, "tiny");
  EXPECT_EQ(load_profile("~/secret/tiny/").name, "tiny");
  EXPECT_EQ(load_profile(folder.write("config.json", kConfig)).name, "config");
}

TEST_F(Profiles, AnIdIsFoundInTheCacheAtItsMainRevision) {
  folder.write("hub/models--lab--tiny/snapshots/aaa/config.json", "stale");
  const auto current = folder.write("hub/models--lab--tiny/snapshots/bbb/config.json", kConfig);
  EXPECT_THAT(refusal([] { load_profile("lab/tiny"); }), HasSubstr("2 revisions"));
  folder.write("hub/models--lab--tiny/refs/main", "bbb\n");
  EXPECT_EQ(load_profile("lab/tiny").hidden_size, 64);
  EXPECT_EQ(load_profile(current).name, "lab/tiny");
  EXPECT_THAT(refusal([] { load_profile("lab/tinny"); }), HasSubstr("did you mean lab/tiny?"));
}

TEST_F(Profiles, TheCacheIsThatOfHuggingfaceHub) {
  unsetenv("HF_HUB_CACHE");
  setenv("HF_HOME", (folder.path() / "home").c_str(), 1);
  setenv("TRANSFORMERS_CACHE", (folder.path() / "stale").c_str(), 1);
  folder.write("home/hub/models--lab--tiny/snapshots/aaa/config.json", kConfig);
  EXPECT_EQ(load_profile("lab/tiny").hidden_size, 64);
}

TEST_F(Profiles, AnAdapterStandsForItsBaseModel) {
  const auto adapter_of = [&](const std::string& base) {
    const Json config = Json::object({{"peft_type", "LORA"}, {"base_model_name_or_path", base}});
    return folder.write("lora/adapter_config.json", config.dump()).parent_path();
  };
  EXPECT_THAT(refusal([&] { load_profile(adapter_of("lab/tiny")); }),
              HasSubstr("base model 'lab/tiny'"));
  folder.write("hub/models--lab--tiny/snapshots/aaa/config.json", kConfig);
  EXPECT_EQ(load_profile(adapter_of("lab/tiny")).name, "lab/tiny");
  EXPECT_THAT(refusal([&] { load_profile(adapter_of("~/lora")); }), HasSubstr("no base model"));
}

TEST_F(Profiles, ASavedOneThatCountsNoExpertsKeepsItsBuiltInName) {
  ModelProfile saved = load_profile("deepseek-v3");
  saved.num_experts = saved.experts_per_token = std::nullopt;
  const ModelProfile again = load_profile(folder.write("deepseek-v3.json", to_json(saved)));
  EXPECT_EQ(again.name, "deepseek-v3");
  EXPECT_EQ(again.num_experts, 256);
}

TEST_F(Profiles, AFileSavedOnWindowsReadsTheSame) {
  std::string utf16 = "\xFF\xFE";
  for (const char c : "// mine\r\n" + std::string(kConfig)) utf16 += {c, '\0'};
  EXPECT_EQ(load_profile(folder.write("a.json", utf16)).vocab_size, 100);
  EXPECT_EQ(load_profile(folder.write("b.json", "\xEF\xBB\xBF" + std::string(kConfig))).vocab_size,
            100);
}

TEST_F(Profiles, AnAwkwardNameStaysValidJson) {
  const std::string json = to_json(load_profile(folder.write("a\"\n\xE9.json", kConfig)));
  EXPECT_EQ(parse_json(json)["name"].text(), "a\"\n\uFFFD");
}

TEST_F(Profiles, ARefusalNamesTheCause) {
  EXPECT_THAT(refusal([] { load_profile("lama3-8b"); }), HasSubstr("did you mean llama-3-8b?"));
  EXPECT_THAT(refusal([] { load_profile("zzz"); }), HasSubstr("choose from deepseek-v3, "));
  EXPECT_THAT(refusal([] { load_profile("gone/config.json"); }), HasSubstr("no file or folder"));
  EXPECT_THAT(refusal([&] { load_profile(folder.path()); }), HasSubstr("holds no config.json"));
  EXPECT_THAT(refusal([&] { load_profile(folder.write("bad.json", "{}")); }),
              HasSubstr("bad.json"));
  const auto weights = folder.write("model.safetensors", "");
  std::filesystem::resize_file(weights, uintmax_t{1} << 30);
  EXPECT_THAT(refusal([&] { load_profile(weights); }), HasSubstr("larger than"));
}

}  // namespace
}  // namespace rollmark
