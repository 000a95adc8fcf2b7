#pragma once

#include "kernels/linear_call.h"
#include "kernels/suite.h"
#include "ops/backends.h"
#include "rollmark/error.h"

namespace rollmark::test {

/// A machine with no BLAS, or a port with no matrix product, can still test every other op.
class LinearTest : public BackendTest {
  void SetUp() override {
    BackendTest::SetUp();
    if (IsSkipped() || HasFatalFailure() || device().kind == DeviceKind::kCuda) return;
    try {
      backend_for(device()).head().library();
    } catch (const Unavailable& error) {
      GTEST_SKIP() << error.what();
    }
  }
};

// On Hopper, a 16-bit weight takes the fused path if its rows are a multiple of 16 bytes.
inline constexpr int64_t kFusedHidden = 72;
inline constexpr int64_t kOddHidden = 100;
inline constexpr std::array kHiddenSizes{kFusedHidden, kOddHidden};

inline bool on_hopper() {
  return backend_for(device()).name() == "cuda" && runtime().info().compute_capability == "9.0";
}

inline LinearCall with_bias(LinearCall call, DType dtype) {
  call.bias.emplace(dtype, normal_rows(1, call.weight.rows(), 1));
  return call;
}

}  // namespace rollmark::test
