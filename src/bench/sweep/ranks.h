#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "bench/sweep/plan.h"

// Several processes that share a sweep, or a device.
namespace rollmark::sweep {

/// From torchrun's variables, else from those of a Slurm job step. Throws InvalidArgument.
Placement placement_from_launcher();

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
  void assign(std::vector<PlannedCase> cases);

  Placement placement_;
  std::string sweep_;
  std::map<Case, int> rank_of_problem_;
};

/// torchrun stops every rank on a host as soon as one exits with a failure. Each holds one of these
/// while it measures, so that a rank with a failed row can let the others finish.
class LocalRanks {
 public:
  explicit LocalRanks(const Placement& placement);
  LocalRanks(const LocalRanks&) = delete;
  LocalRanks& operator=(const LocalRanks&) = delete;
  ~LocalRanks();

  /// Returns once each of them has ended or is waiting too.
  void wait() const;

 private:
  int parent_ = -1;
};

/// Takes a sentence for the user.
using Notify = std::function<void(const std::string&)>;

/// While it lives, no other run of this user measures on that device of this host: two at once
/// would spoil each other's timings.
class DeviceLock {
 public:
  /// Waits for its turn, and says so if that takes a while. Throws Interrupted.
  DeviceLock(const std::string& device, const Notify& notify);
  DeviceLock(const DeviceLock&) = delete;
  DeviceLock& operator=(const DeviceLock&) = delete;
  ~DeviceLock();

 private:
  int file_;
};

}  // namespace rollmark::sweep
