#include "report/compare.h"

#include <cmath>
#include <random>

#include "records/fixtures.h"
#include "records/read.h"

namespace rollmark::report {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using Records = std::vector<Record>;

/// 21 samples, spread evenly over `ms` plus and minus that share of it.
Record taking(double ms, double spread = 0.002) {
  std::vector<double> samples;
  for (int i = -10; i <= 10; ++i) samples.push_back(ms * (1 + spread * i / 10));
  return timed(good_record(), samples);
}

Record with(Record record, void (*change)(Record&)) {
  change(record);
  return record;
}

std::string_view verdict(const Record& base, const Record& current, double threshold = 0.05) {
  return to_string(compare_latency(base, current, threshold).verdict);
}

std::vector<std::string> regressions(const Records& base, const Records& current,
                                     const CompareOptions& options = {}) {
  std::vector<std::string> all;
  for (const Comparison& one : compare(base, current, options)) {
    all.insert(all.end(), one.regressions.begin(), one.regressions.end());
  }
  return all;
}

/// The first line, which must say that the gate has failed.
std::string failure(const Records& base, const Records& current) {
  const std::vector<Comparison> comparisons = compare(base, current, {});
  EXPECT_FALSE(passes_gate(comparisons));
  const std::string markdown = comparison_markdown(comparisons, 0.05);
  return replaced(markdown.substr(0, markdown.find('\n')), " at a threshold of 5%", "");
}

Record ending_in(Status status, const char* dtype = "bfloat16") {
  Record record{.what = good_record().what,
                .status = status,
                .limitation = "Why",
                .environment = good_record().environment};
  record.what.dtype = dtype;
  return record;
}

TEST(Latency, Verdicts) {
  EXPECT_EQ(verdict(taking(1), taking(1.1)), "slower");
  EXPECT_EQ(verdict(taking(1), taking(0.9)), "faster");
  EXPECT_EQ(verdict(taking(1), taking(1.04)), "same");
  EXPECT_EQ(verdict(taking(1), taking(1.1), 0.2), "same");
  EXPECT_EQ(verdict(taking(1, 0.3), taking(1.1, 0.3)), "too noisy");
  EXPECT_EQ(verdict(taking(1, 0.3), taking(1, 0.3)), "too noisy");
  EXPECT_EQ(verdict(taking(1, 0.3), taking(2, 0.3)), "slower");
  EXPECT_EQ(verdict(timed(good_record(), {1}), timed(good_record(), {1.08})), "too noisy");
  EXPECT_EQ(verdict(timed(good_record(), {1}), timed(good_record(), {1.11})), "inconclusive");
  EXPECT_EQ(verdict(timed(good_record(), {1}), timed(good_record(), {0.5})), "too noisy");
}

TEST(Latency, AFewInterruptedSamplesChangeNothing) {
  Record current = taking(1.1);
  current.samples_ms[3] = current.samples_ms[9] = 50;
  EXPECT_EQ(verdict(taking(1), current), "slower");
}

TEST(Latency, TimerJitterIsNoSlowdown) {
  EXPECT_EQ(verdict(taking(0.005, 0), taking(0.00529, 0)), "too noisy");
  EXPECT_EQ(verdict(taking(0.005, 0), taking(0.0055, 0)), "slower");
}

TEST(Latency, AFloorThatMovedAsFarPointsToTheMachine) {
  const auto on = [](const char* kind, double floor_before, double floor_after) {
    Record base = taking(1);
    Record current = taking(1.1);
    base.environment.device_kind = current.environment.device_kind = kind;
    base.floor_ms = floor_before;
    current.floor_ms = floor_after;
    return verdict(base, current);
  };
  EXPECT_EQ(on("cuda", 0.5, 0.55), "too noisy");
  EXPECT_EQ(on("cuda", 0.5, 0.45), "slower");
  EXPECT_EQ(on("cpu", 0.5, 0.45), "too noisy");
  EXPECT_EQ(on("cuda", 0.003, 0.0033), "slower");
}

TEST(Latency, ManySamplesDoNotSteadyAnUnsteadyMachine) {
  Record base = taking(1, 0.2);
  Record current = taking(1.1, 0.2);
  for (Record* record : {&base, &current}) {
    const std::vector<double> some = record->samples_ms;
    for (int i = 0; i < 100; ++i)
      record->samples_ms.insert(record->samples_ms.end(), some.begin(), some.end());
  }
  EXPECT_EQ(verdict(base, current), "too noisy");
}

/// A model of a GPU: each run drifts by 0.7% and up to 0.15 us, and its timer ticks every 32 ns.
Records simulated_run(std::mt19937& random, double slowdown) {
  std::normal_distribution<double> normal;
  std::uniform_real_distribution<double> offset(-0.00015, 0.00015);
  Records run;
  for (int size = 0; size < 24; ++size) {
    const double centre =
        0.005 * std::pow(1.4, size) * slowdown * (1 + 0.007 * normal(random)) + offset(random);
    std::vector<double> samples(20);
    for (double& sample : samples) {
      sample = centre * (1 + 0.005 * normal(random)) + 0.0001 * normal(random);
      sample = std::round(sample / 32e-6) * 32e-6;
    }
    run.push_back(timed(good_record(), samples));
    run.back().what.shape["vocab"] = size;
  }
  return run;
}

TEST(Gate, RarelyAlarmsOnOneBuildAndCatchesTenPercent) {
  std::mt19937 random(1);
  constexpr int kTrials = 200;
  int false_alarms = 0;
  size_t caught = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Records base = simulated_run(random, 1);
    false_alarms += passes_gate(compare(base, simulated_run(random, 1), {})) ? 0 : 1;
    caught += regressions(base, simulated_run(random, 1.1)).size();
  }
  EXPECT_LT(false_alarms, kTrials / 20);
  EXPECT_GT(caught, 0.95 * 24 * kTrials);
}

TEST(Gate, FailsOnEachKindOfRegression) {
  const Record base = good_record();
  const auto after = [&](void (*change)(Record&)) {
    return regressions({base}, {with(base, change)});
  };
  EXPECT_THAT(after([](Record&) {}), IsEmpty());
  EXPECT_THAT(after([](Record& r) { r.what.params["temperature"] = 1.0; }),
              ElementsAre("vanished"));
  EXPECT_THAT(after([](Record& r) { r.workload_source.emplace(); }), ElementsAre("vanished"));
  EXPECT_THAT(after([](Record& r) { r.backend = "x"; }),
              ElementsAre("changed back end (cuda to x)"));
  EXPECT_THAT(after([](Record& r) { r.peak_vram_gb = 1.4; }),
              ElementsAre(HasSubstr("memory (peak")));
  EXPECT_THAT(after([](Record& r) { r.extra_vram_gb = 0.01; }),
              ElementsAre(HasSubstr("memory (extra")));
  EXPECT_THAT(after([](Record& r) { r.extra_vram_gb = 0.001; }), IsEmpty());
  EXPECT_THAT(after([](Record& r) {
                r = {.what = r.what, .status = Status::kBlocked, .limitation = "No GPU"};
              }),
              ElementsAre("lost pass (blocked: No GPU)"));
}

TEST(Gate, NoiseExcusesNoLargeSlowdown) {
  const Record steady = with(taking(1), [](Record& r) { r.what.dtype = "float32"; });
  const std::vector<std::pair<Record, Record>> pairs{
      {timed(good_record(), {0.92}), timed(good_record(), {202})},
      {taking(1), timed(good_record(), {202})},
      {taking(1, 0.9), taking(1.5, 0.9)},
      {with(taking(1), [](Record& r) { r.floor_ms = 0.5; }),
       with(taking(2), [](Record& r) { r.floor_ms = 1; })},
      {taking(1), with(taking(1), [](Record& r) { r.latency_ms = 202; })},
      {taking(1), ending_in(Status::kPass)}};
  for (auto [base, current] : pairs) {
    current.timer = base.timer;
    current.backend = base.backend;
    EXPECT_EQ(failure({steady, base}, {steady, current}),
              "**Inconclusive: 1 of 2 cases may have regressed**: 1 inconclusive, 1 same.");
  }
}

TEST(Gate, DoesNotPassOnNothing) {
  const std::string nothing = "**Inconclusive: no case could be judged**: ";
  const Record blocked = ending_in(Status::kBlocked);
  const Record once = timed(good_record(), {1});
  EXPECT_EQ(failure({blocked}, {blocked}), nothing + "1 still blocked.");
  EXPECT_EQ(failure({blocked}, {good_record()}), nothing + "1 now pass.");
  EXPECT_EQ(failure({once}, {once}), nothing + "1 too noisy.");
  const Records some{blocked, with(taking(1), [](Record& r) { r.what.dtype = "float32"; })};
  EXPECT_TRUE(passes_gate(compare(some, some, {})));
}

TEST(Gate, FailsOnEveryNewFailure) {
  const Record good = good_record();
  const Record failed = ending_in(Status::kFail, "float32");
  for (const Status before : {Status::kBlocked, Status::kOom}) {
    EXPECT_EQ(failure({good, ending_in(before, "float32")}, {good, failed}),
              "**1 of 2 cases regressed**: 1 now fails, 1 same.");
  }
  EXPECT_EQ(failure({good}, {good, failed}),
            "**1 of 2 cases regressed**: 1 new and fails, 1 same.");
  EXPECT_THAT(regressions({good, failed}, {good, failed}), IsEmpty());
}

TEST(Gate, FailsOnARunnerThatLostItsGpu) {
  const Record good = good_record();
  Record lost = ending_in(Status::kBlocked);
  lost.environment.device = "no cuda device";
  lost.environment.date = "2027-01-01T00:00:00Z";
  EXPECT_EQ(failure({good}, {lost}), "**1 of 1 case regressed**: 1 lost pass.");
  EXPECT_EQ(failure({good}, {good, lost}), "**1 of 2 cases regressed**: 1 lost pass, 1 new.");
  const Record mended = with(good, [](Record& r) { r.environment.date = "2028-01-01T00:00:00Z"; });
  EXPECT_THAT(regressions({good}, {lost, mended}), IsEmpty());
}

TEST(Gate, TellsTheRecordedRunsOfOneBuildFromSlowerOnes) {
  if (!std::filesystem::exists("trials")) GTEST_SKIP() << "there is no trials folder";
  const auto runs_in = [](const std::string& folder) {
    std::vector<Records> runs;
    for (const auto& file : std::filesystem::directory_iterator("trials/h100/gate/" + folder)) {
      runs.push_back(read_records({file.path()}).records);
    }
    EXPECT_GE(runs.size(), 2);
    return runs;
  };
  const std::vector<Records> same = runs_in("same");
  const std::vector<Records> slower = runs_in("slower");
  for (const Records& base : same) {
    for (const Records& run : same) EXPECT_TRUE(passes_gate(compare(base, run, {})));
    for (const Records& run : slower)
      EXPECT_THAT(regressions(base, run), testing::Contains("slower"));
  }
}

TEST(Gate, NewCasesAndRegainedPassesAreWelcome) {
  const Record oom = with(good_record(), [](Record& r) { r.status = Status::kOom; });
  const Record other = with(good_record(), [](Record& r) { r.what.dtype = "float32"; });
  EXPECT_THAT(regressions({oom}, {good_record(), other}), IsEmpty());
}

TEST(Gate, TakesTheLatestRecordOfACase) {
  const Record later =
      with(taking(2), [](Record& r) { r.environment.date = "2027-01-01T00:00:00Z"; });
  EXPECT_THAT(regressions({taking(1)}, {later, taking(1)}), ElementsAre("slower"));
  EXPECT_THAT(regressions({taking(1)}, {taking(2), taking(1)}), IsEmpty());
}

TEST(Gate, KeepsDevicesAndTimersApartUnlessAsked) {
  const Record gpu = taking(1);
  const Record cpu =
      with(taking(9), [](Record& r) { r.environment.device = "CPU", r.backend = "cpu-avx2"; });
  const Record host = with(gpu, [](Record& r) { r.timer = "host"; });
  EXPECT_THAT(regressions({gpu, cpu}, {cpu, gpu}), IsEmpty());
  EXPECT_THAT(refusal([&] { regressions({gpu}, {cpu}); }), HasSubstr("--allow-different-devices"));
  EXPECT_THAT(refusal([&] { regressions({gpu}, {host}); }), HasSubstr("--allow-different-timers"));
  EXPECT_THAT(regressions({gpu}, {cpu}, {.allow_different_devices = true}), ElementsAre("slower"));
  EXPECT_THAT(regressions({gpu}, {host}, {.allow_different_timers = true}), IsEmpty());
}

TEST(Gate, PairsOnItsOwnDeviceOrElseWithTheLatestOfAny) {
  const auto on = [](const char* device, const char* date) {
    Record record = good_record();
    record.environment.device = device;
    record.environment.date = date;
    return record;
  };
  const Records base{on("A", "2027-01-01T00:00:00Z"), on("Gone", "2027-01-01T00:00:00Z")};
  const Records current{on("C", "2027-01-03T00:00:00Z"), on("B", "2027-01-03T00:00:00Z"),
                        on("A", "2027-01-02T00:00:00Z")};
  const auto pairs = compare(base, current, {.allow_different_devices = true});
  ASSERT_EQ(pairs.size(), 3);
  EXPECT_EQ(pairs[0].current, &current[2]);
  EXPECT_EQ(pairs[1].current, &current[1]);
  EXPECT_EQ(pairs[2].base, nullptr);
}

TEST(Gate, PairsAnImportedRecordByItsShape) {
  const Records base{
      {.what = {"logp", "fused", {}, good_record().what.shape},
       .status = Status::kPass,
       .latency_ms = 1,
       .imported_from = "RL-Kernel",
       .environment = {.device = "Toy GPU"},
       .unknown = {{"reported_latency_std_ms", "0.01"}, {"reported_repeat_iterations", "10"}}}};
  const Records current{taking(0.5)};
  EXPECT_THAT(comparison_markdown(compare(base, current, {.allow_different_timers = true}), 0.05),
              HasSubstr("| faster; unverified (imported) |"));
  EXPECT_EQ(compare(current, base, {.allow_different_timers = true})[0].current, base.data());
}

TEST(Markdown, NamesTheVersionsOfAUsersKernel) {
  Record base = taking(1);
  Record current = taking(2);
  base.provider_source = {.name = "my*lib", .version = "1.2"};
  current.provider_source = {.name = "my*lib", .commit = "0123456789abc", .dirty = true};
  EXPECT_THAT(failure({base}, {current}),
              testing::EndsWith("BASE ran my\\*lib 1.2. NEW ran my\\*lib 0123456789 (dirty)."));
}

TEST(Markdown, KeepsUsersTextInItsCell) {
  const Records base{with(taking(1), [](Record& r) { r.what.model = "a|<script>\nb"; })};
  const Records current{
      with(base[0], [](Record& r) { r.status = Status::kFail, r.limitation = "|*\n"; })};
  const std::string markdown = comparison_markdown(compare(base, current, {}), 0.05);
  EXPECT_THAT(markdown, HasSubstr("a\\|&lt;script&gt; b"));
  EXPECT_THAT(markdown, HasSubstr("| **lost pass (fail: \\|\\* )** |\n"));
}

}  // namespace
}  // namespace rollmark::report
