#pragma once

#include <string>
#include <vector>

#include "records/record.h"
#include "report/table.h"

namespace rollmark::cli {

/// To standard output. Throws if that fails, unless the reader has merely gone, as `head` does.
void print(std::string_view text);

/// One line on stderr.
void tell(const std::string& sentence);

struct CaseRow {
  Case what;
  std::vector<report::Field> fields;
};

/// A table for each workload and model, of its cases followed by their fields. What all the cases
/// of a table share is said once, in its title.
std::string case_tables(const std::vector<CaseRow>& rows);

}  // namespace rollmark::cli
