#pragma once

#include <vector>

#include "bench/sweep/request.h"
#include "cli/command.h"

namespace rollmark::cli {

/// What --workloads and --provider select, each once. A user's function is measured on every
/// selected workload, unless --workloads names it. Throws InvalidArgument.
std::vector<sweep::Choice> read_choices(const Arguments& arguments);

}  // namespace rollmark::cli
