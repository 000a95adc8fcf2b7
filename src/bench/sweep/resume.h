#pragma once

#include <filesystem>
#include <vector>

#include "bench/sweep/plan.h"

// Each function throws InvalidArgument, naming --resume.
namespace rollmark::sweep {

/// The finished rows of an earlier run. A half-written last line is left out.
std::vector<Record> read_earlier(const std::filesystem::path& stream);

/// This rank's latest stream of that sweep, in the folder that `given` is or lies in. Absent if
/// only other ranks left one.
std::optional<std::filesystem::path> stream_of_share(const std::filesystem::path& given,
                                                     const std::string& sweep, int rank);

/// Takes out of `cases` those that `earlier` has a row for, and gives these rows. The last earlier
/// row must be among them: if it is not, the environment or the flags are those of another run.
std::vector<Record> take_finished(std::vector<PlannedCase>& cases, std::vector<Record> earlier,
                                  const Environment& present);

}  // namespace rollmark::sweep
