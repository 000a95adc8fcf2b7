#include "cli/request_flags.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <filesystem>
#include <limits>
#include <map>

#include "bench/sweep/plan.h"
#include "cli/choices.h"
#include "cli/values.h"
#include "rollmark/error.h"
#include "shapes/ladder.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

using sweep::Request;

constexpr int64_t kMaxCalls = 100'000;
constexpr size_t kMaxModels = 100;
constexpr double kWeekSeconds = 7 * 24 * 3600;

/// Puts the flag's name before what another part has to say about its value, and a hint after.
template <class Read>
auto naming(std::string_view flag, const Read& read, std::string_view hint = "") {
  try {
    return read();
  } catch (const InvalidArgument& fault) {
    throw InvalidArgument(fmt::format("{}: {}{}", flag, fault.what(), hint));
  }
}

std::string read_dtype(const std::string& given) {
  const std::string name = lower_case(given);
  if (name == "float16" || name == "fp16" || name == "half") return "float16";
  if (name == "bfloat16" || name == "bf16") return "bfloat16";
  if (name == "float32" || name == "fp32") return "float32";
  refuse("--dtype", "float16 (fp16, half), bfloat16 (bf16) or float32 (fp32)", given);
}

std::vector<sweep::ModelChoice> read_models(const Arguments& arguments) {
  if (!arguments.has("--model")) return {{load_profile(std::string(kDefaultModel))}};
  std::vector<sweep::ModelChoice> models;
  for (const std::string& text : arguments.values("--model")) {
    std::error_code error;
    const bool is_one_path = std::filesystem::exists(text, error);  // It may hold a comma.
    const std::vector<std::string> names = is_one_path ? std::vector{text} : split_list(text);
    if (names.empty()) refuse("--model", "the names or paths of models", text);
    for (const std::string& name : names) {
      if (std::ranges::count(models, name, &sweep::ModelChoice::argument) > 0) continue;
      if (models.size() == kMaxModels) {
        throw InvalidArgument(fmt::format("--model takes at most {} models", kMaxModels));
      }
      models.push_back({naming("--model", [&] { return load_profile(name); }), name});
    }
  }
  return models;
}

std::vector<Target> read_targets(const Arguments& arguments) {
  std::vector<Target> chosen;
  for (const std::string& name : read_list(arguments, "--target")) {
    const Target target = naming(
        "--target", [&] { return find_target(name); },
        "; for another card, give its memory as --memory-limit");
    if (std::ranges::count(chosen, target.name, &Target::name) == 0) chosen.push_back(target);
  }
  return chosen;
}

void read_sizes(const Arguments& arguments, Request& request) {
  const Range<int64_t> rows{1, sweep::kMaxTokens};
  request.batch_sizes = read_numbers(arguments, "--batch-sizes", rows);
  request.seq_lens = read_numbers(arguments, "--seq-lens", rows);
  request.vocab_sizes = read_numbers<int64_t>(arguments, "--vocab-sizes", {1, sweep::kMaxVocab});
  request.tokens = read_numbers(arguments, "--tokens", rows);
  request.decode_batches = read_numbers(arguments, "--decode-batches", rows);
  if (!request.tokens.empty() && !(request.batch_sizes.empty() && request.seq_lens.empty())) {
    throw InvalidArgument(
        "--tokens sets the batch and the sequence length: give it, or "
        "--batch-sizes and --seq-lens, but not both");
  }
}

void read_settings(const Arguments& arguments, Request& request) {
  for (const bench::Setting& setting : bench::all_settings()) {
    for (const std::string& given : read_list(arguments, setting.flag())) {
      const std::optional<bench::Value> value = setting.parse(given);
      if (!value) refuse(setting.flag(), setting.describe(), given);
      request.settings[setting.name].push_back(*value);
    }
  }
}

void read_measurement(const Arguments& arguments, Request& request) {
  const Range<int64_t> seeds{0, std::numeric_limits<int64_t>::max()};
  request.seed = read_number(arguments, "--seed", seeds).value_or(0);
  request.warmup = read_number<int64_t>(arguments, "--warmup", {0, kMaxCalls});
  request.repeat = read_number<int64_t>(arguments, "--repeat", {1, kMaxCalls});
  request.timeout_seconds = read_number<double>(arguments, "--timeout", {0.001, kWeekSeconds})
                                .value_or(request.timeout_seconds);
  request.memory_limit_bytes = read_bytes(arguments, "--memory-limit");
}

sweep::Place read_place(const Arguments& arguments) {
  const std::optional<std::string> given = arguments.value("--share");
  if (!given) return sweep::place_from_launcher();
  const std::string text = lower_case(trim(*given));
  if (text == "off") return {};
  if (const size_t slash = text.find('/'); slash != std::string::npos) {
    const int rank = parse_whole<int>(trim(text.substr(0, slash))).value_or(-1);
    const int ranks = parse_whole<int>(trim(text.substr(slash + 1))).value_or(0);
    if (rank >= 0 && rank < ranks && ranks <= sweep::kMaxRanks)
      return {.rank = rank, .ranks = ranks};
  }
  refuse("--share", "off, or RANK/RANKS with ranks counted from 0, as in 0/8 to 7/8", *given);
}

/// As in RL-Kernel, it wins over the flags that it covers.
void make_smoke(Request& request) {
  request.smoke = true;
  request.batch_sizes = {2};
  request.seq_lens = {4};
  request.vocab_sizes = {32};
  request.tokens.clear();
  request.decode_batches.clear();
  request.dtype = "float32";
  request.warmup = 0;
  request.repeat = 1;
}

/// Few functions fit two workloads, and the default is two.
std::vector<std::string> notes_on_own_functions(const Request& request) {
  std::map<std::string, std::vector<std::string>> workloads;
  for (const sweep::Choice& choice : request.choices) {
    if (!choice.source.empty()) workloads[choice.provider].push_back(choice.workload);
  }
  std::vector<std::string> notes;
  for (const auto& [function, names] : workloads) {
    if (names.size() < 2) continue;
    notes.push_back(fmt::format("{0} is measured on {1}; --workloads {2}-{0} would choose one.",
                                function, fmt::join(names, ", "), names.front()));
  }
  return notes;
}

}  // namespace

std::vector<Option> request_options(const std::vector<Option>& own) {
  using enum Option::Takes;
  std::vector<Option> options{
      {"--device", kOne, "cpu, cuda, cuda:1, rocm, xpu or npu [the best present]", "DEVICE"},
      {"--workloads", kMany,
       "WORKLOAD-PROVIDER, or WORKLOAD for every provider that can run [logp and sampling, native "
       "and fused]",
       "LIST"},
      {"--provider", kMany, "Also measure your own function; may be repeated", "FILE.py:FUNCTION"},
      {"--model", kMany, fmt::format("Profile names or config paths [{}]", kDefaultModel), "LIST"},
      {"--dtype", kOne, "float16, bfloat16 or float32 [bfloat16; float16 with explicit shapes]",
       "TYPE"},
      {"--tokens", kMany, "Token counts, and batches of decode steps [the ladder]", "LIST"},
      {"--decode-batches", kMany, "Batches of decode steps alone [--tokens]", "LIST"},
      {"--batch-sizes", kMany, "Explicit shapes [8,16,32]", "LIST"},
      {"--seq-lens", kMany, "Explicit shapes [128,512]", "LIST"},
      {"--vocab-sizes", kMany, "Explicit shapes [4096,128256, or that of --model]", "LIST"},
      {"--target", kMany, "Take the cases that fit all of these devices, such as h100,mi300x",
       "LIST"},
      {"--memory-limit", kOne, "Stand in for a smaller card, such as 48GiB", "SIZE"},
      {"--seed", kOne, "Of the inputs [0]", "N"},
      {"--warmup", kOne, "Untimed calls [adaptive]", "N"},
      {"--repeat", kOne, "Timed calls [adaptive, at least 10]", "N"},
      {"--timeout", kOne, fmt::format("For each case [{}]", sweep::kDefaultTimeoutSeconds),
       "SECONDS"},
      {"--share", kOne,
       "Run one share of the cases, such as 0/8, or all with `off` [as torchrun or srun says]",
       "RANK/RANKS"},
      {"--smoke", kNothing, "2 x 4 x 32 in float32 with one sample; not publishable"}};
  for (const bench::Setting& setting : bench::all_settings()) {
    options.push_back({setting.flag(), kMany, setting.help, "LIST"});
  }
  options.insert(options.end(), own.begin(), own.end());
  return options;
}

Request read_request(const Arguments& arguments) {
  Request request{.device = read_device(arguments)};
  read_sizes(arguments, request);
  if (request.has_explicit_shapes()) request.dtype = "float16";
  if (const auto dtype = arguments.value("--dtype")) request.dtype = read_dtype(*dtype);
  read_settings(arguments, request);
  read_measurement(arguments, request);
  request.targets = read_targets(arguments);
  request.models = read_models(arguments);
  request.choices = read_choices(arguments);
  request.place = read_place(arguments);
  if (arguments.has("--smoke")) make_smoke(request);
  return request;
}

std::vector<std::string> notes_on(const Request& request) {
  std::vector<std::string> notes = notes_on_own_functions(request);
  for (const sweep::ModelChoice& model : request.models) {
    if (model.profile.built_in) continue;
    for (const std::string& note : model.profile.notes) {
      notes.push_back(fmt::format("{}: {}", model.profile.name, note));
    }
  }
  if (sweep::takes_low_rungs(request)) {
    notes.push_back(fmt::format(
        "A CPU takes the low rungs only (tokens {}; decode batches {}); --tokens asks for others.",
        fmt::join(kTokenLadder.begin(), kTokenLadder.begin() + kLowRungs, ", "),
        fmt::join(kDecodeLadder.begin(), kDecodeLadder.begin() + kLowRungs, ", ")));
  }
  if (request.smoke) notes.emplace_back("This is a smoke test: its figures are not publishable.");
  return notes;
}

}  // namespace rollmark::cli
