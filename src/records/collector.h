#pragma once

#include <string>
#include <unordered_map>

#include "records/read.h"
#include "rollmark/error.h"

namespace rollmark {

/// A file that holds something else than results. In a folder it is passed over.
struct NotResults : InvalidArgument {
  using InvalidArgument::InvalidArgument;
};

/// Gathers what the readers find, each record once.
class Collector {
 public:
  /// Throws InvalidArgument past kMaxRecords.
  void add(Record record, Origin origin);
  void warn(const Origin& origin, std::string_view what);
  RecordSet take() && { return std::move(set_); }

 private:
  RecordSet set_;
  std::unordered_multimap<size_t, size_t> index_by_hash_;
};

}  // namespace rollmark
