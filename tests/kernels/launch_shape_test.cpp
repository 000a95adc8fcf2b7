#include "backends/gpu/launch_shape.h"

#include <gtest/gtest.h>

namespace rollmark::gpu {
namespace {

constexpr Chip kH100{132, 32, kMaxTeam};
constexpr Chip kPortableH100{132, 32, 1};
constexpr Chip kMi300x{304, 64, 1};

template <class Check>
void for_every_job(Check check) {
  for (const Chip& chip : {kH100, kPortableH100, kMi300x, Chip{1, 64, 1}}) {
    for (const int64_t rows : {1L, 2L, 7L, 66L, 132L, 133L, 304L, 305L, 4096L, 1L << 40}) {
      for (const int64_t spans : {0, 1, 2, 3, 16, 17, 63, 126, 256}) {
        SCOPED_TRACE(testing::Message() << chip.processors << " processors of " << chip.lanes
                                        << " lanes, " << rows << " rows, " << spans << " spans");
        check(rows, spans, chip);
      }
    }
  }
}

TEST(LaunchShape, LogpStaysWithinTheChipsLimits) {
  for_every_job([](int64_t rows, int64_t spans, const Chip& chip) {
    const LaunchShape shape = logp_shape(rows, spans, chip);
    EXPECT_GE(shape.warps, 1);
    EXPECT_LE(shape.warps * chip.lanes, kMaxThreads);
    EXPECT_GE(shape.team, 1);
    EXPECT_LE(shape.team, chip.largest_team);
    EXPECT_TRUE(shape.team == 1 || rows * shape.team <= chip.processors);
  });
}

TEST(LaunchShape, SamplerBlocksHaveOneSize) {
  for_every_job([](int64_t rows, int64_t spans, const Chip& chip) {
    const LaunchShape shape = sampler_shape(rows, spans, chip);
    EXPECT_EQ(shape.warps * chip.lanes, kSamplerThreads);
    EXPECT_GE(shape.team, 1);
    EXPECT_LE(shape.team, chip.largest_team);
  });
}

TEST(LaunchShape, OneLongRowGetsATeamOrElseTheLargestBlock) {
  EXPECT_EQ(logp_shape(1, 256, kH100).team, kMaxTeam);
  EXPECT_EQ(logp_shape(1, 256, kPortableH100), (LaunchShape{32}));
  EXPECT_EQ(logp_shape(1, 256, kMi300x), (LaunchShape{16}));
}

TEST(LaunchShape, ARowOfOneSpanGetsOneWarp) {
  EXPECT_EQ(logp_shape(4096, 1, kH100), (LaunchShape{1}));
  EXPECT_EQ(logp_shape(4096, 1, kMi300x), (LaunchShape{1}));
}

}  // namespace
}  // namespace rollmark::gpu
