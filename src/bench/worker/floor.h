#pragma once

#include <vector>

#include "bench/worker/rig.h"

namespace rollmark::bench {

/// Work for the device, which keeps its own buffers alive.
using Work = std::function<void(const Execution&)>;

/// The bytes that one step of a job must move.
struct Traffic {
  int64_t read;
  int64_t written;
};

/// One plain pass over memory for each step. A step is a single launch, as a fused kernel could
/// be: a read if it writes next to nothing, and otherwise a copy that moves as many bytes in all.
Work plain_passes(Rig& rig, const std::vector<Traffic>& steps);

/// The fastest time of `floor`. A floor that `latency_ms` beats is measured again: noise only ever
/// adds time.
double measure_floor(Rig& rig, const Work& floor, double latency_ms);

}  // namespace rollmark::bench
