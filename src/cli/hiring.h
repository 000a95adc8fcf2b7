#pragma once

#include "bench/sweep/crew.h"
#include "cli/command.h"

namespace rollmark::cli {

/// The workers for --device, else for the best device that works. Under a launcher that is this
/// rank's own device, unless --device gives an index. What it passes over, it says on stderr.
sweep::Crew hire_crew(const Arguments& arguments, const sweep::Request& asked);

}  // namespace rollmark::cli
