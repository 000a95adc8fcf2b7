#include "bench/sweep/environment.h"

#include <gmock/gmock.h>

#include "bench/sweep/privacy.h"
#include "support/files.h"

namespace rollmark::sweep {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr Device kCuda{DeviceKind::kCuda};

TEST(Environment, OursComesFirstAndPythonAddsTheRest) {
  const bench::Greeting fused{.environment = {.device = "Card", .runtime = "CUDA 13.0"}};
  const bench::Greeting python{.environment = {.device = "Card",
                                               .driver = "580.1",
                                               .runtime = "CUDA 12.8",
                                               .pytorch = "2.11.0",
                                               .peers = {{"triton", "3.6"}}}};
  const Environment merged = merge_environment(kCuda, fused, python);
  EXPECT_EQ(merged.runtime, "CUDA 13.0");
  EXPECT_EQ(merged.driver, "580.1");
  EXPECT_EQ(merged.peers.at("triton"), "3.6");
  EXPECT_THAT(merged.id, HasSubstr("2.11.0"));
  EXPECT_THAT(merged.os, HasSubstr("Linux"));
}

TEST(Environment, AMissingDeviceIsNotNamedAfterAnother) {
  const bench::Greeting python{.obstacle = "No GPU.",
                               .environment = {.device = "A CPU", .pytorch = "2.11.0"}};
  const Environment merged = merge_environment(kCuda, {.obstacle = "Not built."}, python);
  EXPECT_EQ(merged.device, "no cuda device");
  EXPECT_EQ(merged.device_kind, "cuda");
  EXPECT_EQ(merged.pytorch, "2.11.0");
}

TEST(Discovery, GoesByTheFilesOfDrivers) {
  const std::filesystem::path root = testing::TempDir() + "root-" + std::to_string(getpid());
  replace_file(root / "sys/class/drm/card0/device/vendor", "0x1a03\n");
  EXPECT_THAT(likely_accelerators(root), ElementsAre());
  replace_file(root / "sys/class/drm/card1/device/vendor", "0x8086\n");
  replace_file(root / "dev/nvidiactl", "");
  EXPECT_THAT(likely_accelerators(root), ElementsAre(DeviceKind::kCuda, DeviceKind::kXpu));
  std::filesystem::remove_all(root);
}

TEST(Privacy, PathsInALimitationKeepTheirLastNameOnly) {
  EXPECT_EQ(without_private_paths("File \"/srv/team/x.py\", line 3 (/opt/a/lib.so: no)"),
            "File \"x.py\", line 3 (lib.so: no)");
  EXPECT_EQ(without_private_paths("in /srv/my team/x.py", {"/srv/my team"}), "in x.py");
  EXPECT_EQ(without_private_paths("in /srv/team, or /srv/teams/y", {"/srv/team"}), "in ..., or y");
}

TEST(Privacy, OtherSlashesStay) {
  const std::string text = "3 GB/s, a / b, /dev/kfd, docs/x.md, https://pytorch.org/get-started/";
  EXPECT_EQ(without_private_paths(text), text);
}

}  // namespace
}  // namespace rollmark::sweep
