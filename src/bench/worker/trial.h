#pragma once

#include "bench/worker/inputs.h"
#include "bench/worker/provider.h"
#include "bench/worker/verify.h"

namespace rollmark::bench {

/// A provider at work on one problem. Whatever catches it out throws WrongAnswer, naming the fault.
class Trial {
 public:
  Trial(Rig& rig, const Problem& problem, Provider& provider, uint64_t seed);

  /// The first calls. They find what repeating one call would hide: an answer that does not follow
  /// its inputs, and work that the timer would not see.
  void probe();

  /// Poisons and drops the last result, so that memory which comes back holds no right answer, and
  /// restores the inputs of a provider that works in place.
  void prepare();
  Call& call() { return *call_; }
  bool works_in_place() const { return copies_.has_value(); }

  /// Verifies the last result, and that the inputs are intact.
  Finding judge();

  /// The last calls, on the problem's challenges, which spoil the inputs. Returns how many were
  /// made.
  int64_t challenge(uint64_t seed);

 private:
  Finding examine(Coverage coverage);
  std::vector<Buffer> outputs();
  std::vector<double> ends_of_output();
  void use_decoy(bool decoy);
  void restore_copies();
  void poison_copies();
  void probe_streams(double hold_ms);
  void probe_allocations();
  [[noreturn]] void diagnose(const std::string& fault);

  Rig& rig_;
  const Problem& problem_;
  Inputs inputs_;
  /// What a provider that works in place is given, so that `inputs_` remain to judge it by.
  std::optional<Inputs> copies_;
  std::unique_ptr<Call> call_;
};

}  // namespace rollmark::bench
