#include "bench/worker/timing.h"

#include <gmock/gmock.h>

#include <chrono>
#include <cmath>
#include <thread>
#include <utility>

#include "bench/worker/floor.h"
#include "simulated_rig.h"

namespace rollmark::bench {
namespace {

using testing::DoubleEq;
using testing::Each;

void sleep_ms(int ms) { std::this_thread::sleep_for(std::chrono::milliseconds(ms)); }

TEST(Timing, TakesTheCountsGivenAndLeavesPreparationOut) {
  SimulatedRig rig;
  const Timed timed{[&] { rig.runtime().advance(100); }, [&] { rig.runtime().advance(2); }};
  const Timing timing = time_calls(rig, timed, {.warmup = 3, .repeat = 7});
  EXPECT_EQ(timing.warmup, 3);
  EXPECT_EQ(timing.samples_ms.size(), 7);
  EXPECT_THAT(timing.samples_ms, Each(DoubleEq(2)));
  EXPECT_GE(rig.flushes, 7);
  EXPECT_EQ(rig.flushes, std::ssize(rig.runtime().holds));
}

TEST(Timing, TakesTenSamplesWithNoTimeToSpareAndAHundredWithPlenty) {
  SimulatedRig rig;
  const Timed timed{[] {}, [] {}};
  EXPECT_EQ(time_calls(rig, timed, {.sampling_ms = 0}).samples_ms.size(), 10);
  EXPECT_EQ(time_calls(rig, timed, {.sampling_ms = 1e9}).samples_ms.size(), 100);
}

TEST(Timing, RetakesASampleWhoseLaunchOutlastedTheHold) {
  SimulatedRig rig;
  time_calls(rig, {[] {}, [] { sleep_ms(1); }}, {.warmup = 0, .repeat = 1});
  EXPECT_LT(rig.runtime().holds.front(), 1);
  EXPECT_GT(rig.runtime().holds.back(), 1);
}

TEST(Timing, BoundsTheHoldAndSaysWhenThatWasTooShort) {
  SimulatedRig rig;
  const Timing timing = time_calls(rig, {[] {}, [] { sleep_ms(12); }}, {.warmup = 0, .repeat = 2});
  EXPECT_TRUE(timing.includes_host);
  EXPECT_THAT(rig.runtime().holds, Each(testing::Le(10)));
}

// Calls in a row, each as long as `call_ms` says for its start. Returns when the warm-up ends.
double settle(Settling& settling, const std::function<double(double)>& call_ms) {
  double now_ms = 0;
  while (!settling.is_over()) {
    const double ms = call_ms(now_ms);
    settling.add(ms, now_ms += ms);
  }
  return now_ms;
}

TEST(Settling, EndsAtItsLeastTimeIfTheCallIsSteady) {
  Settling settling(200);
  EXPECT_EQ(settle(settling, [](double now) { return now == 100 ? 20 : 10; }), 200);
  EXPECT_TRUE(settling.is_settled());
}

TEST(Settling, OutlastsASlowStart) {
  Settling settling(200);
  EXPECT_GT(settle(settling, [](double now) { return now < 150 ? 12.7 : 10; }), 200);
  EXPECT_TRUE(settling.is_settled());
}

TEST(Settling, GoesOnWhileTheTimeFalls) {
  Settling settling(200);
  EXPECT_GT(settle(settling, [](double now) { return std::max(10 - now / 60, 1.0); }), 540);
  EXPECT_TRUE(settling.is_settled());
}

TEST(Settling, GivesUpOnATimeThatKeepsChanging) {
  Settling settling(200);
  EXPECT_NEAR(settle(settling, [](double now) { return std::exp(-now / 400); }), 1020, 20);
  EXPECT_FALSE(settling.is_settled());
}

TEST(Floor, MovesTheBytesOfEachStepAndNoMore) {
  SimulatedRig rig;
  const auto bytes_moved = [&](const std::vector<Traffic>& steps) {
    return std::lround(1e6 * measure_floor(rig, plain_passes(rig, steps), 1));
  };
  EXPECT_EQ(bytes_moved({{10001, 4}}), 10001);
  EXPECT_EQ(bytes_moved({{2000, 1000}}), 3000);
  EXPECT_EQ(bytes_moved({{1000, 0}, {1000, 1000}}), 3000);
}

TEST(Floor, IsMeasuredAgainWhenAKernelSeemsToBeatIt) {
  SimulatedRig rig;
  // A call with no flush since the last one is the warm-up of a new attempt.
  int attempts = 0;
  int flushes = rig.flushes;
  const Work disturbed = [&](const Execution&) {
    if (std::exchange(flushes, rig.flushes) == rig.flushes) ++attempts;
    rig.runtime().advance(attempts < 3 ? 5 : 1);
  };
  EXPECT_EQ(measure_floor(rig, disturbed, 1.05), 1);
}

}  // namespace
}  // namespace rollmark::bench
