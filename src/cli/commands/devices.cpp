#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include "bench/sweep/environment.h"
#include "bench/sweep/reproduce.h"
#include "cli/commands.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

void show_line(std::string_view label, const std::string& text) {
  if (!text.empty()) print(fmt::format("  {:<15} {}\n", label, on_one_line(text)));
}

void show_hardware(const sweep::Workers& workers) {
  const Environment& environment = workers.environment();
  show_line("architecture", environment.architecture);
  if (environment.memory_gb) {
    show_line("memory", fmt::format("{:.1f} GiB, {:.1f} GiB free", *environment.memory_gb,
                                    sweep::gibibytes(workers.free_bytes().value_or(0))));
  }
  show_line("driver", environment.driver);
  show_line("runtime", environment.runtime);
  show_line("PyTorch", environment.pytorch);
  show_line("environment", environment.id);
  if (workers.device_count() > 1) {
    show_line("devices", fmt::format("{1}:0 to {1}:{0}; --device shows another",
                                     workers.device_count() - 1, to_string(workers.device().kind)));
  }
}

void show_providers(sweep::Workers& workers) {
  // By provider, then by obstacle. The empty obstacle sorts first.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> workloads;
  for (const std::string& workload : bench::workload_names()) {
    for (const std::string& provider : bench::providers_of(workload)) {
      workloads[provider][workers.obstacle({workload, provider})].push_back(workload);
    }
  }
  for (const auto& [provider, by_obstacle] : workloads) {
    for (const auto& [obstacle, names] : by_obstacle) {
      show_line(provider, fmt::format("{}: {}", obstacle.empty() ? "ready" : "blocked",
                                      fmt::join(names, ", ")));
      show_line("", obstacle);
    }
  }
}

void show_device(Device device) {
  sweep::Workers workers(device, false);
  print(fmt::format("{}: {}\n", sweep::device_argument(workers.device()),
                    on_one_line(workers.environment().device)));
  if (workers.has_device()) show_hardware(workers);
  show_providers(workers);
  print("\n");
}

}  // namespace

int devices_command(std::optional<Device> device) {
  show_device(device.value_or(Device{}));
  if (device) return kExitDone;
  const std::vector<DeviceKind> likely = sweep::likely_accelerators();
  for (const DeviceKind kind :
       {DeviceKind::kCuda, DeviceKind::kRocm, DeviceKind::kXpu, DeviceKind::kNpu}) {
    // Without a driver, the C++ worker alone is asked, which starts at once.
    const std::string obstacle =
        std::ranges::count(likely, kind) > 0
            ? ""
            : sweep::RemoteWorker(sweep::fused_worker({kind})).greeting().obstacle;
    if (obstacle.empty()) {
      show_device({kind});
      continue;
    }
    print(fmt::format("{}: no driver found\n", to_string(kind)));
    show_line(sweep::kFused, "blocked: " + obstacle);
  }
  return kExitDone;
}

}  // namespace rollmark::cli
