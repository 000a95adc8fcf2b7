#include <charconv>

#include "bench/worker/serve.h"
#include "cli/command.h"
#include "cli/values.h"

namespace rollmark::cli {
namespace {

int run(const Arguments& arguments) {
  const Device device = read_device(arguments).value_or(Device{});
  const std::string number = arguments.value("--fd").value_or("");
  int descriptor = -1;
  std::from_chars(number.data(), number.data() + number.size(), descriptor);
  bench::serve(descriptor, [&] { return bench::fused_workshop(device); });
  return kExitDone;
}

}  // namespace

Command worker_command() {
  return {"worker",
          "",
          {{"--fd", Option::Takes::kOne, "The socket to the supervisor.", "N"},
           {"--device", Option::Takes::kOne, "The device to measure on.", "DEVICE"}},
          run};
}

}  // namespace rollmark::cli
