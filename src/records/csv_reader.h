#pragma once

#include <string>
#include <string_view>

#include "records/collector.h"

namespace rollmark {

/// Reads our CSV or RL-Kernel's, as it was written or as a spreadsheet saved it. False, with
/// nothing read, if no header of theirs is near the top.
bool read_csv(std::string_view text, const std::string& name, Collector& into);

}  // namespace rollmark
