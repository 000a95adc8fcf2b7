#pragma once

#include <memory>
#include <string>

#include "bench/sweep/connection.h"
#include "bench/sweep/request.h"

namespace rollmark::sweep {

/// Apart from a case's time-out: importing PyTorch from a cold network disk can take minutes.
inline constexpr double kStartSeconds = 300;

struct WorkerKind {
  std::string name;    ///< For messages: "Python worker".
  std::string remedy;  ///< A sentence on what to do if it does not start.
  Launch launch;
  double start_seconds = kStartSeconds;
};

/// One kind of worker. Its process serves many cases, and is replaced after any that fails.
class RemoteWorker {
 public:
  /// Starts the process and does not wait for it. With `echo`, its output goes to stderr.
  explicit RemoteWorker(WorkerKind kind, bool echo = false);

  /// Waits on the first call. A worker that does not start gives that as its obstacle.
  const bench::Greeting& greeting();

  /// Whether it crashed or hung before its greeting, which is a failure and not a missing part.
  bool broke_at_start() const { return broke_at_start_; }

  /// Why this provider cannot run here; empty if it can.
  std::string obstacle(const Choice& choice);

  /// A crash or a time-out gives a record too. Throws Interrupted.
  Record measure(const bench::Job& job, double timeout_seconds);

  /// Ends the process. The next `measure` starts another.
  void stop() { connection_.reset(); }
  /// The same, giving it time to clean up.
  void shut_down();

 private:
  void start();
  bench::Greeting await_greeting();

  WorkerKind kind_;
  bool echo_;
  std::unique_ptr<Connection> connection_;
  std::optional<bench::Greeting> greeting_;
  bool broke_at_start_ = false;
  std::string restart_obstacle_;  ///< Kept, so that not every later case waits to find it again.
};

}  // namespace rollmark::sweep
