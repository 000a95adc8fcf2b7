#pragma once

#include "bench/worker/problem.h"

namespace rollmark::bench {

/// A provider's function with its arguments in place.
class Call {
 public:
  virtual ~Call() = default;

  /// What is timed. The result is kept until `release`.
  virtual void run() = 0;
  /// The kept result, as dense tensors. Throws WrongAnswer if it is not made of tensors.
  virtual std::vector<Buffer> outputs() = 0;
  /// Queues the overwriting of the kept result, if any, with kPoison.
  virtual void poison() = 0;
  virtual void release() = 0;
};

/// One implementation of a workload. It never times or judges itself.
class Provider {
 public:
  virtual ~Provider() = default;

  /// What really runs: "cuda", "pytorch-eager", ...
  virtual std::string backend() const = 0;
  /// A sentence that a reader needs in order to judge its figures; usually empty.
  virtual std::string caveat() const { return {}; }
  /// Whether it may overwrite its inputs. It is then bound to copies, restored before each call.
  virtual bool mutates_inputs() const { return false; }
  virtual std::unique_ptr<Call> bind(const Problem& problem, std::span<const Buffer> inputs) = 0;
};

/// Our kernels, called through the C++ API over buffers that are allocated once.
std::unique_ptr<Provider> fused_provider(Rig& rig);

}  // namespace rollmark::bench
