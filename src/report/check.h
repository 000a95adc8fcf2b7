#pragma once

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

}  // namespace rollmark::report
