#include "backends/cpu/targets.h"

#include <algorithm>
#include <atomic>

#include "backends/cpu/kernels.h"
#include "rollmark/error.h"

namespace rollmark::cpu {
namespace {

std::atomic<const Kernels*>& chosen() {
  static std::atomic<const Kernels*> kernels{available_kernels().front()};
  return kernels;
}

}  // namespace

const Kernels& active_kernels() { return *chosen().load(); }

std::vector<std::string> available_targets() {
  std::vector<std::string> names;
  for (const Kernels* kernels : available_kernels()) names.emplace_back(kernels->target);
  return names;
}

void force_target(std::string_view name) {
  const std::vector<const Kernels*> all = available_kernels();
  const auto found = name.empty() ? all.begin() : std::ranges::find(all, name, &Kernels::target);
  if (found == all.end()) {
    std::string names;
    for (const std::string& each : available_targets()) names += (names.empty() ? "" : ", ") + each;
    throw InvalidArgument("there is no CPU target '" + std::string(name) + "': this machine has " +
                          names);
  }
  chosen().store(*found);
}

}  // namespace rollmark::cpu
