#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "bench/sweep/ranks.h"
#include "bench/sweep/workers.h"

namespace rollmark::sweep {

/// Is told how a sweep goes. The counts are of the cases that it measures.
class Observer {
 public:
  virtual ~Observer() = default;

  virtual void note(const std::string& sentence) = 0;
  virtual void begin(const Case& what, size_t done, size_t total) = 0;
  virtual void end(const Record& record, size_t done, size_t total) = 0;
};

struct Result {
  std::vector<Record> records;  ///< Those that were resumed come first.
  std::filesystem::path stream;
  std::optional<Interrupted> interrupt;  ///< What cut the sweep short, if anything did.
};

/// One `rollmark run`. Until `measure`, bad input throws InvalidArgument and a signal Interrupted.
class Sweep {
 public:
  /// Starts the workers, and plans what is left to measure on the device that they find.
  Sweep(Request request, Observer& observer);

  /// Whether this rank's share has no case.
  bool is_empty() const { return share_ && share_->rows == 0; }
  const Environment& environment() const { return workers_->environment(); }

  /// Opens the stream of records: that of --resume, else `named`, else a new one.
  void open(const std::optional<std::filesystem::path>& named);

  /// Each record is in the stream as soon as its case ends.
  Result measure();

 private:
  Request request_;
  Observer& observer_;
  std::optional<Workers> workers_;
  std::vector<PlannedCase> cases_;
  std::vector<std::string> notes_;
  std::optional<Share> share_;
  Result result_;
};

/// That of --output-dir. Without it, ranks that resume use the folder of their sweep.
std::filesystem::path output_folder(const Request& request);

/// In a shared sweep a file's name ends in the rank: "out_rank2.csv".
std::filesystem::path with_rank(const std::filesystem::path& file, const Placement& placement);

/// Makes the empty file STEM_TIME in the output folder, under a name that no other run has.
std::filesystem::path claim_file(const Request& request, const std::string& stem,
                                 const Environment& environment, std::string_view suffix);

}  // namespace rollmark::sweep
