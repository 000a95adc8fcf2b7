#include "report/dashboard/order.h"

#include <algorithm>
#include <array>
#include <compare>
#include <map>

#include "report/ratios.h"
#include "shapes/profile.h"

namespace rollmark::report {
namespace {

size_t rank_in(std::span<const std::string_view> names, std::string_view name) {
  return static_cast<size_t>(std::ranges::find(names, name) - names.begin());
}

/// Target devices, other accelerators, then CPUs, of which the one with more threads comes first.
using DeviceRank = std::pair<ptrdiff_t, int64_t>;

DeviceRank device_rank(const Environment& environment) {
  if (const Target* target = target_of(environment)) return {target - targets().data(), 0};
  if (environment.device_kind != "cpu") return {std::ssize(targets()), 0};
  return {std::ssize(targets()) + 1, -int64_t{environment.cpu_threads.value_or(0)}};
}

/// The best that an environment has to show.
enum class Standing : uint8_t { kVerified, kTimed, kNothing };

Standing standing_of(const Result& result) {
  if (result.may_headline()) return Standing::kVerified;
  return is_timed(*result.record) ? Standing::kTimed : Standing::kNothing;
}

/// Compared field by field, so that sorting looks nothing up.
struct Place {
  Standing standing;
  DeviceRank device_rank;
  std::string_view environment;
  size_t workload_rank;
  std::string_view workload;
  size_t distance;
  int64_t minus_vocab;
  std::string_view series;
  int64_t tokens;
  int64_t batch;
  int64_t seq_len;
  size_t provider_rank;
  std::string_view provider;
  std::string_view date;
  size_t index;

  auto operator<=>(const Place&) const = default;
};

}  // namespace

const Target* target_of(const Environment& environment) {
  return rollmark::target_of(environment.device, environment.architecture, environment.memory_gb);
}

size_t workload_rank(std::string_view workload) {
  static constexpr auto kFirst = std::to_array<std::string_view>(
      {"logp", "sampling", "logp-train", "linear-logp", "linear-logp-train"});
  return rank_in(kFirst, workload);
}

bool is_default_workload(std::string_view workload) {
  return workload == "logp" || workload == "sampling";
}

size_t distance_from_default(const Case& what) {
  static const Params kDefaults{
      {"top_k", 50.0}, {"top_p", 0.9}, {"temperature", 1.0}, {"distribution", "peaked"}};
  size_t distance = what.dtype == "bfloat16" ? 0 : 10;
  if (what.model != kDefaultModel) distance += what.model ? 100 : 200;
  for (const auto& [name, value] : what.params) {
    const auto usual = kDefaults.find(name);
    if (usual != kDefaults.end() && usual->second != value) ++distance;
  }
  return distance;
}

int64_t size_of(const Case& what, std::string_view name) {
  const auto found = what.shape.find(name);
  return found == what.shape.end() ? 0 : std::max<int64_t>(found->second, 0);
}

std::vector<Result> in_reading_order(std::vector<Result> results) {
  static constexpr std::array kFirstProviders{kFused, kNative};
  std::map<std::string_view, std::pair<Standing, DeviceRank>> environments;
  for (const Result& result : results) {
    const auto [entry, is_new] = environments.try_emplace(result.environment().id);
    if (is_new) entry->second = {Standing::kNothing, device_rank(result.environment())};
    entry->second.first = std::min(entry->second.first, standing_of(result));
  }
  std::vector<Place> places;
  places.reserve(results.size());
  for (const Result& result : results) {
    const Case& what = result.what();
    const Environment& environment = result.environment();
    const auto [standing, device] = environments.at(environment.id);
    places.push_back({standing, device, environment.id, workload_rank(what.workload), what.workload,
                      distance_from_default(what), -size_of(what, "vocab"), result.series,
                      what.tokens(), size_of(what, "batch"), size_of(what, "seq_len"),
                      rank_in(kFirstProviders, what.provider), what.provider, environment.date,
                      places.size()});
  }
  std::sort(places.begin(), places.end());
  std::vector<Result> ordered;
  ordered.reserve(results.size());
  for (const Place& place : places) ordered.push_back(std::move(results[place.index]));
  return ordered;
}

}  // namespace rollmark::report
