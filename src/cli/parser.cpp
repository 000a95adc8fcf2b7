// The only file that includes CLI11, which is slow to compile.
#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "rollmark/error.h"
#include "support/build_info.h"

namespace rollmark::cli {
namespace {

void declare(CLI::App& app, const Option& option) {
  if (option.takes == Option::Takes::kNothing) {
    app.add_flag(option.name)->description(option.help);
    return;
  }
  CLI::Option* added = app.add_option(option.name)->description(option.help);
  added->type_name(option.value_name);
  if (option.name.starts_with('-')) {
    added->take_all();
  } else if (option.takes == Option::Takes::kMany) {
    added->expected(1, -1)->allow_extra_args()->take_all();
  }
}

Arguments collect(const CLI::App& app, const Command& command) {
  Arguments arguments;
  for (const Option& option : command.options) {
    const CLI::Option* parsed = app.get_option(option.name);
    if (parsed->count() > 0) arguments.set(option.name, parsed->results());
  }
  return arguments;
}

int complain(std::string_view message, int status) {
  std::cerr << "rollmark: " << message << '\n';
  return status;
}

}  // namespace

int dispatch(const std::vector<Command>& commands, int argc, const char* const* argv) {
  CLI::App app("Kernels and benchmarks for the vocabulary-sized steps of LLM RL.", "rollmark");
  app.set_version_flag("--version", std::string(build_info().version));
  app.require_subcommand(0, 1);
  for (const Command& command : commands) {
    CLI::App* sub = app.add_subcommand(command.name, command.help);
    if (command.help.empty()) sub->group("");
    for (const Option& option : command.options) declare(*sub, option);
  }
  try {
    app.parse(argc, argv);
    for (const Command& command : commands) {
      const CLI::App* sub = app.get_subcommand(command.name);
      if (sub->parsed()) return command.run(collect(*sub, command));
    }
    std::cerr << app.help();
    return kExitBadInput;
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    return complain(std::string(error.what()) + " (see --help)", kExitBadInput);
  } catch (const InvalidArgument& error) {
    return complain(error.what(), kExitBadInput);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitFailed);
  }
}

}  // namespace rollmark::cli
