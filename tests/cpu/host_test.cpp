#include "backends/cpu/host.h"

#include <gtest/gtest.h>

#include <cstdlib>

#include "base/variable.h"
#include "support/scratch_folder.h"

namespace rollmark::cpu {
namespace {

class HostFiles : public testing::Test {
 protected:
  HostFiles() { root.write("proc/meminfo", "MemTotal:  1000 kB\nMemAvailable:  800 kB\n"); }

  ScratchFolder root;
  Host host{root.path()};
};

TEST_F(HostFiles, WithoutLimitsTheSystemDecides) {
  root.write("proc/self/cgroup", "0::/job\n");
  root.write("sys/fs/cgroup/job/memory.max", "max\n");
  root.write("sys/fs/cgroup/job/cpu.max", "max 100000\n");
  EXPECT_EQ(host.memory_bytes(), 1000 * 1024);
  EXPECT_EQ(host.free_bytes(), 800 * 1024);
  EXPECT_EQ(host.core_quota(), std::nullopt);
}

TEST_F(HostFiles, AnAncestorsLimitCountsAndFileCacheIsFree) {
  root.write("proc/self/cgroup", "0::/pod/job\n");
  root.write("sys/fs/cgroup/pod/memory.max", "5000\n");
  root.write("sys/fs/cgroup/pod/memory.current", "4000\n");
  root.write("sys/fs/cgroup/pod/memory.stat", "anon 3700\ninactive_file 100\nactive_file 200\n");
  root.write("sys/fs/cgroup/pod/cpu.max", "250000 100000\n");
  root.write("sys/fs/cgroup/pod/job/cpu.max", "800000 100000\n");
  EXPECT_EQ(host.memory_bytes(), 5000);
  EXPECT_EQ(host.free_bytes(), 1300);
  EXPECT_EQ(host.core_quota(), 3);
}

TEST_F(HostFiles, VersionOneInAContainerThatSeesItsGroupAtTheTop) {
  root.write("proc/self/cgroup", "4:memory:/docker/a\n3:cpuset:/\n2:cpu,cpuacct:/docker/a\n");
  root.write("sys/fs/cgroup/memory/memory.limit_in_bytes", "5000\n");
  root.write("sys/fs/cgroup/memory/memory.usage_in_bytes", "4000\n");
  root.write("sys/fs/cgroup/memory/memory.stat", "inactive_file 1\ntotal_inactive_file 500\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "50000\n");
  root.write("sys/fs/cgroup/cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(host.free_bytes(), 1500);
  EXPECT_EQ(host.core_quota(), 1);
  root.write("sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(host.core_quota(), std::nullopt);
}

TEST_F(HostFiles, EachLastLevelCacheCountsOnce) {
  for (const int core : {0, 1, 2}) {
    const std::string cache = "sys/devices/system/cpu/cpu" + std::to_string(core) + "/cache/";
    root.write(cache + "index2/size", "1024K\n");
    root.write(cache + "index3/size", "32768K\n");
    root.write(cache + "index3/shared_cpu_list", core < 2 ? "0-1\n" : "2\n");
  }
  EXPECT_EQ(host.cache_bytes(), 64 << 20);
}

TEST_F(HostFiles, ProcessorNameAndClock) {
  root.write("proc/cpuinfo", "model\t\t: 2\nmodel name\t: Some CPU\ncpu MHz\t\t: 2596.12\n");
  EXPECT_EQ(host.processor_name(), "Some CPU");
  EXPECT_EQ(host.core_mhz(), 2596);
}

TEST(UsableCores, FollowOmpNumThreadsWhereItIsAPositiveNumber) {
  const std::string before = variable("OMP_NUM_THREADS");
  const auto cores_with = [](const char* value) {
    setenv("OMP_NUM_THREADS", value, 1);
    return usable_cores();
  };
  const int all = cores_with("");
  for (const char* one : {"1", "1,4"}) EXPECT_EQ(cores_with(one), 1) << one;
  for (const char* other : {"0", "-1", "many", "100000"})
    EXPECT_EQ(cores_with(other), all) << other;
  cores_with(before.c_str());
}

}  // namespace
}  // namespace rollmark::cpu
