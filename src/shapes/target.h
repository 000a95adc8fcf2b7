#pragma once

#include <cstdint>
#include <optional>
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
  /// Parts of the name that its driver reports, and of those of other products with the same
  /// architecture and memory.
  std::vector<std::string> reported_names;
  std::vector<std::string> lookalikes;
};

const std::vector<Target>& targets();

/// Throws InvalidArgument, with the nearest name.
const Target& find_target(std::string_view name);

/// The target that a device is, or null. It goes by architecture and memory, because a slice of a
/// card bears the whole card's name, and some drivers report no product name at all. The name
/// stands in for what a record leaves out.
const Target* target_of(std::string_view device, std::string_view architecture,
                        std::optional<double> memory_gb);

}  // namespace rollmark
