#include "ops/backends.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <filesystem>
#include <mutex>

#include "backends/common/switches.h"
#include "backends/cpu/cpu_backend.h"
#include "rollmark/error.h"

namespace rollmark {
namespace {

constexpr int kKinds = static_cast<int>(DeviceKind::kNpu) + 1;
constexpr int kMaxDevices = 64;

bool takes_portable_path(DeviceKind kind) {
  return kind == DeviceKind::kCuda && is_on(kPortableSwitch);
}

std::string why_missing(DeviceKind kind) {
  if (takes_portable_path(kind)) {
    return "the cuda-portable back end that ROLLMARK_PORTABLE asks for is not built: `make test` "
           "builds it on a machine with an NVIDIA GPU and nvcc on the PATH";
  }
  if (kind == DeviceKind::kCuda) {
    return "the cuda back end is not built: build again on a machine with an NVIDIA GPU and nvcc "
           "12.8 or later on the PATH";
  }
  if (kind == DeviceKind::kRocm) {
    return "the rocm back end is not built: build again with ROCm installed, as docs/devices.md "
           "shows";
  }
  if (kind == DeviceKind::kXpu) {
    return "the xpu back end is not built: build again with oneAPI installed, as docs/devices.md "
           "shows";
  }
  return "Rollmark has no kernels for " + std::string(to_string(kind)) + " devices";
}

// Plug-ins lie beside this library, wherever it was installed or copied to.
std::filesystem::path plugin_path(DeviceKind kind) {
  Dl_info self{};
  dladdr(reinterpret_cast<void*>(&device_count), &self);
  return std::filesystem::path(self.dli_fname)
      .replace_filename("librollmark_" + std::string(to_string(kind)) +
                        (takes_portable_path(kind) ? "_portable.so" : ".so"));
}

const Plugin& plugin_for(DeviceKind kind) {
  static constexpr Plugin kCpu{[] { return 1; }, [](int) { return cpu::open_backend(); }};
  if (kind == DeviceKind::kCpu) return kCpu;
  const std::string name(to_string(kind));
  const std::filesystem::path path = plugin_path(kind);
  if (!std::filesystem::exists(path)) throw Unavailable(why_missing(kind));
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* plugin = library != nullptr ? dlsym(library, "rollmark_plugin") : nullptr;
  if (plugin == nullptr) {
    // The loader's message starts with a private path, and this one may end up in a record.
    std::string cause = dlerror();
    if (cause.starts_with(path.string())) cause.erase(0, path.parent_path().string().size() + 1);
    throw Unavailable("the " + name + " back end does not load (" + cause + "): build it again");
  }
  return *static_cast<const Plugin*>(plugin);
}

}  // namespace

int device_count(DeviceKind kind) { return plugin_for(kind).device_count(); }

Backend& backend_for(Device device) {
  // Never destroyed: a driver may be gone by the time that static destructors run.
  static std::array<std::array<std::atomic<Backend*>, kMaxDevices>, kKinds> opened{};
  static std::mutex opening;

  const auto missing = [&] {
    return Unavailable("there is no device " + std::string(to_string(device.kind)) + ":" +
                       std::to_string(device.index) + ": this machine has " +
                       std::to_string(device_count(device.kind)) + ", numbered from 0");
  };
  if (device.index < 0 || device.index >= kMaxDevices) throw missing();
  std::atomic<Backend*>& slot = opened.at(static_cast<int>(device.kind)).at(device.index);
  if (Backend* backend = slot.load()) return *backend;

  const std::lock_guard lock(opening);
  if (slot.load() == nullptr) {
    if (device.index >= device_count(device.kind)) throw missing();
    slot.store(plugin_for(device.kind).open(device.index).release());
  }
  return *slot.load();
}

}  // namespace rollmark
