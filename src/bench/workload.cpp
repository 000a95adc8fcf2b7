#include "bench/workload.h"

#include <algorithm>

#include "bench/sizes.h"
#include "workloads.h"

namespace rollmark::bench {

const std::vector<std::string>& workload_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> sorted;
    for (const auto& [name, workload] : all_workloads()) sorted.push_back(name);
    return sorted;
  }();
  return names;
}

const Workload* find_workload(std::string_view name) {
  static const auto workloads = all_workloads();
  const auto found = workloads.find(name);
  return found == workloads.end() ? nullptr : found->second;
}

std::vector<std::string> providers_of(std::string_view workload) {
  std::vector<std::string> names = find_workload(workload)->providers();
  for (const Peer& peer : all_peers()) {
    if (peer.workload == workload) names.emplace(std::ranges::find(names, kFused), peer.provider);
  }
  return names;
}

int64_t predicted_bytes(const Case& of, Hardware hardware) {
  const Workload& workload = *find_workload(of.workload);
  const int64_t bytes = workload.peak_bytes_on(of, hardware);
  for (const Peer& peer : all_peers()) {
    if (peer.workload != of.workload || peer.provider != of.provider) continue;
    if (!of.shape.contains("vocab")) break;
    const double row = peer.logits * tensor_bytes(of, {"vocab"}) +
                       peer.float32_logits * 4 * product(of, {"vocab"});
    const auto rows = static_cast<double>(std::min(of.tokens(), peer.rows));
    return saturated(static_cast<double>(bytes) + rows * row);
  }
  return bytes;
}

std::vector<Setting> all_settings() {
  std::vector<Setting> all;
  for (const auto& [name, workload] : all_workloads()) {
    for (const Setting& declared : workload->settings()) {
      if (std::ranges::count(all, declared.name, &Setting::name) == 0) all.push_back(declared);
    }
  }
  return all;
}

Value setting(const Case& of, std::string_view name) {
  if (const auto given = of.params.find(name); given != of.params.end()) return given->second;
  for (const Setting& declared : find_workload(of.workload)->settings()) {
    if (declared.name == name) return declared.default_value;
  }
  throw std::logic_error(of.workload + " declares no setting " + std::string(name));
}

double number(const Case& of, std::string_view name) { return std::get<double>(setting(of, name)); }

bool is_set_to(const Case& of, std::string_view name, const std::string& word) {
  return setting(of, name) == Value(word);
}

}  // namespace rollmark::bench
