#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

namespace rollmark::sweep {

/// The user or the system asked the program to stop.
struct Interrupted : std::runtime_error {
  explicit Interrupted(int number) : std::runtime_error("interrupted"), signal(number) {}

  /// As a shell reports death by that signal.
  int exit_status() const { return 128 + signal; }

  int signal;
};

/// From now on Ctrl-C, SIGTERM and a hang-up are only noted, and a closed stdout is harmless.
void catch_interrupts();

/// Throws Interrupted once one has been noted.
void throw_if_interrupted();

/// How to start a program.
struct Launch {
  std::vector<std::string> words;
  std::map<std::string, std::string> variables{};  ///< Set on top of our own environment.
};

/// A child in a process group of its own. The whole group ends with this object, or with this
/// process, however that dies.
class Process {
 public:
  /// The descriptor on which the child finds the other end of `socket()`.
  static constexpr int kChildSocket = 3;

  /// A program that cannot be run is a child that says so and exits.
  explicit Process(const Launch& launch);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int socket() const { return socket_; }
  /// The child's stdout and stderr. Reading never blocks.
  int output() const { return output_; }

  /// The wait status, once the child has ended.
  std::optional<int> status();

 private:
  pid_t group_;
  pid_t child_ = -1;
  int socket_ = -1;
  int output_ = -1;
  std::optional<int> status_;
};

}  // namespace rollmark::sweep
