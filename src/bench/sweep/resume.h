#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "bench/sweep/plan.h"

// --resume. Each function throws InvalidArgument, naming that flag.
namespace rollmark::sweep {

/// What an earlier run left. All is empty without --resume.
struct Earlier {
  std::filesystem::path stream;  ///< This rank's; empty if only other ranks left one.
  std::vector<Record> rows;      ///< Its finished rows.
  std::optional<Record> last;    ///< The last of those or, without any, another rank's.
};

/// In a shared sweep of that name, this rank's latest stream in the folder that --resume names.
Earlier read_earlier(const Request& request, const std::string& sweep);

/// Refuses, naming the difference, unless the last earlier row is one that this run would write.
void require_same_run(const Earlier& earlier, const std::vector<PlannedCase>& cases,
                      Environment present);

/// Takes out of `cases` those that have such a row, and gives these rows.
std::vector<Record> take_finished(std::vector<PlannedCase>& cases, const std::vector<Record>& rows,
                                  const Environment& present);

}  // namespace rollmark::sweep
