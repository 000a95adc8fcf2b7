#pragma once

#include <chrono>
#include <set>
#include <string>

#include "records/record.h"

namespace rollmark::cli {

/// One line on stderr.
void tell(const std::string& sentence);

/// Tells on stderr how far a sweep is: a bar on a terminal, a line for each case otherwise.
class Progress {
 public:
  /// `plain` asks for lines even on a terminal.
  Progress(size_t total, bool plain);
  ~Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void begin(const Case& what) const;
  void end(const Record& record);

 private:
  size_t total_;
  size_t done_ = 0;
  bool as_bar_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  std::set<std::string> told_;  ///< A limitation that many rows share is printed once.
};

}  // namespace rollmark::cli
