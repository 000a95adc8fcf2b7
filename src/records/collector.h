#pragma once

#include <string_view>
#include <unordered_map>

#include "records/read.h"

namespace rollmark {

/// Gathers what the readers find, each record once.
struct Collector {
  /// Throws InvalidArgument past kMaxRecords.
  void add(Record record);
  void warn(std::string_view what);

  Origin here;  ///< A reader keeps this up to date, for records, warnings and errors.
  RecordSet set;
  std::unordered_multimap<size_t, size_t> index_by_hash;
};

}  // namespace rollmark
