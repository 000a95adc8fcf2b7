#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "records/record.h"

namespace rollmark::report {

struct Violation {
  std::string_view rule;  ///< A short fixed name: "missing-field".
  std::string detail;     ///< What is wrong with this record.
};

/// The reporting rules that a record breaks. With any, it is unverified and may not be published.
std::vector<Violation> broken_rules(const Record& record);

/// For each sweep that was split over ranks and is not all here, a sentence that names the shares
/// that are missing or unfinished.
std::vector<std::string> missing_shares(std::span<const Record> records);

}  // namespace rollmark::report
