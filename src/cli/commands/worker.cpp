#include "bench/worker/serve.h"
#include "cli/command.h"
#include "cli/values.h"
#include "support/text.h"

namespace rollmark::cli {
namespace {

int run(const Arguments& arguments) {
  const Device device = read_device(arguments).value_or(Device{});
  const int descriptor = parse_whole<int>(arguments.value("--fd").value_or("")).value_or(-1);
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
