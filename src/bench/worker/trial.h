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

  /// Poisons and drops the last result, so that memory which comes back holds no right answer.
  void prepare();
  Call& call() { return *call_; }

  /// Verifies the last result, and that the inputs are intact.
  Verdict judge();

 private:
  Verdict examine(Coverage coverage);
  std::vector<Buffer> outputs();
  std::vector<double> ends_of_output();
  void probe_streams(double hold_ms);
  void probe_allocations();
  [[noreturn]] void diagnose(const std::string& fault);

  Rig& rig_;
  const Problem& problem_;
  Inputs inputs_;
  std::unique_ptr<Call> call_;
};

}  // namespace rollmark::bench
