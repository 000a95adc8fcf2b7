#pragma once

#include <initializer_list>
#include <string_view>
#include <vector>

#include "bench/sweep/request.h"
#include "bench/workload.h"

namespace rollmark::sweep {

/// Every combination of the request's sizes and of those settings that matter to the workload. The
/// points refer to `model`. Throws InvalidArgument past the limits of request.h.
std::vector<bench::Point> points_of(const Request& request, const bench::Workload& workload,
                                    const ModelChoice& model);

/// Whether the request runs on a CPU and leaves this ladder's sizes to the default.
bool takes_low_rungs(const Request& request, bench::Ladder ladder);

/// Throws InvalidArgument, naming `flags`, if the product of the counts is over kMaxCases.
void require_few_enough(std::initializer_list<size_t> counts, std::string_view flags);

}  // namespace rollmark::sweep
