// The environment variables that choose which kernels run. docs/devices.md describes them.
#pragma once

#include <array>
#include <string>

#include "base/variable.h"
#include "rollmark/error.h"

namespace rollmark {

inline constexpr const char* kPortableSwitch = "ROLLMARK_PORTABLE";
inline constexpr const char* kSyclCpuSwitch = "ROLLMARK_SYCL_CPU";
inline constexpr const char* kSyclLanesSwitch = "ROLLMARK_SYCL_LANES";
/// A record's command repeats those that are set.
inline constexpr std::array kSwitches{kPortableSwitch, kSyclCpuSwitch, kSyclLanesSwitch};

/// Throws Unavailable for a value that could mean either.
inline bool is_on(const char* name) {
  const std::string value = variable(name);
  if (value.empty() || value == "0" || value == "1") return value == "1";
  throw Unavailable(std::string(name) + " must be 0 or 1, got " + value);
}

}  // namespace rollmark
