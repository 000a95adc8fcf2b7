#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace rollmark {

/// A device that runs are planned for, and that the dashboard keeps a place for.
struct Target {
  std::string name;  ///< As --target takes it: "h100".
  std::string device;
  std::string architecture;
  std::string runtime;
  std::string device_kind;  ///< As --device takes it: "cuda".
  int64_t memory_gb = 0;    ///< As sold.
  int64_t usable_bytes = 0;
  /// The name that the driver reports holds one of these, in any letter case.
  std::vector<std::string> reported_names;

  bool is(std::string_view reported_name) const;
};

const std::vector<Target>& targets();

/// Throws InvalidArgument, with the nearest name.
const Target& find_target(std::string_view name);

}  // namespace rollmark
