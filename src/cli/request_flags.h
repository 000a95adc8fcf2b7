#pragma once

#include <string>
#include <vector>

#include "bench/sweep/request.h"
#include "cli/command.h"

namespace rollmark::cli {

/// The flags that `run` and `plan` share, followed by the command's own.
std::vector<Option> request_options(const std::vector<Option>& own);

/// Throws InvalidArgument, naming the flag and what it accepts.
sweep::Request read_request(const Arguments& arguments);

/// What the user should know about the cases that were chosen, a sentence each.
std::vector<std::string> notes_on(const sweep::Request& request);

}  // namespace rollmark::cli
