#include "backends/cpu/cpu_backend.h"

#include "rollmark/error.h"

std::unique_ptr<rollmark::Backend> rollmark::cpu::open_backend() {
  throw Unavailable("the CPU back end is not written yet");
}
