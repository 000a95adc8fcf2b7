#pragma once

#include <gtest/gtest.h>

#include "kernels/logits.h"
#include "kernels/verdict.h"

namespace rollmark::test {

/// The parameter is a kind of GPU ("cuda"; "rocm" and "xpu" where they are built), or one of this
/// processor's Highway targets.
class BackendTest : public testing::TestWithParam<std::string> {
 public:
  static std::vector<std::string> backends();
  /// Ends the test's name in the back end's.
  static std::string suffix(const testing::TestParamInfo<std::string>& info);

 protected:
  void SetUp() override;
};

testing::AssertionResult no_fault(const Fault& fault);

}  // namespace rollmark::test

/// Runs a suite's TEST_Ps on every back end. One whose name starts with `Large` is too heavy for
/// compute-sanitizer.
#define ON_EVERY_BACKEND(Name) \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::ValuesIn(BackendTest::backends()), BackendTest::suffix)

/// Declares such a suite, where it needs no set-up of its own.
#define KERNEL_SUITE(Name)                                           \
  using Name = BackendTest; /* NOLINT(bugprone-macro-parentheses) */ \
  ON_EVERY_BACKEND(Name)

/// Ends the test at its first fault, which keeps the log of a broken kernel short enough to read.
#define ASSERT_NO_FAULT(fault) ASSERT_TRUE(no_fault(fault))
