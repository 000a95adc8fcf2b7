#include "bench/workload.h"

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

}  // namespace rollmark::bench
