#pragma once

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>

#include "bench/protocol.h"
#include "bench/sweep/process.h"

namespace rollmark::sweep {

/// A worker crashed, hung or broke the protocol. The message completes "The worker ...".
struct WorkerLost : std::runtime_error {
  enum class Cause : uint8_t { kExited, kBroke, kOutOfMemory };

  WorkerLost(const std::string& what, Cause why) : std::runtime_error(what), cause(why) {}

  Cause cause;
};

/// The supervisor's end of the socket to one worker process. Waits throw WorkerLost or Interrupted.
class Connection {
 public:
  /// Starts the worker and does not wait for it. With `echo`, what it prints goes to our stderr.
  Connection(const Launch& launch, bool echo);

  bench::Greeting await_greeting(double timeout_seconds);
  Record measure(const bench::Job& job, double timeout_seconds);
  Json ask(const Json& question, double timeout_seconds);

  /// Lets the worker end by itself, briefly, so that it cleans up and profilers write their files.
  void shut_down();

 private:
  template <class Expected>
  Expected await(double timeout_seconds);
  /// Waits a moment, and takes in whatever the worker has printed or sent.
  std::optional<bench::Message> listen();
  void read_output();
  /// For a worker that has ended with this wait status.
  [[noreturn]] void throw_ended(int status, bool system_ran_out) const;
  [[noreturn]] void throw_lost(const std::string& how,
                               WorkerLost::Cause cause = WorkerLost::Cause::kBroke) const;

  Process process_;
  bench::Channel channel_;
  bool echo_;
  bool output_open_ = true;
  std::string printed_;  ///< The end of what it printed during this job.
};

}  // namespace rollmark::sweep
