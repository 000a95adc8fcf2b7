#include "bench/sweep/interrupt.h"

#include <csignal>

namespace rollmark::sweep {
namespace {

volatile std::sig_atomic_t noted_signal = 0;

void note(int number) { noted_signal = number; }

}  // namespace

void catch_interrupts() {
  std::signal(SIGINT, note);
  std::signal(SIGTERM, note);
  if (std::signal(SIGHUP, note) == SIG_IGN) std::signal(SIGHUP, SIG_IGN);  // Under nohup.
  std::signal(SIGPIPE, SIG_IGN);
}

void throw_if_interrupted() {
  if (noted_signal != 0) throw Interrupted(noted_signal);
}

}  // namespace rollmark::sweep
