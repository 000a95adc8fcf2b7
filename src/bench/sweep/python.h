#pragma once

#include <filesystem>
#include <string_view>

#include "bench/sweep/process.h"
#include "support/json.h"

namespace rollmark::sweep {

inline constexpr const char* kPythonRemedy =
    "Install the Python package and PyTorch with `make run`, or set ROLLMARK_PYTHON to a Python "
    "that imports rollmark and torch.";

/// This program's own file.
const std::filesystem::path& real_program();

/// `python -m MODULE --fd N`. The interpreter is $ROLLMARK_PYTHON, else the one beside the path
/// that this program was called by, else python3.
Launch python_launch(const std::string& module);

/// What the function `topic` of python/rollmark/bench/planner.py returns. The first question starts
/// that process, and none is asked twice. Throws InvalidArgument if it refuses or does not answer.
const Json& ask_python(std::string_view topic, const Json& subject);

}  // namespace rollmark::sweep
