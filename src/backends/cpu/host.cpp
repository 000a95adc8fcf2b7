#include "backends/cpu/host.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <fstream>
#include <map>
#include <vector>

#include "base/variable.h"

namespace rollmark::cpu {
namespace {

using Path = std::filesystem::path;

/// What follows `key` and its separator, on the first line that starts with them.
std::string field(const Path& file, std::string_view key = "") {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(key)) continue;
    const size_t value = line.find_first_not_of(" \t:", key.size());
    if (value != std::string::npos && (key.empty() || value > key.size())) {
      return line.substr(value);
    }
  }
  return {};
}

/// Empty for a missing value, and for "max" and -1, which both mean no limit.
std::optional<int64_t> leading_number(std::string_view text) {
  int64_t value = -1;
  std::from_chars(text.data(), text.data() + text.size(), value);
  return value >= 0 ? std::optional(value) : std::nullopt;
}

std::optional<int64_t> number(const Path& file, std::string_view key = "") {
  return leading_number(field(file, key));
}

/// The folders of this process's group and of its ancestors, since each may set a limit. Some will
/// not exist in a container, which sees its own group at the top.
std::vector<Path> control_groups(const Path& root, const std::string& controller) {
  std::vector<Path> folders;
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string id, names, group; std::getline(lines, id, ':') &&
                                     std::getline(lines, names, ':') &&
                                     std::getline(lines, group);) {
    const bool unified = names.empty();
    if (!unified && ("," + names + ",").find("," + controller + ",") == std::string::npos) continue;
    folders.push_back(root / "sys/fs/cgroup" / (unified ? "" : controller));
    for (const Path& name : Path(group).relative_path()) folders.push_back(folders.back() / name);
  }
  return folders;
}

std::optional<int64_t> memory_limit(const Path& group) {
  const auto limit = number(group / "memory.max");
  return limit ? limit : number(group / "memory.limit_in_bytes");
}

/// Leaves out the file cache, which the kernel gives back before it kills anything.
int64_t memory_in_use(const Path& group) {
  const auto unified = number(group / "memory.current");
  const std::string prefix = unified ? "" : "total_";
  int64_t used = unified ? *unified : number(group / "memory.usage_in_bytes").value_or(0);
  for (const char* cache : {"inactive_file", "active_file"}) {
    used -= number(group / "memory.stat", prefix + cache).value_or(0);
  }
  return std::max<int64_t>(used, 0);
}

int64_t system_memory(const Path& root, std::string_view key, int pages_name) {
  const auto kib = number(root / "proc/meminfo", key);
  return kib ? *kib * 1024 : sysconf(pages_name) * sysconf(_SC_PAGESIZE);
}

}  // namespace

std::string Host::processor_name() const { return field(root_ / "proc/cpuinfo", "model name"); }

std::optional<int> Host::core_mhz() const {
  const auto mhz = number(root_ / "proc/cpuinfo", "cpu MHz");
  return mhz ? std::optional(static_cast<int>(*mhz)) : std::nullopt;
}

int64_t Host::cache_bytes() const {
  std::map<std::string, int64_t> kib_by_sharers;
  for (int core = 0;; ++core) {
    const Path folder = root_ / "sys/devices/system/cpu" / ("cpu" + std::to_string(core));
    if (std::error_code ignored; !std::filesystem::exists(folder, ignored)) break;
    for (int index = 4; index >= 0; --index) {
      const Path cache = folder / "cache" / ("index" + std::to_string(index));
      if (const auto kib = number(cache / "size")) {
        kib_by_sharers[field(cache / "shared_cpu_list")] = *kib;
        break;
      }
    }
  }
  int64_t bytes = 0;
  for (const auto& [sharers, kib] : kib_by_sharers) bytes += kib * 1024;
  return bytes;
}

int64_t Host::memory_bytes() const {
  int64_t bytes = system_memory(root_, "MemTotal", _SC_PHYS_PAGES);
  for (const Path& group : control_groups(root_, "memory")) {
    bytes = std::min(bytes, memory_limit(group).value_or(bytes));
  }
  return bytes;
}

int64_t Host::free_bytes() const {
  int64_t bytes = system_memory(root_, "MemAvailable", _SC_AVPHYS_PAGES);
  for (const Path& group : control_groups(root_, "memory")) {
    if (const auto limit = memory_limit(group)) {
      bytes = std::min(bytes, *limit - memory_in_use(group));
    }
  }
  return std::max<int64_t>(bytes, 0);
}

std::optional<int> Host::core_quota() const {
  std::optional<int> lowest;
  for (const Path& group : control_groups(root_, "cpu")) {
    std::string both = field(group / "cpu.max");
    if (both.empty()) {
      both = field(group / "cpu.cfs_quota_us") + " " + field(group / "cpu.cfs_period_us");
    }
    const int64_t quota = leading_number(both).value_or(0);
    const int64_t period = leading_number(both.substr(both.find(' ') + 1)).value_or(0);
    if (quota == 0 || period == 0) continue;
    const auto cores = static_cast<int>((quota + period - 1) / period);
    lowest = std::min(cores, lowest.value_or(cores));
  }
  return lowest;
}

int usable_cores() {
  static const std::optional<int> quota = Host().core_quota();
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof(allowed), &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  const int64_t asked = leading_number(variable("OMP_NUM_THREADS")).value_or(0);
  const int limit = asked > 0 && asked < cores ? static_cast<int>(asked) : cores;
  return std::min(limit, quota.value_or(cores));
}

}  // namespace rollmark::cpu
