#pragma once

#include <string>
#include <vector>

#include "records/read.h"

namespace rollmark::cli {

/// Reads files and folders, and prints what was skipped. Throws InvalidArgument if they hold no
/// record: a gate that saw nothing has not been passed, and an empty report is a mistake.
RecordSet load_results(const std::vector<std::string>& paths);

}  // namespace rollmark::cli
