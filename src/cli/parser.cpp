// The only file that includes CLI11, which is slow to compile.
#include "cli/parser.h"

#include <CLI/CLI.hpp>
#include <iostream>

#include "rollmark/error.h"
#include "support/build_info.h"
#include "support/nearest.h"
#include "support/text.h"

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

std::string unexpected_in(const Command& command, const std::string& word) {
  if (!word.starts_with('-')) {
    return command.name + " did not expect " + excerpt(word) + " (see --help)";
  }
  const std::string flag = word.substr(0, word.find('='));
  std::vector<std::string> flags;
  for (const Option& option : command.options) {
    if (option.name.starts_with('-')) flags.push_back(option.name);
  }
  const std::optional<std::string> guess = nearest(flag, flags);
  return command.name + " has no flag " + excerpt(flag) +
         (guess ? ": did you mean " + *guess + "?" : " (see --help)");
}

/// Names the first word that the parser had no use for; those after it are usually its values.
std::string unexpected(const CLI::App& app, const std::vector<Command>& commands) {
  const std::string word = app.remaining(true).front();
  std::vector<std::string> names;
  for (const Command& command : commands) {
    if (app.get_subcommand(command.name)->parsed()) return unexpected_in(command, word);
    if (!command.help.empty()) names.push_back(command.name);
  }
  return "there is no command " + excerpt(word) + ": " + suggest(word, names);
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
  } catch (const CLI::ExtrasError&) {
    return complain(unexpected(app, commands), kExitBadInput);
  } catch (const CLI::ParseError& error) {
    return complain(std::string(error.what()) + " (see --help)", kExitBadInput);
  } catch (const InvalidArgument& error) {
    return complain(error.what(), kExitBadInput);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitFailed);
  }
}

}  // namespace rollmark::cli
