#pragma once

#include "bench/protocol.h"
#include "bench/worker/provider.h"

namespace rollmark::bench {

using OpenProblem = std::function<std::unique_ptr<Problem>()>;

/// Runs one job to its record. Whatever goes wrong, in `open_provider` too, becomes its status.
/// Without `open_problem`, the job names a workload that is built in.
Record measure(Rig& rig, const Job& job,
               const std::function<std::unique_ptr<Provider>()>& open_provider,
               const OpenProblem& open_problem = {});

}  // namespace rollmark::bench
