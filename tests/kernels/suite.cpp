#include "kernels/suite.h"

#include <cstdlib>

#include "backends/common/switches.h"
#include "backends/cpu/targets.h"
#include "ops/backends.h"
#include "rollmark/error.h"

namespace rollmark::test {
namespace {

DeviceKind kind_of(const std::string& parameter) {
  for (const DeviceKind kind : {DeviceKind::kCuda, DeviceKind::kRocm, DeviceKind::kXpu}) {
    if (parameter == to_string(kind)) return kind;
  }
  return DeviceKind::kCpu;
}

std::string expected_name(DeviceKind kind) {
  if (kind == DeviceKind::kRocm) return "hip";
  if (kind == DeviceKind::kXpu) return is_on(kSyclCpuSwitch) ? "sycl-cpu" : "sycl";
  return is_on(kPortableSwitch) ? "cuda-portable" : "cuda";
}

}  // namespace

std::vector<std::string> BackendTest::backends() {
  std::vector<std::string> names = cpu::available_targets();
  names.emplace_back("cuda");
  if constexpr (ROLLMARK_ROCM) names.emplace_back("rocm");
  if constexpr (ROLLMARK_XPU) names.emplace_back("xpu");
  return names;
}

std::string BackendTest::suffix(const testing::TestParamInfo<std::string>& info) {
  return kind_of(info.param) == DeviceKind::kCpu ? "cpu_" + info.param : info.param;
}

void BackendTest::SetUp() {
  device() = {kind_of(GetParam())};
  if (device().kind == DeviceKind::kCpu) {
    cpu::force_target(GetParam());
    ASSERT_EQ(backend_for(device()).name(), "cpu-" + GetParam());
    return;
  }
  try {
    ASSERT_EQ(backend_for(device()).name(), expected_name(device().kind));
  } catch (const Unavailable& error) {
    const char* required = std::getenv("ROLLMARK_REQUIRE_GPU");
    if (required != nullptr && std::string_view(required) == "1") {
      FAIL() << "ROLLMARK_REQUIRE_GPU is set, but " << error.what();
    }
    GTEST_SKIP() << error.what();
  }
}

testing::AssertionResult no_fault(const Fault& fault) {
  return fault.empty() ? testing::AssertionSuccess() : testing::AssertionFailure() << fault;
}

}  // namespace rollmark::test
