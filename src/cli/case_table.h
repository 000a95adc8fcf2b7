#pragma once

#include <string>
#include <vector>

#include "cli/text_table.h"
#include "records/record.h"

namespace rollmark::cli {

struct CaseRow {
  Case what;
  Row cells;
};

/// A table for each workload and model, of its cases followed by `columns`. What all the cases of
/// a table share is said once, in its title.
std::string case_tables(const std::vector<Column>& columns, const std::vector<CaseRow>& rows);

}  // namespace rollmark::cli
