#pragma once

#include <string>
#include <string_view>

#include "bench/protocol.h"
#include "bench/sweep/request.h"
#include "bench/workload.h"

namespace rollmark::sweep {

/// The shell command, free of private paths, that measures this one job of the request.
std::string reproduction_command(const Request& request, const bench::Job& job,
                                 const ModelChoice& model, const bench::Point& point);

/// As --device takes it: "cuda", "cuda:1".
std::string device_argument(Device device);

/// One word to a POSIX shell, quoted only if it has to be.
std::string shell_word(std::string_view text);

}  // namespace rollmark::sweep
