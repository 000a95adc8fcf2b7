#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/sweep/request.h"

namespace rollmark::cli {

/// What `run` measures without --workloads, each with `native` and `fused`.
inline constexpr std::array<std::string_view, 2> kDefaultWorkloads{"logp", "sampling"};

/// The flags of `run` and `plan`. Those that need no other flag to be understood are in `request`.
struct RequestOptions {
  sweep::Request request;
  std::vector<std::string> workloads;
  std::vector<std::string> users_workloads;  ///< The names that --workload-file has added.
  std::map<std::string, std::vector<std::string>> settings;
  std::vector<std::string> providers;
  std::vector<std::string> models;
  std::vector<std::string> targets;
  std::optional<std::string> dtype;
  std::optional<std::string> share;
};

/// Loads each file of --workload-file, and returns the names of their workloads.
std::vector<std::string> load_workload_files(const std::vector<std::string>& files);

/// Throws InvalidArgument, naming the flag and what it accepts.
sweep::Request build_request(const RequestOptions& options);

/// Throws InvalidArgument: "--top-p takes ACCEPTED, not 'GIVEN'".
[[noreturn]] void refuse(std::string_view flag, std::string_view accepted, std::string_view given);

/// What lies between the commas, without the spaces around it. Refuses a list of blanks alone.
std::vector<std::string> split_list(std::string_view flag, std::string_view text);

}  // namespace rollmark::cli
