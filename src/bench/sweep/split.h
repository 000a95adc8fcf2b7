#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "bench/sweep/plan.h"

namespace rollmark::sweep {

/// Which rank measures which case. It follows from the flags alone, so every rank arrives at the
/// same split without a word to the others, whatever devices and providers each then finds.
class Split {
 public:
  explicit Split(const Request& asked);

  /// The name of the sweep, which every rank shares.
  const std::string& sweep() const { return sweep_; }

  /// Leaves this rank's cases, and gives what their records say of it. Absent if it is alone.
  std::optional<Share> take(std::vector<PlannedCase>& cases) const;

 private:
  void deal(std::vector<PlannedCase> cases);

  Place place_;
  std::string sweep_;
  std::unordered_map<std::string, int> rank_of_problem_;
};

}  // namespace rollmark::sweep
