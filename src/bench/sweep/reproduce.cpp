#include "bench/sweep/reproduce.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "backends/common/switches.h"
#include "bench/device_choice.h"
#include "bench/sweep/privacy.h"
#include "support/text.h"

namespace rollmark::sweep {
namespace {

class CommandLine {
 public:
  void add(std::string_view flag) { text_ += fmt::format(" {}", flag); }

  template <class Value>
  void add(std::string_view flag, const Value& value) {
    text_ += fmt::format(" {} {}", flag, shell_word(fmt::format("{}", value)));
  }

  const std::string& text() const { return text_; }

 private:
  std::string text_ = "rollmark run";
};

/// The variables that change what this provider runs, as they are set before a command.
std::string switches_in_force(std::string_view provider, bool on_cpu) {
  std::vector<const char*> names(kSwitches.begin(), kSwitches.end());
  if (provider != kFused) names.push_back("TRITON_INTERPRET");
  if (on_cpu) names.push_back("OMP_NUM_THREADS");
  std::string text;
  for (const char* name : names) {
    const std::string value = variable(name);
    if (!value.empty()) text += fmt::format("{}={} ", name, shell_word(value));
  }
  return text;
}

std::string public_model(const ModelChoice& model) {
  return model.profile.built_in ? model.profile.name : public_path(model.argument);
}

std::string public_source(const std::string& source) {
  // A module keeps its name, even where a folder of that name is at hand.
  if (std::error_code error; !std::filesystem::is_regular_file(place_of(source), error))
    return source;
  return public_path(place_of(source)) + source.substr(source.rfind(':'));
}

void add_sizes(CommandLine& line, const Request& request, const Case& what,
               const bench::Point& point) {
  if (!request.has_explicit_shapes()) {
    line.add("--tokens", point.batch * point.seq_len);
    return;
  }
  line.add("--batch-sizes", point.batch);
  if (bench::find_workload(what.workload)->ladder() == bench::Ladder::kTokens) {
    line.add("--seq-lens", point.seq_len);
  }
  line.add("--vocab-sizes", point.vocab);
}

void add_settings(CommandLine& line, const Case& what, const ModelProfile& model) {
  for (const bench::Setting& setting : bench::find_workload(what.workload)->settings()) {
    const bench::Value value = bench::setting(what, setting.name);
    if (what.params.contains(setting.name) || value != setting.default_for(model)) {
      line.add(setting.flag(), setting.format(value));
    }
  }
}

}  // namespace

std::string reproduction_command(const Request& request, const bench::Job& job,
                                 const ModelChoice& model, const bench::Point& point) {
  const Case& what = job.what;
  CommandLine line;
  if (request.device) line.add("--device", device_argument(*request.device));
  if (const std::string file = job.workload_file.value_or(""); !file.empty()) {
    line.add("--workload-file", public_path(file));
  }
  line.add("--workloads", what.workload + '-' + what.provider);
  if (!job.source.empty()) line.add("--provider", public_source(job.source));
  if (what.model || !model.argument.empty()) line.add("--model", public_model(model));
  if (request.smoke) {
    line.add("--smoke");
  } else {
    line.add("--dtype", what.dtype);
    add_sizes(line, request, what, point);
    if (job.warmup) line.add("--warmup", *job.warmup);
    if (job.repeat) line.add("--repeat", *job.repeat);
  }
  add_settings(line, what, model.profile);
  line.add("--seed", job.seed);
  if (job.memory_limit_bytes)
    line.add("--memory-limit", kMemoryLimits.format(*job.memory_limit_bytes));
  if (request.timeout_seconds != kDefaultTimeoutSeconds) {
    line.add("--timeout", request.timeout_seconds);
  }
  line.add("--share", "off");  // Under a launcher, the one case would go to rank 0 alone.
  const bool forced =
      bench::torch_rig_is_forced() && what.provider != kFused && request.device != Device{};
  return switches_in_force(what.provider, request.device == Device{}) +
         (forced ? "ROLLMARK_RIG=torch " : "") + line.text();
}

std::string device_argument(Device device) {
  return device.index == 0 ? std::string(to_string(device.kind)) : to_string(device);
}

std::string shell_word(std::string_view text) {
  const auto is_plain = [](unsigned char letter) {
    return std::isalnum(letter) != 0 ||
           std::string_view("+,-./:_").find(static_cast<char>(letter)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, is_plain)) return std::string(text);
  return "'" + replace_all(text, "'", R"('\'')") + "'";
}

}  // namespace rollmark::sweep
