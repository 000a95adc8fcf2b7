#pragma once

#include "backends/cpu/candidates.h"

namespace rollmark::cpu {

/// The k-th largest candidate, or the floor if there are fewer.
float threshold_by_count(const Candidates& candidates, int64_t k);

/// The highest threshold that keeps at least this mass, or the floor if none does.
float threshold_by_mass(const Candidates& candidates, double mass);

}  // namespace rollmark::cpu
