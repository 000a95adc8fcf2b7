#include "kernels/suite.h"

#include <cstdlib>

#include "backends/cpu/targets.h"
#include "ops/backends.h"
#include "rollmark/error.h"

namespace rollmark::test {

std::vector<std::string> BackendTest::backends() {
  std::vector<std::string> names = cpu::available_targets();
  names.emplace_back("cuda");
  return names;
}

std::string BackendTest::suffix(const testing::TestParamInfo<std::string>& info) {
  return info.param == "cuda" ? info.param : "cpu_" + info.param;
}

void BackendTest::SetUp() {
  if (GetParam() != "cuda") {
    device() = {};
    cpu::force_target(GetParam());
    ASSERT_EQ(backend_for(device()).name(), "cpu-" + GetParam());
    return;
  }
  device() = {DeviceKind::kCuda};
  try {
    ASSERT_EQ(backend_for(device()).name(), GetParam());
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
