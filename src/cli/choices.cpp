#include "cli/choices.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>

#include "bench/workload.h"
#include "cli/values.h"
#include "rollmark/error.h"
#include "support/files.h"
#include "support/nearest.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

constexpr int64_t kMaxProviderBytes = int64_t{64} << 20;

using sweep::Choice;
/// A user's "file.py:function", by the function's name.
using Sources = std::map<std::string, std::string>;

constexpr std::string_view kDefaultWorkloads =
    "logp-native,logp-fused,sampling-native,sampling-fused";

/// So that "logp_fused", as a CSV has it, is understood too.
std::string folded(std::string_view name) {
  std::string lower = lower_case(name);
  std::ranges::replace(lower, '_', '-');
  return lower;
}

bool is_identifier(std::string_view name) {
  const auto is_letter = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c > 127;
  };
  return !name.empty() && (name[0] < '0' || name[0] > '9') && std::ranges::all_of(name, is_letter);
}

/// Whether rows under this name could be taken for those of a built-in provider or workload.
bool is_taken(const std::string& function) {
  const std::string name = folded(function);
  return std::ranges::any_of(bench::workload_names(), [&](const std::string& workload) {
    const std::string joined = fmt::format("{}-{}", workload, name);
    return std::ranges::any_of(bench::workload_names(), [&](const std::string& other) {
      return joined == other ||
             std::ranges::any_of(bench::providers_of(other), [&](const auto& known) {
               return joined == fmt::format("{}-{}", other, known);
             });
    });
  });
}

Sources read_sources(const Arguments& arguments) {
  Sources sources;
  for (const std::string& source : arguments.values("--provider")) {
    const size_t colon = source.rfind(':');
    const std::string file = source.substr(0, colon);
    const std::string function = colon == std::string::npos ? "" : source.substr(colon + 1);
    if (!is_identifier(function)) refuse("--provider", "file.py:function", source);
    std::error_code error;
    if (!std::filesystem::is_regular_file(file, error) || access(file.c_str(), R_OK) != 0) {
      throw InvalidArgument(fmt::format("--provider: there is no readable file '{}'", file));
    }
    // Only Python can tell what the file defines, but a name that it never mentions is a slip.
    const std::string code = read_text(file, kMaxProviderBytes);
    if (code.find(function) == std::string::npos && code.find("import *") == std::string::npos) {
      throw InvalidArgument(fmt::format("--provider: '{}' has no function '{}'", file, function));
    }
    if (is_taken(function)) {
      throw InvalidArgument(fmt::format(
          "--provider: rows named '{}' would pass for built-in ones; rename the function",
          function));
    }
    if (const auto [known, added] = sources.emplace(function, source); known->second != source) {
      throw InvalidArgument(fmt::format(
          "--provider: rows are recorded under the function's name, and two are called '{}'",
          function));
    }
  }
  return sources;
}

std::vector<Choice> choices_named(const std::string& item, const Sources& sources) {
  for (const std::string& workload : bench::workload_names()) {
    for (const auto& [function, source] : sources) {
      if (item == fmt::format("{}-{}", workload, function)) return {{workload, function, source}};
    }
    std::vector<Choice> all;
    for (const std::string& provider : bench::providers_of(workload)) {
      if (folded(item) == fmt::format("{}-{}", workload, provider)) return {{workload, provider}};
      all.push_back({.workload = workload, .provider = provider, .if_available = true});
    }
    if (folded(item) == workload) return all;
  }
  return {};
}

[[noreturn]] void refuse_workload(const std::string& item) {
  std::vector<std::string> names = bench::workload_names();
  // The longest workload that the item starts with sorts last.
  for (const std::string& workload : bench::workload_names()) {
    if (!folded(item).starts_with(workload + '-')) continue;
    names = {workload};
    for (const std::string& provider : bench::providers_of(workload)) {
      names.push_back(fmt::format("{}-{}", workload, provider));
    }
  }
  throw InvalidArgument(
      fmt::format("--workloads takes WORKLOAD or WORKLOAD-PROVIDER, and there is no '{}': {}", item,
                  suggest(item, names)));
}

void add(std::vector<Choice>& choices, const Choice& choice) {
  const auto same = std::ranges::find_if(choices, [&](const Choice& known) {
    return known.workload == choice.workload && known.provider == choice.provider;
  });
  if (same == choices.end()) {
    choices.push_back(choice);
  } else if (!choice.if_available) {
    same->if_available = false;
  }
}

}  // namespace

std::vector<Choice> read_choices(const Arguments& arguments) {
  const Sources sources = read_sources(arguments);
  std::vector<std::string> items = read_list(arguments, "--workloads");
  if (items.empty()) items = split_list(kDefaultWorkloads);
  std::vector<Choice> choices;
  for (const std::string& item : items) {
    const std::vector<Choice> named = choices_named(item, sources);
    if (named.empty()) refuse_workload(item);
    for (const Choice& choice : named) add(choices, choice);
  }
  const std::vector<Choice> selected = choices;
  for (const auto& [function, source] : sources) {
    if (std::ranges::count(selected, function, &Choice::provider) > 0) continue;
    for (const Choice& choice : selected) add(choices, {choice.workload, function, source});
  }
  return choices;
}

}  // namespace rollmark::cli
