#include "bench/sweep/discovery.h"

#include <fstream>
#include <string>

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

}  // namespace rollmark::sweep
