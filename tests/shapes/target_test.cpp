#include "shapes/target.h"

#include <gmock/gmock.h>

#include "support/refusal.h"

namespace rollmark {
namespace {

using testing::HasSubstr;

TEST(Targets, EachLeavesRoomForItsDriver) {
  for (const Target& target : targets()) {
    EXPECT_LT(target.usable_bytes, target.memory_gb << 30) << target.name;
    EXPECT_GT(target.usable_bytes, (target.memory_gb << 30) / 10 * 9) << target.name;
  }
}

TEST(Targets, ACardIsKnownByItsArchitectureAndMemory) {
  EXPECT_EQ(target_of("NVIDIA H100 80GB HBM3", "Hopper", 79.18), &find_target("H100"));
  EXPECT_EQ(target_of("NVIDIA H200", "", std::nullopt), &find_target("h200"));
  EXPECT_EQ(target_of("NVIDIA H200", "Hopper", 139.8), &find_target("h200"));
  EXPECT_EQ(target_of("AMD Radeon Graphics", "CDNA 3", 191.98), &find_target("mi300x"));
  EXPECT_EQ(target_of("Ascend910B3", "Ascend 910B", 60.96), &find_target("atlas-900-a2"));
  EXPECT_EQ(target_of("Intel(R) Data Center GPU Max 1100", "Xe-HPC", 48), &find_target("max-1100"));
}

TEST(Targets, ASliceOrASiblingIsNotTheCard) {
  EXPECT_EQ(target_of("NVIDIA H100 80GB HBM3 MIG 1g.10gb", "Hopper", 9.75), nullptr);
  EXPECT_EQ(target_of("Ascend910B4", "Ascend 910B", 29.5), nullptr);
  EXPECT_EQ(target_of("AMD Radeon Graphics", "CDNA 3", 256), nullptr);
  EXPECT_EQ(target_of("NVIDIA A100-SXM4-80GB", "Ampere", 79.25), nullptr);
  EXPECT_EQ(target_of("NVIDIA H100 PCIe", "Hopper", 79.18), nullptr);
  EXPECT_EQ(target_of("NVIDIA GH200 144G HBM3e", "Hopper", 142), nullptr);
  EXPECT_EQ(target_of("NVIDIA Graphics Device", "Hopper", std::nullopt), nullptr);
}

TEST(Targets, AMistypedNameSuggestsTheNearest) {
  EXPECT_THAT(refusal([] { find_target("mi300"); }), HasSubstr("did you mean mi300x?"));
  EXPECT_THAT(refusal([] { find_target("h010"); }), HasSubstr("did you mean h100?"));
  EXPECT_THAT(refusal([] { find_target("tpu"); }), HasSubstr(": choose from "));
}

}  // namespace
}  // namespace rollmark
