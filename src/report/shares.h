#pragma once

#include <span>
#include <string>
#include <vector>

#include "records/record.h"

namespace rollmark::report {

/// For each sweep that was split over ranks and is not all here, a sentence that names the shares
/// that are missing or unfinished.
std::vector<std::string> missing_shares(std::span<const Record> records);

}  // namespace rollmark::report
