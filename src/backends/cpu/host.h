#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

namespace rollmark::cpu {

/// What Linux says of the machine and of this process's control groups, version 1 or 2.
class Host {
 public:
  /// `root` holds proc/ and sys/.
  explicit Host(std::filesystem::path root = "/") : root_(std::move(root)) {}

  /// Empty if the system does not say.
  std::string processor_name() const;
  std::optional<int> core_mhz() const;
  /// The last-level caches of all cores together; 0 if the system does not say.
  int64_t cache_bytes() const;
  /// The machine's memory, or the control group's limit if that is lower.
  int64_t memory_bytes() const;
  /// What both the system and the control group can still give, reclaimable cache included.
  int64_t free_bytes() const;
  /// The control group's processor time in cores, rounded up.
  std::optional<int> core_quota() const;

 private:
  std::filesystem::path root_;
};

/// The cores that the calling thread's affinity, the process's quota and OMP_NUM_THREADS allow.
int usable_cores();

}  // namespace rollmark::cpu
