#include "bench/worker/measure.h"

#include <gmock/gmock.h>

#include <cstring>

#include "reference/convert.h"
#include "rollmark/error.h"
#include "simulated_rig.h"

namespace rollmark::bench {
namespace {

using testing::AllOf;
using testing::HasSubstr;

Job logp_job(int64_t rows, int64_t vocab, const std::string& workload = "logp") {
  return {.what = {workload,
                   "fused",
                   {},
                   {{"batch", 1}, {"seq_len", rows}, {"vocab", vocab}},
                   "bfloat16"},
          .warmup = 1,
          .repeat = 2};
}

// Our kernel on a simulated GPU. A test decides how each call is launched, and may tamper with it.
class Measure : public testing::Test {
 protected:
  using Step = QueuedRuntime::Step;

  Record run(const Job& job) {
    return measure(rig, job, [this] { return std::make_unique<Tampered>(*this); });
  }

  void expect_failure(const Job& job, const testing::Matcher<std::string>& limitation) {
    const Record record = run(job);
    EXPECT_EQ(record.status, Status::kFail);
    EXPECT_THAT(record.limitation, limitation);
    EXPECT_FALSE(record.latency_ms);
  }

  void add(int output, int64_t element, double error) const {
    const TensorView& view = outputs.at(output).view;
    reference::store(view.data, view.dtype, element,
                     reference::load(view.data, view.dtype, element) + error);
  }

  SimulatedRig rig;
  std::vector<Buffer> outputs;
  double kernel_ms = 500;
  bool mutates_inputs = false;
  std::vector<Buffer> inputs;
  Step afterwards = [] {};
  std::function<void(Step)> launch = [this](Step kernel) {
    rig.runtime().queue(std::move(kernel));
  };

 private:
  struct TamperedCall : Call {
    TamperedCall(Measure& of, std::unique_ptr<Call> call) : test(of), real(std::move(call)) {
      test.outputs = real->outputs();
    }
    ~TamperedCall() override {
      test.rig.runtime().synchronize();
      test.outputs.clear();
      test.inputs.clear();
    }
    void run() override {
      test.launch([this] {
        real->run();
        test.afterwards();
      });
      test.rig.runtime().advance(test.kernel_ms);
    }
    std::vector<Buffer> outputs() override { return real->outputs(); }
    void poison() override { real->poison(); }
    void release() override {}

    Measure& test;
    std::unique_ptr<Call> real;
  };

  struct Tampered : Provider {
    explicit Tampered(Measure& of) : test(of) {}
    std::string backend() const override { return "simulated"; }
    bool mutates_inputs() const override { return test.mutates_inputs; }
    std::unique_ptr<Call> bind(const Problem& problem, std::span<const Buffer> inputs) override {
      test.inputs.assign(inputs.begin(), inputs.end());
      return std::make_unique<TamperedCall>(test, fused_provider(test.rig)->bind(problem, inputs));
    }

    Measure& test;
  };
};

TEST_F(Measure, FillsEveryFigureOfAPass) {
  rig.runtime().clock_state = {.core_mhz = 1200, .throttled_by = "power cap"};
  const Record record = run(logp_job(100, 1000));
  ASSERT_EQ(record.status, Status::kPass) << record.limitation;
  EXPECT_EQ(record.backend, "simulated");
  EXPECT_THAT(record.samples_ms, testing::ElementsAre(500, 500));
  EXPECT_EQ(record.latency_ms, 500);
  EXPECT_EQ(record.tokens_per_sec, 200);
  EXPECT_THAT(record.floor_ms, testing::Optional(testing::DoubleEq(0.2008)));
  EXPECT_EQ(record.verified_rows, 100);
  EXPECT_EQ(record.verified,
            "logp, on 100 of 100 timed rows and in 1 call on inputs made to expose bugs");
  EXPECT_THAT(record.max_error, testing::Optional(AllOf(testing::Gt(0), testing::Lt(2e-5))));
  EXPECT_GT(record.call_ms, 0);
  EXPECT_EQ(record.clock_mhz, 1200);
  EXPECT_THAT(record.limitation, HasSubstr("throttled (power cap)"));
}

TEST_F(Measure, FindsASmallErrorInOneRow) {
  afterwards = [this] { add(0, 77, 1e-4); };
  expect_failure(logp_job(100, 1000),
                 AllOf(HasSubstr("wrong logp in row 77"), HasSubstr("1 of 100")));
}

TEST_F(Measure, FindsAnErrorThatOnlyTheTimedCallsMake) {
  afterwards = [this] { add(0, 0, rig.flushes > 1 ? 1 : 0); };
  expect_failure(logp_job(4, 100), HasSubstr("wrong logp in row 0"));
}

TEST_F(Measure, ChecksTheLastRowOfALargeCaseAndSearchesTheRestForNaN) {
  const Job large = logp_job(4100, 4096);
  afterwards = [this] { add(0, 4099, 1); };
  expect_failure(large, AllOf(HasSubstr("row 4099"), HasSubstr("1 of 64")));
  afterwards = [this] { add(0, 2, kNaN); };
  expect_failure(large, HasSubstr("NaN in element 2"));
}

TEST_F(Measure, FindsAGradientErrorThatTheTargetColumnWouldHide) {
  afterwards = [this] { add(1, 3 * 1000 + 5, 0.55); };  // Under 1% of the upstream gradient.
  Job job = logp_job(4, 1000, "logp-train");
  job.what.params["distribution"] = "flat";
  expect_failure(job, HasSubstr("wrong gradient in row 3"));
}

TEST_F(Measure, FindsAKernelThatStopsWritingOnceItIsTimed) {
  launch = [this](const Step& kernel) {
    if (rig.flushes <= 1) rig.runtime().queue(kernel);
  };
  expect_failure(logp_job(4, 100), HasSubstr("unwritten"));
}

TEST_F(Measure, FindsASideStreamThatDoesNotWait) {
  launch = [](const Step& kernel) { kernel(); };
  expect_failure(logp_job(4, 100), HasSubstr("side stream that does not wait"));
}

TEST_F(Measure, FindsASideStreamThatIsNotWaitedFor) {
  launch = [this](const Step& kernel) { rig.runtime().queue_aside(kernel); };
  expect_failure(logp_job(4, 100), HasSubstr("side stream, and returns before"));
}

TEST_F(Measure, FailsATimeUnderNineTenthsOfTheFloor) {
  kernel_ms = 0.91 * 0.2008;
  EXPECT_EQ(run(logp_job(100, 1000)).status, Status::kPass);
  kernel_ms = 0.89 * 0.2008;
  expect_failure(logp_job(100, 1000), HasSubstr("the floor is"));
}

TEST_F(Measure, ShowsNoFloorWhereTheRigsPassMayBeBeaten) {
  rig.floor_tolerance = 0.1;
  kernel_ms = 0.15;
  const Record record = run(logp_job(100, 1000));
  EXPECT_EQ(record.status, Status::kPass);
  EXPECT_EQ(record.floor_ms, std::nullopt);
  EXPECT_THAT(record.limitation, HasSubstr("floor is not known"));
}

TEST_F(Measure, RestoresInputsOutsideTheTimeAndTheMemoryOfAProviderThatWorksInPlace) {
  Job job = logp_job(4, 100000);
  job.memory_limit_bytes = 1000000;
  const Record plain = run(job);
  afterwards = [this] { std::memset(inputs[0].view.data, 0, inputs[0].bytes()); };
  expect_failure(job, HasSubstr("altered its input logits"));

  mutates_inputs = true;
  rig.runtime().copy_ms = 7;
  const Record record = run(job);
  ASSERT_EQ(record.status, Status::kPass) << record.limitation;
  EXPECT_EQ(record.samples_ms, plain.samples_ms);
  EXPECT_NEAR(record.peak_vram_gb.value_or(0) * (1 << 30), 800000, 200000);

  launch = [](const Step& kernel) { kernel(); };
  expect_failure(job, HasSubstr("side stream that does not wait"));
}

TEST_F(Measure, TakesTheTrapsInTurnsWhereTheRowsAreFew) {
  afterwards = [this] {
    const TensorView& logits = inputs[0].view;
    add(0, 0, reference::load(logits.data, logits.dtype, 0) < -100 ? 1 : 0);
  };
  expect_failure(logp_job(1, 100), testing::EndsWith("on a row with very negative logits."));
}

TEST_F(Measure, AMissingProviderIsBlocked) {
  const Record record =
      measure(rig, logp_job(1, 1), []() -> std::unique_ptr<Provider> { throw Unavailable("no"); });
  EXPECT_EQ(record.status, Status::kBlocked);
  EXPECT_EQ(record.limitation, "no.");
}

class MeasureOnHost : public testing::Test {
 protected:
  Record run(const Job& job) {
    return measure(rig, job, [this] { return fused_provider(rig); });
  }
  void TearDown() override { rig.reset_memory(std::nullopt); }

  BackendRig rig{Device{}};
};

TEST_F(MeasureOnHost, PeakHoldsTheInputsAndOutputsOfThisCaseAlone) {
  ASSERT_EQ(run(logp_job(64, 65536, "logp-train")).status, Status::kPass);
  const Record record = run(logp_job(64, 32768, "logp-train"));
  EXPECT_NEAR(record.peak_vram_gb.value_or(0) * 1024, 8, 1.5);
  EXPECT_NEAR(record.extra_vram_gb.value_or(0) * 1024, 4, 1.5);
}

TEST_F(MeasureOnHost, FindsAnUnwrittenElementWhoseMemoryHoldsTheRightAnswer) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "The sanitizer's allocator cannot be told to poison";
#endif
  // As if each fresh allocation that is not poisoned were a temporary of the last call.
  struct Lucky : Call {
    explicit Lucky(std::unique_ptr<Call> call) : real(std::move(call)) {}
    void run() override {
      real->run();
      const std::unique_ptr<void, void (*)(void*)> fresh(std::malloc(4096), std::free);
      const volatile auto* bytes = static_cast<const uint8_t*>(fresh.get());
      if (bytes[100] != kPoison || bytes[4000] != kPoison) return;
      std::memset(static_cast<float*>(real->outputs()[0].view.data) + 9, kPoison, sizeof(float));
    }
    std::vector<Buffer> outputs() override { return real->outputs(); }
    void poison() override { real->poison(); }
    void release() override {}

    std::unique_ptr<Call> real;
  };
  struct LuckyProvider : Provider {
    explicit LuckyProvider(Rig& rig) : real(fused_provider(rig)) {}
    std::string backend() const override { return "lucky"; }
    std::unique_ptr<Call> bind(const Problem& problem, std::span<const Buffer> inputs) override {
      return std::make_unique<Lucky>(real->bind(problem, inputs));
    }

    std::unique_ptr<Provider> real;
  };
  const Record record =
      measure(rig, logp_job(16, 100), [this] { return std::make_unique<LuckyProvider>(rig); });
  EXPECT_THAT(record.limitation, HasSubstr("left element 9 of logp unwritten"));
}

TEST_F(MeasureOnHost, TooMuchMemoryCostsOneRow) {
  Job limited = logp_job(64, 32768, "logp-train");
  limited.memory_limit_bytes = 6 << 20;
  for (const Job& job : {limited, logp_job(1 << 24, 1 << 24), logp_job(1LL << 40, 1LL << 40)}) {
    const Record record = run(job);
    EXPECT_EQ(record.status, Status::kOom);
    EXPECT_THAT(record.limitation, HasSubstr("was hit"));
  }
  EXPECT_EQ(run(logp_job(2, 32)).status, Status::kPass);
}

TEST_F(MeasureOnHost, OurSamplerPassesAtEveryKindOfSetting) {
  for (const auto& [temperature, top_k, top_p] : std::vector<std::array<double, 3>>{
           {1, 50, 0.9}, {0.7, 0, 0.5}, {2, 0, 1}, {0, 5, 0.9}, {1, 1, 0}, {1e-4, 5000, 0.99}}) {
    const Params params{{"temperature", temperature}, {"top_k", top_k}, {"top_p", top_p}};
    const Record record =
        run({{"sampling", "fused", {}, {{"batch", 9}, {"vocab", 1001}}, "bfloat16", params},
             "",
             1,
             0,
             1});
    EXPECT_EQ(record.status, Status::kPass) << record.limitation;
    EXPECT_EQ(record.verified_rows, 9);
  }
}

}  // namespace
}  // namespace rollmark::bench
