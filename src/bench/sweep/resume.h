#pragma once

#include <filesystem>
#include <vector>

#include "bench/sweep/plan.h"

// Each function throws InvalidArgument, naming --resume.
namespace rollmark::sweep {

/// The finished rows of an earlier run. A half-written last line is left out.
std::vector<Record> read_finished(const std::filesystem::path& stream);

/// Refuses rows that were measured in another environment.
void require_same_environment(const std::vector<Record>& finished, const Environment& present);

/// The cases that have no row yet. Refuses a row that is none of the cases, as that means that the
/// flags are not those of the earlier run.
std::vector<PlannedCase> unfinished(std::vector<PlannedCase> cases,
                                    const std::vector<Record>& finished);

}  // namespace rollmark::sweep
