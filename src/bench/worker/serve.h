#pragma once

#include "bench/protocol.h"
#include "bench/worker/provider.h"

namespace rollmark::bench {

/// What sets one kind of worker apart: its rig and its providers.
class Worker {
 public:
  virtual ~Worker() = default;

  virtual Rig& rig() = 0;
  /// Whether this kind of worker is the one to ask for a built-in provider.
  virtual bool serves(std::string_view provider) = 0;
  /// Why that provider cannot run here, with the remedy; empty if it can.
  virtual std::string obstacle(const std::string& /*provider*/) { return {}; }
  /// Throws Unavailable if it cannot run.
  virtual std::unique_ptr<Provider> provider(const Job& job) = 0;
  virtual std::unique_ptr<Problem> problem(const Job& job);
};

/// A worker's main loop: greets on the socket, and answers jobs until it closes. If `open` throws,
/// the greeting gives its message as the obstacle, and every job is blocked. Either way, `describe`
/// adds to the environment what a rig does not know.
void serve(int descriptor, const std::function<std::unique_ptr<Worker>()>& open,
           const std::function<void(Environment&)>& describe = {});

/// That of `rollmark worker`, which serves our kernels.
std::unique_ptr<Worker> open_fused_worker(Device device);

}  // namespace rollmark::bench
