#pragma once

#include "bench/protocol.h"
#include "bench/worker/provider.h"

namespace rollmark::bench {

/// Runs one job to its record. Whatever goes wrong, in `open_provider` too, becomes its status.
Record measure(Rig& rig, const Job& job,
               const std::function<std::unique_ptr<Provider>()>& open_provider);

}  // namespace rollmark::bench
