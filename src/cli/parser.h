#pragma once

#include <vector>

#include "cli/command.h"

namespace rollmark::cli {

/// Parses the command line, runs the command that it names, and returns the exit status.
int dispatch(const std::vector<Command>& commands, int argc, const char* const* argv);

}  // namespace rollmark::cli
