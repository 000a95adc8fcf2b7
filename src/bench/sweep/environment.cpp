#include "bench/sweep/environment.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <fstream>
#include <sstream>

#include "bench/sweep/python.h"
#include "records/json.h"
#include "support/build_info.h"

namespace rollmark::sweep {
namespace {

namespace fs = std::filesystem;

bool has_intel_gpu(const fs::path& root) {
  std::error_code error;
  for (const auto& node : fs::directory_iterator(root / "sys/class/drm", error)) {
    std::string vendor;
    std::ifstream(node.path() / "device/vendor") >> vendor;
    if (vendor == "0x8086") return true;
  }
  return false;
}

/// The value on the first line that starts with `key`, in a file of "key: value" or key="value".
std::string value_in(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (!line.starts_with(key)) continue;
    line.erase(line.find_last_not_of("\" ") + 1);
    return line.erase(0, line.find_first_not_of(" \t:=\"", key.size()));
  }
  return {};
}

std::string operating_system() {
  utsname system{};
  uname(&system);
  const std::string kernel =
      fmt::format("{} {} {}", system.sysname, system.release, system.machine);
  const std::string distribution = value_in("/etc/os-release", "PRETTY_NAME");
  return distribution.empty() ? kernel : distribution + ", " + kernel;
}

size_t hash_of(const fs::path& file) {
  std::ostringstream bytes;
  bytes << std::ifstream(file, std::ios::binary).rdbuf();
  return std::hash<std::string_view>{}(bytes.view());
}

/// Of this program, its libraries and the Python package that was built with it.
size_t hash_of_build() {
  const fs::path& program = real_program();
  const fs::path root = program.parent_path().parent_path();
  size_t sum = hash_of(program);
  std::error_code missing;
  for (const auto& file : fs::directory_iterator(root / "lib", missing)) {
    if (file.path().filename().string().starts_with("librollmark")) sum += hash_of(file);
  }
  for (const auto& file : fs::recursive_directory_iterator(
           root / "python/rollmark", fs::directory_options::follow_directory_symlink, missing)) {
    if (file.path().extension() == ".py" || file.path().extension() == ".so") sum += hash_of(file);
  }
  return sum;
}

template <class Field>
void fill(Field& field, const Field& from) {
  if (field == Field{}) field = from;
}

void fill_device(Environment& merged, const Environment& from) {
  fill(merged.device, from.device);
  fill(merged.device_kind, from.device_kind);
  fill(merged.device_index, from.device_index);
  fill(merged.architecture, from.architecture);
  fill(merged.compute_capability, from.compute_capability);
  fill(merged.memory_gb, from.memory_gb);
  fill(merged.driver, from.driver);
  fill(merged.runtime, from.runtime);
  fill(merged.cpu, from.cpu);
  fill(merged.cpu_threads, from.cpu_threads);
}

}  // namespace

std::vector<DeviceKind> likely_accelerators(const fs::path& root) {
  const auto has = [&](const char* file) {
    std::error_code error;
    return fs::exists(root / file, error);
  };
  std::vector<DeviceKind> kinds;
  // Under WSL every vendor's card is behind /dev/dxg.
  if (has("dev/nvidiactl") || has("proc/driver/nvidia") || has("dev/dxg")) {
    kinds.push_back(DeviceKind::kCuda);
  }
  if (has("dev/kfd")) kinds.push_back(DeviceKind::kRocm);
  if (has("dev/davinci_manager")) kinds.push_back(DeviceKind::kNpu);
  if (has_intel_gpu(root)) kinds.push_back(DeviceKind::kXpu);
  return kinds;
}

Environment merge_environment(Device device, const bench::Greeting& fused,
                              const bench::Greeting& python) {
  Environment merged;
  for (const bench::Greeting* greeting : {&fused, &python}) {
    if (greeting->obstacle.empty()) fill_device(merged, greeting->environment);
    fill(merged.pytorch, greeting->environment.pytorch);
    merged.peers.insert(greeting->environment.peers.begin(), greeting->environment.peers.end());
  }
  fill(merged.device, fmt::format("no {} device", to_string(device.kind)));
  fill(merged.device_kind, std::string(to_string(device.kind)));
  fill(merged.cpu, value_in("/proc/cpuinfo", "model name"));
  merged.os = operating_system();
  merged.compiler = build_info().compiler;
  merged.commit = build_info().commit;
  if (!merged.commit.empty()) merged.dirty = build_info().dirty;
  merged.date = utc_now();
  merged.id = environment_id(merged);
  return merged;
}

void identify_code(PlannedCase& planned, bool ask) {
  static const size_t build =
      build_info().dirty || build_info().commit.empty() ? hash_of_build() : 0;
  size_t sum = build;
  const auto identify = [&](const std::string& place) -> std::optional<Source> {
    if (place.empty()) return std::nullopt;
    Source source;
    if (!ask) return source;
    const Json& answer = ask_python("identify", place);
    from_json(answer["source"], source);
    const std::string& digest = answer["digest"].text();
    if (!digest.empty()) sum += std::hash<std::string>{}(digest);
    return source;
  };
  planned.provider_source = identify(place_of(planned.job.source));
  planned.workload_source = identify(planned.job.workload_file.value_or(""));
  planned.code_digest = sum == 0 ? "" : fmt::format("{:016x}", sum);
}

}  // namespace rollmark::sweep
