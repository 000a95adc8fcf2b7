#pragma once

#include <stdexcept>

namespace rollmark {

/// An argument, flag or file is wrong. The message names it and says what is accepted.
struct InvalidArgument : std::invalid_argument {
  using std::invalid_argument::invalid_argument;
};

/// Hardware, a dependency or a compiled back end is missing. The message gives the remedy.
struct Unavailable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The device, or the host, cannot hold what was asked for.
struct OutOfMemory : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The device runtime reported a fault.
struct DeviceError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace rollmark
