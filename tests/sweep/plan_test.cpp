#include "bench/sweep/plan.h"

#include <gmock/gmock.h>

#include <numeric>

#include "bench/sweep/reproduce.h"
#include "bench/sweep/resume.h"
#include "rollmark/error.h"
#include "shapes/ladder.h"

namespace rollmark::sweep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr int64_t kGiB = int64_t{1} << 30;

Request request_for(std::vector<Choice> choices) {
  return {.choices = std::move(choices), .models = {{load_profile("llama-3-8b")}}};
}

template <class Read>
auto each_case(const Request& request, const Read& read) {
  std::vector<std::decay_t<std::invoke_result_t<Read, Case>>> values;
  for (const PlannedCase& planned : plan_cases(request)) {
    values.push_back(std::invoke(read, planned.job.what));
  }
  return values;
}

std::vector<int64_t> one_to(size_t count) {
  std::vector<int64_t> sizes(count);
  std::iota(sizes.begin(), sizes.end(), 1);
  return sizes;
}

TEST(Ladder, EveryTokenCountIsKeptExactly) {
  for (int64_t tokens = 1; tokens < 5000; ++tokens) {
    const Extent extent = split_tokens(tokens);
    ASSERT_EQ(extent.batch * extent.seq_len, tokens);
    ASSERT_LE(extent.seq_len, 512);
  }
  EXPECT_EQ(split_tokens(128), (Extent{1, 128}));
  EXPECT_EQ(split_tokens(65536), (Extent{128, 512}));
  EXPECT_EQ(split_tokens(1000), (Extent{2, 500}));
}

TEST(Plan, ClimbsTheLadderWithTheModelsOwnVocabulary) {
  const Request request = request_for({{"logp", "fused"}});
  EXPECT_THAT(each_case(request, &Case::tokens), ElementsAre(16, 128, 1024, 4096, 16384, 65536));
  EXPECT_THAT(each_case(request, [](const Case& what) { return what.shape.at("vocab"); }),
              testing::Each(128256));
  EXPECT_THAT(each_case(request, &Case::model), testing::Each("llama-3-8b"));
}

TEST(Plan, CpuTakesTheLowRungsUnlessTokensAreGiven) {
  Request request = request_for({{"logp", "fused"}, {"sampling", "fused"}});
  request.device = Device{};
  EXPECT_THAT(notes_on(request), ElementsAre(HasSubstr("small sizes")));
  EXPECT_THAT(each_case(request, &Case::tokens), ElementsAre(16, 128, 1024, 1, 8, 32));
  request.tokens = {65536};
  EXPECT_THAT(notes_on(request), ElementsAre());
  EXPECT_THAT(each_case(request, &Case::tokens), ElementsAre(65536, 65536));
  request.decode_batches = {3};
  EXPECT_THAT(each_case(request, &Case::tokens), ElementsAre(65536, 3));
}

TEST(Plan, ProvidersOfOneShapeAreAdjacent) {
  Request request = request_for({{"logp", "native"}, {"sampling", "fused"}, {"logp", "fused"}});
  request.tokens = {1, 2};
  EXPECT_THAT(each_case(request, &Case::provider),
              ElementsAre("native", "fused", "native", "fused", "fused", "fused"));
}

TEST(Plan, WhatAWorkloadIgnoresMakesNoMoreCases) {
  Request request = request_for({{"logp", "fused"}, {"sampling", "fused"}});
  request.batch_sizes = {2};
  request.seq_lens = {128, 512};
  request.vocab_sizes = {100};
  request.settings["top_k"] = {1.0, 2.0, 3.0};
  EXPECT_THAT(each_case(request, &Case::tokens), ElementsAre(256, 1024, 2, 2, 2));
}

TEST(Plan, ANewSettingAtItsDefaultLeavesTheCaseAsItWas) {
  Request request = request_for({{"logp", "fused"}});
  request.tokens = {1};
  request.settings["softcap"] = {"off", 30.0};
  EXPECT_THAT(each_case(request, &Case::params),
              ElementsAre(Params{{"distribution", "peaked"}},
                          Params{{"distribution", "peaked"}, {"softcap", 30.0}}));
}

TEST(Plan, ACaseIsOfAModelOnlyAtThatModelsSizes) {
  Request request = request_for({{"logp", "fused"}});
  request.batch_sizes = request.seq_lens = {1};
  EXPECT_THAT(each_case(request, &Case::model), ElementsAre(std::nullopt, std::nullopt));
  request.models = {{load_profile("gpt2"), "gpt2"}};
  EXPECT_THAT(each_case(request, &Case::model), ElementsAre("gpt2"));
  request.vocab_sizes = {50257, 4096};
  EXPECT_THAT(each_case(request, &Case::model), ElementsAre("gpt2", std::nullopt));
}

TEST(Plan, RefusesPastItsLimits) {
  Request request = request_for({{"logp", "fused"}});
  const auto plan = [&] { return plan_cases(request); };
  request.tokens = one_to(kMaxCases);
  EXPECT_EQ(plan().size(), kMaxCases);
  request.choices.push_back({"logp", "native"});
  EXPECT_THAT(plan, ThrowsMessage<InvalidArgument>(HasSubstr("at most 10000 cases")));
  request.tokens.clear();
  request.batch_sizes = request.seq_lens = request.vocab_sizes = one_to(50'000);
  EXPECT_THAT(plan, ThrowsMessage<InvalidArgument>(HasSubstr("at most 10000 cases")));
  request.batch_sizes = request.seq_lens = {kMaxTokens};
  request.vocab_sizes = {kMaxVocab};
  EXPECT_THAT(plan, ThrowsMessage<InvalidArgument>(HasSubstr("tokens")));
  request.seq_lens = {1};
  EXPECT_THAT(plan, ThrowsMessage<InvalidArgument>(HasSubstr("logits")));
}

TEST(Plan, ShortageNamesTheLimitThatIsPassed) {
  PlannedCase planned{.predicted_bytes = 50 * kGiB};
  EXPECT_EQ(predicted_shortage(planned, 50 * kGiB), "");
  EXPECT_EQ(predicted_shortage(planned, std::nullopt), "");
  EXPECT_THAT(predicted_shortage(planned, 49 * kGiB), HasSubstr("49 GiB of free memory"));
  planned.job.memory_limit_bytes = 48 * kGiB;
  EXPECT_THAT(predicted_shortage(planned, 80 * kGiB), HasSubstr("48 GiB of --memory-limit"));
}

TEST(Plan, ImpliedProvidersThatCannotRunAreDroppedUnlessNoneCan) {
  const std::vector<Choice> choices{{"logp", "native", "", true},
                                    {"logp", "liger", "", false},
                                    {"logp", "fused", "", true},
                                    {"rope", "native", "", true}};
  const auto only_ours = [](const Choice& choice) { return choice.provider == kFused; };
  EXPECT_THAT(runnable_choices(choices, only_ours),
              ElementsAre(choices[1], choices[2], choices[3]));
}

TEST(Command, HoldsAllThatTheRowDependsOn) {
  Request request = request_for({{"sampling", "fused"}});
  request.device = Device{DeviceKind::kCuda, 1};
  request.tokens = {8};
  request.settings["top_p"] = {0.1 + 0.2};
  request.seed = 7;
  request.repeat = 3;
  request.memory_limit_bytes = 48 * kGiB;
  EXPECT_EQ(plan_cases(request).at(0).command,
            "rollmark run --device cuda:1 --workloads sampling-fused --model llama-3-8b --dtype "
            "bfloat16 --tokens 8 --repeat 3 --top-k 50 --top-p 0.30000000000000004 --temperature 1 "
            "--distribution peaked --seed 7 --memory-limit 48GiB --share off");
}

TEST(Resume, IsNotMisledByASettingThatStartsLikeAFlag) {
  const Record row{.command = "rollmark run --seed-rows 2 --seed 1"};
  const auto rows_done_for = [&](const char* command) {
    std::vector<PlannedCase> cases{{.command = command}};
    return take_finished(cases, {row}, {}).size();
  };
  EXPECT_EQ(rows_done_for("rollmark run --seed-rows 2 --seed 1"), 1);
  EXPECT_EQ(rows_done_for("rollmark run --seed-rows 2 --seed 7"), 0);
}

TEST(Command, QuotesWhatAShellWouldRead) {
  EXPECT_EQ(shell_word("kernels/a.py:f"), "kernels/a.py:f");
  EXPECT_EQ(shell_word(""), "''");
  EXPECT_EQ(shell_word("$(x) it's"), R"('$(x) it'\''s')");
}

}  // namespace
}  // namespace rollmark::sweep
