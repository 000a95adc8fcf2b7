#include <fmt/ranges.h>

#include <algorithm>
#include <iostream>
#include <map>

#include "bench/sweep/crew.h"
#include "bench/sweep/discovery.h"
#include "bench/sweep/launch.h"
#include "bench/sweep/reproduce.h"
#include "bench/workload.h"
#include "cli/values.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

void show_line(std::string_view label, const std::string& text) {
  if (!text.empty()) std::cout << fmt::format("  {:<14}{}\n", label, on_one_line(text));
}

void show_hardware(const sweep::Crew& crew) {
  const Environment& environment = crew.environment();
  show_line("architecture", environment.architecture);
  if (environment.memory_gb) {
    show_line("memory", fmt::format("{:.1f} GiB, {:.1f} GiB free", *environment.memory_gb,
                                    sweep::gibibytes(crew.free_bytes().value_or(0))));
  }
  show_line("driver", environment.driver);
  show_line("runtime", environment.runtime);
  show_line("PyTorch", environment.pytorch);
  show_line("environment", environment.id);
  if (crew.device_count() > 1) {
    show_line("devices", fmt::format("{1}:0 to {1}:{0}; --device shows another",
                                     crew.device_count() - 1, to_string(crew.device().kind)));
  }
}

void show_providers(sweep::Crew& crew) {
  // By provider, then by obstacle. The empty obstacle sorts first.
  std::map<std::string, std::map<std::string, std::vector<std::string>>> workloads;
  for (const std::string& workload : bench::workload_names()) {
    for (const std::string& provider : bench::providers_of(workload)) {
      workloads[provider][crew.obstacle({workload, provider})].push_back(workload);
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
  sweep::Crew crew(device, false);
  std::cout << fmt::format("{}: {}\n", sweep::device_argument(crew.device()),
                           on_one_line(crew.environment().device));
  if (crew.has_device()) show_hardware(crew);
  show_providers(crew);
  std::cout << '\n' << std::flush;
}

/// Asks the C++ worker alone, which starts at once.
std::string back_end_obstacle(DeviceKind kind) {
  return sweep::RemoteWorker(sweep::fused_worker({kind})).greeting().obstacle;
}

int devices(const Arguments& arguments) {
  if (const std::optional<Device> device = read_device(arguments)) {
    show_device(*device);
    return kExitDone;
  }
  show_device({});
  const std::vector<DeviceKind> likely = sweep::likely_accelerators();
  for (const DeviceKind kind :
       {DeviceKind::kCuda, DeviceKind::kRocm, DeviceKind::kXpu, DeviceKind::kNpu}) {
    const std::string obstacle =
        std::ranges::count(likely, kind) > 0 ? "" : back_end_obstacle(kind);
    if (obstacle.empty()) {
      show_device({kind});
      continue;
    }
    std::cout << to_string(kind) << ": no driver found\n";
    show_line(sweep::kFused, "blocked: " + obstacle);
  }
  return kExitDone;
}

}  // namespace

Command devices_command() {
  return {"devices",
          "Show what this machine has, and why a back end or provider cannot run",
          {{"--device", Option::Takes::kOne, "Show this one alone, such as cuda:1", "DEVICE"}},
          devices};
}

}  // namespace rollmark::cli
