#pragma once

#include <stdexcept>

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

}  // namespace rollmark::sweep
