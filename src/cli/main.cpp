// Every flag. This is the only file that includes CLI11, which is slow to compile.
#include <CLI/CLI.hpp>
#include <set>
#include <sstream>

#include "bench/device_choice.h"
#include "bench/worker/serve.h"
#include "cli/commands.h"
#include "support/build_info.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

using bench::Range;
using std::string;

constexpr const char* kFilesHelp = "Files of records (.jsonl, .json, .csv), or folders of them";
constexpr const char* kForceHelp = "Replace an output file whatever it holds";

/// A kind of flag value: its name in --help, its description in a refusal, and its parser, which
/// gives nothing for text that is wrong.
template <class T>
struct Type {
  string name;
  string accepted;
  std::function<std::optional<T>(const string&)> parse;

  T read(const string& flag, const string& text) const {
    if (const std::optional<T> value = parse(text)) return *value;
    refuse(flag, accepted, text);
  }
};

Type<int64_t> whole(int64_t least, int64_t most) {
  return {"N", fmt::format("a whole number from {} to {}", least, most), [=](const string& text) {
            const std::optional<int64_t> number = parse_whole<int64_t>(trim(text));
            return number >= least && number <= most ? number : std::nullopt;
          }};
}

Type<double> within(const string& name, Range range) {
  return {name, range.describe(), [=](const string& text) { return range.parse(text); }};
}

Type<string> text(const string& name) {
  return {name, "a name or a path",
          [](const string& given) { return given.empty() ? std::nullopt : std::optional(given); }};
}

std::optional<double> parse_threshold(const string& given) {
  const bool has_sign = given.ends_with('%');
  const std::optional<double> percent = Range{0, 1000, Range::Kind::kAboveLeast}.parse(
      std::string_view(given).substr(0, given.size() - (has_sign ? 1 : 0)));
  if (!percent) return std::nullopt;
  if (!has_sign && percent < 1) {
    reject("--threshold {0} could mean {0}% or {1:g}%; write one of those", *percent,
           100 * *percent);
  }
  return *percent / 100;
}

/// A flag with one value. If it is repeated, the last counts.
template <class T>
void add_option(CLI::App& app, const string& flag, auto& target, const Type<T>& type,
                const string& help) {
  const auto set = [=, &target](const string& given) { target = type.read(flag, given); };
  app.add_option_function<string>(flag, set, help)->type_name(type.name)->take_last();
}

/// Each use of the flag takes one word, so that a positional argument may follow it.
void allow_repeats(CLI::Option* option, const string& type_name) {
  option->type_name(type_name)->expected(1)->allow_extra_args(false)->take_all();
}

void add_repeated(CLI::App& app, const string& flag, std::vector<string>& target,
                  const string& name, const string& help) {
  allow_repeats(app.add_option(flag, target, help), name);
}

/// A flag that may be repeated, with commas between its values. A repeated value counts once.
template <class T>
void add_list(CLI::App& app, const string& flag, std::vector<T>& target, const Type<T>& type,
              const string& help) {
  const auto set = [=, &target](const std::vector<string>& uses) {
    std::set<T> seen;
    for (const string& use : uses) {
      for (const string& item : split_list(flag, use)) {
        const T value = type.read(flag, item);
        if (seen.insert(value).second) target.push_back(value);
      }
    }
  };
  allow_repeats(app.add_option_function<std::vector<string>>(flag, set, help), "LIST");
}

/// Where CLI11 puts what it parses. Commands that have a flag in common share its variable.
struct Options {
  RequestOptions sweep;
  RunOptions run;
  ReportOptions report;
  CompareOptions compare;
  std::vector<string> files;
  std::optional<string> model;
  bool json = false;
  int descriptor = -1;
};

void add_device(CLI::App& app, sweep::Request& request, const string& help) {
  const auto set = [&request](const string& name) {
    request.device = bench::device_named(name);
    request.device_has_index = name.find(':') != string::npos;
  };
  app.add_option_function<string>("--device", set, help)->type_name("DEVICE")->take_last();
}

/// The flags that `run` and `plan` share.
void add_request(CLI::App& app, RequestOptions& options) {
  sweep::Request& request = options.request;
  add_device(app, request, "cpu, cuda, cuda:1, rocm, xpu or npu [the best present]");
  add_list(app, "--workloads", options.workloads, text(""),
           "WORKLOAD-PROVIDER, or WORKLOAD for every provider that can run [logp and sampling, "
           "native and fused]");
  // Read before the other flags, since its settings become flags.
  allow_repeats(app.add_option("--workload-file",
                               "A Python file with workloads of your own; may be repeated"),
                "FILE.py");
  add_repeated(app, "--provider", options.providers, "FILE.py:FUNCTION",
               "Also measure your own function, from a file or a package.module; may be repeated");
  add_repeated(app, "--model", options.models, "LIST",
               fmt::format("Profile names, config paths, or all [{}]", kDefaultModel));
  add_option(app, "--dtype", options.dtype, text("TYPE"),
             "float16, bfloat16 or float32 [bfloat16; float16 with explicit shapes]");

  const Type<int64_t> rows = whole(1, sweep::kMaxTokens);
  add_list(app, "--tokens", request.tokens, rows,
           "Token counts, and batches of decode steps [the ladder]");
  add_list(app, "--decode-batches", request.decode_batches, rows,
           "Batches of decode steps alone [--tokens]");
  add_list(app, "--batch-sizes", request.batch_sizes, rows, "Explicit shapes [8,16,32]");
  add_list(app, "--seq-lens", request.seq_lens, rows, "Explicit shapes [128,512]");
  add_list(app, "--vocab-sizes", request.vocab_sizes, whole(1, sweep::kMaxVocab),
           "Explicit shapes [4096,128256, or that of --model]");
  for (const bench::Setting& setting : bench::all_settings()) {
    add_list(app, setting.flag(), options.settings[setting.name], text(""),
             fmt::format("{} [{}{}]", setting.help,
                         setting.of_model == nullptr ? "" : "the model's, else ",
                         setting.format(setting.default_value)));
  }

  add_list(app, "--target", options.targets, text(""),
           "Take the cases that fit all of these devices, such as h100,mi300x");
  add_option(app, "--memory-limit", request.memory_limit_bytes,
             within("SIZE", sweep::kMemoryLimits), "Stand in for a smaller card, such as 48GiB");
  add_option(app, "--seed", request.seed, whole(0, INT64_MAX), "Of the inputs [0]");
  add_option(app, "--warmup", request.warmup, whole(0, 100'000), "Untimed calls [adaptive]");
  add_option(app, "--repeat", request.repeat, whole(1, 100'000),
             "Timed calls [adaptive, at least 10]");
  add_option(app, "--timeout", request.timeout_seconds, within("SECONDS", {0.001, 7 * 24 * 3600}),
             fmt::format("For each case [{}]", sweep::kDefaultTimeoutSeconds));
  add_option(
      app, "--share", options.share, text("RANK/RANKS"),
      "Run one share of the cases, such as 0/8, or all with `off` [as torchrun or srun says]");
  app.add_flag("--smoke", request.smoke, "2 x 4 x 32 in float32 with one sample; not publishable");
}

void add_run(CLI::App& app, RunOptions& run, sweep::Request& request) {
  const Type<RecordFormat> format{"FORMAT", "csv, json or jsonl", [](const string& name) {
                                    return record_format_of("report." + name);
                                  }};
  add_option(app, "--output", run.outputs.file, text("FILE"),
             "Add the rows to a .csv or .jsonl, or write a .json, .md or .html");
  add_option(app, "--format", run.outputs.format, format,
             "csv, json or jsonl, where the suffix of --output does not say");
  add_option(app, "--output-dir", request.output_dir, text("FOLDER"),
             "Where records are streamed to [reports]");
  app.add_flag("--csv", run.outputs.csv,
               "Also add the rows to perf_report_DEVICE.csv in that folder");
  app.add_flag("--json", run.outputs.json,
               "Also write perf_report_DEVICE_TIME.json in that folder");
  app.add_flag("--force", run.outputs.force, kForceHelp);
  add_option(app, "--resume", request.resume, text("FILE"),
             "With an earlier run's flags: measure what its .jsonl lacks");
  app.add_flag("--strict", run.strict, "Exit 1 for a blocked or oom row too");
  app.add_flag("--no-summary", run.no_summary, "Leave out the closing table");
  app.add_flag("--verbose", request.verbose, "Show what workers and providers print");
}

void add_report(CLI::App& app, ReportOptions& report) {
  const Type<string> target{
      .parse = [](const string& name) { return name == "none" ? name : find_target(name).name; }};
  add_repeated(app, "--output", report.outputs, "FILE",
               "A dashboard (.md, .html) or records (.csv, .json, .jsonl); may be repeated");
  app.add_flag("--force", report.force, kForceHelp);
  add_option(app, "--title", report.dashboard.title, text("TEXT"), "The title of the dashboard");
  add_list(app, "--target", report.dashboard.targets, target,
           "The target devices to show as pending, or none [all]");
  app.add_flag("--summary", report.summary, "Print the headline table as Markdown");
  add_repeated(app, "--summary-in", report.summary_in, "FILE",
               "Put that table between the summary marks of a Markdown file");
}

void add_compare(CLI::App& app, CompareOptions& compare) {
  const Type<double> percent{"PERCENT", "a percentage above 0 and up to 1000, such as 5%",
                             parse_threshold};
  app.add_option("BASE", compare.base, "The earlier results: a file or a folder");
  app.add_option("NEW", compare.current, "The later results");
  add_option(app, "--threshold", compare.gate.threshold, percent,
             "The change in latency or memory that counts [5%]");
  add_option(app, "--output", compare.output, text("FILE"), "Also write the Markdown to this file");
  app.add_flag("--force", compare.force, kForceHelp);
  app.add_flag("--allow-different-devices", compare.gate.allow_different_devices,
               "Compare results from different devices");
  app.add_flag("--allow-different-timers", compare.gate.allow_different_timers,
               "Compare results of different timing methods");
}

/// The command that the user names runs at the end of parsing, and leaves its exit status.
void add_commands(CLI::App& program, Options& given, int& status) {
  const auto add = [&](const string& name, const string& help,
                       const std::function<int()>& command) -> CLI::App& {
    return *program.add_subcommand(name, help)->callback([=, &status] { status = command(); });
  };
  sweep::Request& request = given.sweep.request;

  CLI::App& run = add("run", "Measure and verify kernels",
                      [&] { return run_command(build_request(given.sweep), given.run); });
  add_request(run, given.sweep);
  add_run(run, given.run, request);

  CLI::App& plan = add("plan", "Show the cases that `run` would take, and where they fit",
                       [&] { return plan_command(build_request(given.sweep), given.json); });
  add_request(plan, given.sweep);
  plan.add_flag("--json", given.json, "Print JSON");

  CLI::App& devices = add("devices", "Show what this machine has, and why something cannot run",
                          [&] { return devices_command(request.device); });
  add_device(devices, request, "Show this one alone, such as cuda:1");

  CLI::App& models = add("models", "List the model profiles, or show one",
                         [&] { return models_command(given.model, given.json); });
  add_option(models, "MODEL", given.model, text(""),
             "A built-in name, a config.json or params.json, a folder that holds one, or a model "
             "id in the local Hugging Face cache");
  models.add_flag("--json", given.json, "Print JSON");

  CLI::App& report = add("report", "Write records as a dashboard, or in another format",
                         [&] { return report_command(given.files, given.report); });
  report.add_option("FILES", given.files, kFilesHelp);
  add_report(report, given.report);

  add("check", "Say whether results meet the reporting rules", [&] {
    return check_command(given.files);
  }).add_option("FILES", given.files, kFilesHelp);

  add_compare(add("compare", "Fail if NEW has regressed from BASE",
                  [&] { return compare_command(given.compare); }),
              given.compare);

  CLI::App& worker = add("worker", "Measure the cases that `run` sends", [&] {
    bench::serve(given.descriptor,
                 [&] { return bench::open_fused_worker(request.device.value_or(Device{})); });
    return kExitDone;
  });
  worker.group("")->add_option("--fd", given.descriptor, "The socket to the supervisor");
  add_device(worker, request, "The device to measure on");
}

/// Names the first word that the parser had no use for; those after it are usually its values.
string unexpected_word(const CLI::App& program) {
  const string word = program.remaining(true).front();
  std::vector<string> names;
  if (program.get_subcommands().empty()) {
    for (const CLI::App* command : program.get_subcommands({})) {
      if (!command->get_group().empty()) names.push_back(command->get_name());
    }
    return "there is no command " + excerpt(word) + ": " + suggest(word, names);
  }
  const CLI::App& command = *program.get_subcommands().front();
  if (!word.starts_with('-')) {
    return command.get_name() + " did not expect " + excerpt(word) + " (see --help)";
  }
  for (const CLI::Option* option : command.get_options()) {
    if (option->nonpositional()) names.push_back(option->get_name());
  }
  const string flag = word.substr(0, word.find('='));
  const std::optional<string> guess = nearest(flag, names);
  return command.get_name() + " has no flag " + excerpt(flag) +
         (guess ? ": did you mean " + *guess + "?" : " (see --help)");
}

std::vector<string> workload_files(int argc, const char* const* argv) {
  std::vector<string> files;
  if (argc < 2 || (string(argv[1]) != "run" && string(argv[1]) != "plan")) return files;
  CLI::App early;
  early.allow_extras()->set_help_flag();
  add_repeated(early, "--workload-file", files, "", "");
  early.parse(argc, argv);
  return files;
}

int dispatch(int argc, const char* const* argv) {
  CLI::App program("Kernels and benchmarks for the vocabulary-sized steps of LLM RL.", "rollmark");
  program.set_version_flag("--version", string(build_info().version));
  program.require_subcommand(0, 1);
  Options given;
  int status = kExitBadInput;
  try {
    given.sweep.users_workloads = load_workload_files(workload_files(argc, argv));
    add_commands(program, given, status);
    program.parse(argc, argv);
    if (program.get_subcommands().empty()) std::cerr << program.help();
  } catch (const CLI::Success& asked) {
    std::ostringstream help;
    status = program.exit(asked, help);
    print(help.str());
  } catch (const CLI::OptionAlreadyAdded& error) {
    reject("--workload-file: a setting has the name of one of Rollmark's flags ({})", error.what());
  } catch (const CLI::ExtrasError&) {
    reject("{}", unexpected_word(program));
  } catch (const CLI::ParseError& error) {
    reject("{} (see --help)", error.what());
  }
  return status;
}

}  // namespace
}  // namespace rollmark::cli

int main(int argc, char** argv) {
  using namespace rollmark::cli;
  try {
    return dispatch(argc, argv);
  } catch (const rollmark::InvalidArgument& error) {
    std::cerr << "rollmark: " << error.what() << '\n';
    return kExitBadInput;
  } catch (const std::bad_alloc&) {
    std::cerr << "rollmark: out of memory: give it fewer records or cases at a time\n";
  } catch (const std::exception& error) {
    std::cerr << "rollmark: " << error.what() << '\n';
  }
  return kExitUnfinished;
}
