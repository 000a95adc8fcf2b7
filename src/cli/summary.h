#pragma once

#include <string>
#include <vector>

#include "records/record.h"

namespace rollmark::cli {

/// The closing tables of a run, with each distinct limitation once, as a numbered note.
std::string summary_of(const std::vector<Record>& records);

/// "24 rows: 22 pass, 2 oom".
std::string tally_of(const std::vector<Record>& records);

}  // namespace rollmark::cli
