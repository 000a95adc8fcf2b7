#include "bench/workload.h"

#include <gmock/gmock.h>

#include "bench/worker/backend_rig.h"
#include "bench/worker/provider.h"

namespace rollmark::bench {
namespace {

Case case_of(const std::string& name, const ModelProfile& model, int64_t batch,
             const std::string& provider = "native") {
  const Workload& workload = *find_workload(name);
  const int64_t seq_len = workload.ladder() == Ladder::kTokens ? 512 : 1;
  const Point point{model, batch, seq_len, model.vocab_size};
  return {name, provider, model.name, workload.shape(point), "bfloat16"};
}

TEST(Workloads, AreNamedAfterTheirFiles) {
  EXPECT_THAT(workload_names(), testing::IsSupersetOf({"attention", "logp", "logp-train", "rmsnorm",
                                                       "rope", "sampling", "swiglu"}));
  EXPECT_EQ(find_workload("logp_train"), nullptr);
  EXPECT_EQ(find_workload("attention-train"), nullptr);
  EXPECT_EQ(find_workload("attention")->ladder(), Ladder::kDecode);
  EXPECT_EQ(find_workload("kl-div-train")->heading().title, "KL Divergence Training");
}

TEST(Workloads, PredictAtLeastTheirInputsAndOutputsAndNeverOverflow) {
  const ModelProfile model = load_profile("llama-3-8b");
  for (const std::string& name : workload_names()) {
    const Workload& workload = *find_workload(name);
    EXPECT_EQ(workload.providers().front(), "native");
    if (workload.python_file()) continue;
    for (const std::string& provider : providers_of(name)) {
      const Case of = case_of(name, model, 2, provider);
      const std::unique_ptr<Problem> problem = workload.problem(of);
      EXPECT_EQ(problem->rows, of.tokens()) << name;
      EXPECT_GE(predicted_bytes(of), problem->input_bytes() + problem->output_bytes())
          << name << '-' << provider;
      EXPECT_EQ(predicted_bytes(case_of(name, model, INT64_MAX, provider)), int64_t{1} << 62);
    }
  }
}

TEST(Workloads, PredictThatOnlyFusedTrainsALongBatchIn48GiB) {
  const ModelProfile model = load_profile("llama-3-8b");
  for (const char* name : {"linear-logp", "linear-logp-train"}) {
    const auto peak = [&](const char* provider) {
      return find_workload(name)->peak_bytes(case_of(name, model, 128, provider));
    };
    EXPECT_GT(peak("native"), int64_t{48} << 30);
    EXPECT_LT(peak("fused"), int64_t{8} << 30);
  }
}

TEST(Workloads, PredictWhatOurLinearKernelsAreGivenOnACpu) {
  // It counts what is asked for, and allocates nothing.
  struct CountingRig : BackendRig {
    CountingRig() : BackendRig({}) {}
    Buffer allocate(DType dtype, std::span<const int64_t> shape) override {
      const Buffer buffer{TensorView::dense(&aligned, dtype, shape)};
      bytes += buffer.bytes();
      return buffer;
    }
    alignas(256) int64_t aligned = 0;
    int64_t bytes = 0;
  };
  for (const char* name : {"linear-logp", "linear-logp-train", "linear-sampling"}) {
    for (const char* dtype : {"bfloat16", "float32"}) {
      for (const auto& [model, batch] : {std::pair{"gpt2", 1}, {"llama-3-8b", 16}}) {
        Case of = case_of(name, load_profile(model), batch, "fused");
        of.dtype = dtype;
        CountingRig rig;
        const std::unique_ptr<Problem> problem = find_workload(name)->problem(of);
        std::vector<Buffer> inputs;
        for (const Input& in : problem->inputs) inputs.push_back(rig.allocate(in.dtype, in.shape));
        fused_provider(rig)->bind(*problem, inputs);
        const int64_t excess = predicted_bytes(of, Hardware::kCpu) - rig.bytes;
        // Chunks are evened out, and so a little smaller than they may be.
        EXPECT_THAT(excess, testing::AllOf(testing::Ge(0), testing::Lt(32 << 20)))
            << name << ' ' << dtype << ' ' << model;
      }
    }
  }
}

TEST(Workloads, PredictTheHeadsCacheWhereThereIsOne) {
  const Case usual = case_of("linear-logp-train", load_profile("gpt2"), 64, "fused");
  Case cached = usual;
  cached.params["cache_bytes"] = "all";
  EXPECT_GT(predicted_bytes(cached), predicted_bytes(usual) + cached.tokens() * 50257);
  EXPECT_EQ(predicted_bytes(cached, Hardware::kOtherGpu),
            predicted_bytes(usual, Hardware::kOtherGpu));
}

TEST(Workloads, HaveThePeersThatDeclareThem) {
  EXPECT_THAT(providers_of("sampling"),
              testing::ElementsAre("native", "compiled", "flashinfer", "flashinfer_cake", "fused"));
  const auto scratch = [](const char* workload, const char* peer) {
    const Case of = case_of(workload, load_profile("gpt2"), 8, peer);
    return predicted_bytes(of) - find_workload(workload)->peak_bytes(of);
  };
  EXPECT_EQ(scratch("sampling", "flashinfer"), 8 * 50257 * 8);
  EXPECT_EQ(scratch("linear-logp-train", "liger"), 1024 * 50257 * 2);
}

TEST(Settings, OfOneNameAreAlikeAndTakeTheirDefault) {
  const std::vector<Setting> flags = all_settings();
  for (const std::string& name : workload_names()) {
    for (const Setting& own : find_workload(name)->settings()) {
      const Setting& flag = *std::ranges::find(flags, own.name, &Setting::name);
      EXPECT_EQ(own.describe(), flag.describe()) << own.name;
      EXPECT_EQ(own.parse(own.format(own.default_value)), flag.default_value) << own.name;
    }
  }
}

TEST(Settings, MayMixWordsAndSizes) {
  const Setting cache{"cache", "all", "", Range{0, 0x1p40, Range::Kind::kBytes}, {"all"}};
  EXPECT_EQ(cache.parse(" ALL"), Value("all"));
  EXPECT_EQ(cache.parse("0"), Value(0.0));
  EXPECT_EQ(cache.format(cache.parse("1.5 g").value()), "1536MiB");
  for (const char* wrong : {"", "48", "-1B", "2TiB", "1bb", "some"}) {
    EXPECT_EQ(cache.parse(wrong), std::nullopt) << wrong;
  }
}

}  // namespace
}  // namespace rollmark::bench
