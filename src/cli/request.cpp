#include "cli/request.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <set>

#include "bench/sweep/ranks.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

using sweep::Choice;
/// The values of --provider, by the function's name.
using Sources = std::map<std::string, std::string>;

constexpr int64_t kMaxProviderBytes = int64_t{64} << 20;
constexpr size_t kMaxModels = 100;

/// Puts the flag's name before what another part has to say about its value, and a hint after.
auto naming(std::string_view flag, const auto& read, std::string_view hint = "") {
  try {
    return read();
  } catch (const InvalidArgument& fault) {
    reject("{}: {}{}", flag, fault.what(), hint);
  }
}

/// So that "logp_fused", as a CSV has it, is understood too.
std::string folded(std::string_view name) { return replace_all(lower_case(name), "_", "-"); }

/// What an item of --workloads selects; nothing if it is unknown.
std::vector<Choice> choices_named(const std::string& item, const Sources& sources) {
  for (const std::string& workload : bench::workload_names()) {
    for (const auto& [function, source] : sources) {
      if (item == workload + '-' + function) return {{workload, function, source}};
    }
    std::vector<Choice> all;
    for (const std::string& provider : bench::providers_of(workload)) {
      if (folded(item) == workload + '-' + folded(provider)) return {{workload, provider}};
      all.push_back({.workload = workload, .provider = provider, .if_available = true});
    }
    if (folded(item) == workload) return all;
  }
  return {};
}

bool is_identifier(std::string_view name) {
  return !name.empty() && !is_digit(name[0]) && std::ranges::all_of(name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c > 127;
  });
}

bool is_readable_file(const std::string& path) {
  std::error_code error;
  return std::filesystem::is_regular_file(path, error) && access(path.c_str(), R_OK) == 0;
}

bool is_module_name(const std::string& name) {
  return !name.ends_with(".py") && is_identifier(replace_all(name, ".", "_")) && name[0] != '.';
}

Sources read_sources(const std::vector<std::string>& given) {
  Sources sources;
  for (const std::string& source : given) {
    const std::string place = sweep::place_of(source);
    const std::string function = place == source ? "" : source.substr(place.size() + 1);
    if (!is_identifier(function)) {
      refuse("--provider",
             "file.py:function or package.module:function (a built-in provider is chosen with "
             "--workloads, as in logp-liger)",
             source);
    }
    if (is_readable_file(place)) {
      // Only Python can tell what the file defines, but a name that it never mentions is a slip.
      const std::string code = read_text(place, kMaxProviderBytes);
      if (code.find(function) == std::string::npos && code.find("import *") == std::string::npos)
        reject("--provider: '{}' has no function '{}'", place, function);
    } else if (!is_module_name(place)) {
      reject("--provider: there is no readable file '{}'", place);
    }
    for (const std::string& workload : bench::workload_names()) {
      if (choices_named(workload + '-' + function, {}).empty()) continue;
      reject("--provider: rows named '{}' would pass for built-in ones; rename the function",
             function);
    }
    if (sources.emplace(function, source).first->second != source) {
      reject("--provider: rows are recorded under the function's name, and two are called '{}'",
             function);
    }
  }
  return sources;
}

/// Each value once. Workloads that share a setting's name may take different values for it.
std::vector<bench::Value> read_setting(const bench::Setting& any,
                                       const std::vector<std::string>& items,
                                       const std::vector<Choice>& choices) {
  std::vector<bench::Setting> chosen;
  for (const Choice& choice : choices) {
    for (const bench::Setting& own : bench::find_workload(choice.workload)->settings()) {
      if (own.name == any.name) chosen.push_back(own);
    }
  }
  if (chosen.empty()) chosen = {any};
  std::vector<bench::Value> values;
  std::set<bench::Value> seen;
  for (const std::string& item : items) {
    for (const bench::Setting& setting : chosen) {
      const std::optional<bench::Value> value = setting.parse(item);
      if (!value) refuse(setting.flag(), setting.describe(), item);
      if (seen.insert(*value).second) values.push_back(*value);
    }
  }
  return values;
}

[[noreturn]] void refuse_workload(const std::string& item) {
  std::vector<std::string> names = bench::workload_names();
  // The longest workload that the item starts with sorts last.
  for (const std::string& workload : bench::workload_names()) {
    if (!folded(item).starts_with(workload + '-')) continue;
    names = {workload};
    for (const std::string& provider : bench::providers_of(workload)) {
      names.push_back(workload + '-' + provider);
    }
  }
  reject("--workloads takes WORKLOAD or WORKLOAD-PROVIDER, and there is no '{}': {}", item,
         suggest(item, names));
}

/// Each once. A user's function joins every selected workload, unless --workloads names it.
std::vector<Choice> read_choices(const std::vector<std::string>& items, const Sources& sources) {
  std::vector<Choice> choices;
  const auto add = [&](const Choice& choice) {
    const auto same = std::ranges::find(choices, choice.name(), &Choice::name);
    if (same == choices.end()) return choices.push_back(choice);
    same->if_available = same->if_available && choice.if_available;
  };
  for (const std::string& item : items) {
    const std::vector<Choice> named = choices_named(item, sources);
    if (named.empty()) refuse_workload(item);
    std::ranges::for_each(named, add);
  }
  if (items.empty()) {
    for (const std::string_view workload : kDefaultWorkloads) {
      for (const char* provider : {"native", "fused"}) add({std::string(workload), provider});
    }
  }
  const std::vector<Choice> selected = choices;
  for (const auto& [function, source] : sources) {
    if (std::ranges::count(selected, function, &Choice::provider) > 0) continue;
    for (const Choice& choice : selected) add({choice.workload, function, source});
  }
  return choices;
}

std::vector<sweep::ModelChoice> read_models(const std::vector<std::string>& given) {
  if (given.empty()) return {{load_profile(std::string(kDefaultModel))}};
  std::vector<sweep::ModelChoice> models;
  const auto add = [&](const std::string& name) {
    if (std::ranges::count(models, name, &sweep::ModelChoice::argument) > 0) return;
    if (models.size() == kMaxModels) {
      reject("--model takes at most {} models", kMaxModels);
    }
    models.push_back({naming("--model", [&] { return load_profile(name); }), name});
  };
  for (const std::string& text : given) {
    std::error_code error;
    const bool is_one_path = std::filesystem::exists(text, error);  // It may hold a comma.
    for (const std::string& name : is_one_path ? std::vector{text} : split_list("--model", text)) {
      if (lower_case(name) != "all") {
        add(name);
        continue;
      }
      for (const ModelProfile& profile : built_in_profiles()) add(profile.name);
    }
  }
  return models;
}

std::string read_dtype(const std::string& given) {
  const std::string name = lower_case(given);
  if (name == "float16" || name == "fp16" || name == "half") return "float16";
  if (name == "bfloat16" || name == "bf16") return "bfloat16";
  if (name == "float32" || name == "fp32") return "float32";
  refuse("--dtype", "float16 (fp16, half), bfloat16 (bf16) or float32 (fp32)", given);
}

sweep::Placement read_share(const std::string& given) {
  const std::string text = lower_case(trim(given));
  if (text == "off") return {};
  if (const size_t slash = text.find('/'); slash != std::string::npos) {
    const int rank = parse_whole<int>(trim(text.substr(0, slash))).value_or(-1);
    const int ranks = parse_whole<int>(trim(text.substr(slash + 1))).value_or(0);
    if (rank >= 0 && rank < ranks && ranks <= sweep::kMaxRanks) {
      return {.rank = rank, .ranks = ranks};
    }
  }
  refuse("--share", "off, or RANK/RANKS with ranks counted from 0, as in 0/8 to 7/8", given);
}

}  // namespace

std::vector<std::string> load_workload_files(const std::vector<std::string>& files) {
  std::vector<std::string> names;
  for (auto file = files.begin(); file != files.end(); ++file) {
    if (std::find(files.begin(), file, *file) != file) continue;
    if (!is_readable_file(*file)) refuse("--workload-file", "a readable Python file", *file);
    const auto added = naming("--workload-file", [&] { return bench::add_workloads(*file); });
    names.insert(names.end(), added.begin(), added.end());
  }
  return names;
}

sweep::Request build_request(const RequestOptions& options) {
  sweep::Request request = options.request;
  if (!request.tokens.empty() && !(request.batch_sizes.empty() && request.seq_lens.empty())) {
    reject(
        "--tokens sets the batch and the sequence length: give it, or --batch-sizes and "
        "--seq-lens, but not both");
  }
  request.dtype =
      read_dtype(options.dtype.value_or(request.has_explicit_shapes() ? "fp16" : "bf16"));
  for (const std::string& name : options.targets) {
    const Target target = naming(
        "--target", [&] { return find_target(name); },
        "; for another card, give its memory as --memory-limit");
    if (std::ranges::count(request.targets, target.name, &Target::name) > 0) continue;
    request.targets.push_back(target);
  }
  request.models = read_models(options.models);
  request.choices =
      read_choices(options.workloads.empty() ? options.users_workloads : options.workloads,
                   read_sources(options.providers));
  for (const bench::Setting& setting : bench::all_settings()) {
    const std::vector<std::string>& items = options.settings.at(setting.name);
    if (!items.empty())
      request.settings[setting.name] = read_setting(setting, items, request.choices);
  }
  request.placement = options.share ? read_share(*options.share) : sweep::placement_from_launcher();
  if (request.smoke) {  // As in RL-Kernel, it wins over the flags that it covers.
    request.batch_sizes = {2};
    request.seq_lens = {4};
    request.vocab_sizes = {32};
    request.tokens = request.decode_batches = {};
    request.dtype = "float32";
    request.warmup = 0;
    request.repeat = 1;
  }
  return request;
}

void refuse(std::string_view flag, std::string_view accepted, std::string_view given) {
  reject("{} takes {}, not {}", flag, accepted, excerpt(given));
}

std::vector<std::string> split_list(std::string_view flag, std::string_view text) {
  std::vector<std::string> items;
  for (size_t start = 0; start <= text.size();) {
    const size_t end = std::min(text.find(',', start), text.size());
    const std::string_view item = trim(text.substr(start, end - start));
    if (!item.empty()) items.emplace_back(item);
    start = end + 1;
  }
  if (items.empty()) refuse(flag, "one or more values, with commas between them", text);
  return items;
}

}  // namespace rollmark::cli
