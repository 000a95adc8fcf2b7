#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace rollmark::sweep {

inline constexpr int kMaxRanks = 1'000'000;

/// This process's place among those that share a sweep.
struct Place {
  enum class Launcher : uint8_t { kNone, kTorchrun, kSrun };

  Launcher launcher = Launcher::kNone;
  int rank = 0;
  int ranks = 1;
  int local_rank = 0;
  std::string job{};  ///< The launcher's name for this start, if it gives one.

  bool is_shared() const { return ranks > 1; }
};

/// From torchrun's variables, else from those of a Slurm job step. Throws InvalidArgument.
Place place_from_launcher();

/// torchrun stops every rank on a host as soon as one exits with a failure. Each holds one of these
/// while it measures, so that a rank with a failed row can let the others finish.
class Siblings {
 public:
  explicit Siblings(const Place& place);
  Siblings(const Siblings&) = delete;
  Siblings& operator=(const Siblings&) = delete;
  ~Siblings();

  /// Returns once each of them has ended or is waiting too.
  void wait() const;

 private:
  int parent_ = -1;
};

}  // namespace rollmark::sweep
