#include "bench/workload.h"

#include <fmt/core.h>

#include <algorithm>

#include "bench/sizes.h"
#include "rollmark/error.h"
#include "workloads.h"

namespace rollmark::bench {
namespace {

/// Returns NAME, and NAME-train if there is one.
std::vector<std::string> add_python(Workloads& workloads, const Declaration& declared) {
  static std::vector<std::unique_ptr<Workload>> owned;
  std::vector<std::string> names{declared.name};
  if (declared.train) names.push_back(declared.name + "-train");
  workloads.erase(declared.name + "-train");
  for (const std::string& name : names) {
    workloads[name] = owned.emplace_back(python_workload(declared, name != declared.name)).get();
  }
  return names;
}

Workloads& all_workloads() {
  static Workloads all = [] {
    Workloads built_in = cpp_workloads();
    for (const Declaration& declared : python_workloads()) add_python(built_in, declared);
    return built_in;
  }();
  return all;
}

}  // namespace

ModelProfile Point::profile() const {
  ModelProfile changed = model;
  changed.vocab_size = vocab;
  return changed;
}

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  for (const auto& [name, workload] : all_workloads()) names.push_back(name);
  return names;
}

const Workload* find_workload(std::string_view name) {
  const auto found = all_workloads().find(name);
  return found == all_workloads().end() ? nullptr : found->second;
}

std::vector<std::string> add_workloads(const std::string& file) {
  std::vector<std::string> added;
  for (const Declaration& declared : declarations_in(file)) {
    const Workload* known = find_workload(declared.name);
    if (known != nullptr && (!known->python_file() || known->is_users())) {
      throw InvalidArgument(fmt::format("{} has a workload named {} already: choose another name",
                                        known->python_file().value_or("Rollmark"), declared.name));
    }
    for (const std::string& name : add_python(all_workloads(), declared)) added.push_back(name);
  }
  return added;
}

std::vector<std::string> providers_of(std::string_view workload) {
  std::vector<std::string> names = find_workload(workload)->providers();
  if (find_workload(workload)->is_users()) return names;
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
