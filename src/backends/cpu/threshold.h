#pragma once

#include "backends/cpu/candidates.h"

namespace rollmark::cpu {

/// The k-th largest candidate, or the candidates' present threshold if there are fewer.
float threshold_by_count(const Candidates& candidates, int64_t k);

/// The highest threshold that keeps a mass of at least `kept`, or the present one if none does.
/// `dropped` is roughly the rest of the candidates' mass, and only steers the search.
float threshold_by_mass(const Candidates& candidates, double kept, double dropped);

}  // namespace rollmark::cpu
