#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "records/cells.h"
#include "records/profiler_row.h"

namespace rollmark {

/// One column of our CSV, bound to a member of one row.
struct CsvColumn {
  std::string name;
  bool numeric;
  /// The member as a cell; empty if it is absent.
  std::function<std::string()> write;
  /// From a cell that is not empty. Throws InvalidArgument.
  std::function<void(std::string_view cell, DecimalMark mark)> read;
};

/// RL-Kernel's 23 columns and then ours. They point into `row`, which must outlive them.
std::vector<CsvColumn> csv_columns(ProfilerRow& row);

}  // namespace rollmark
