#pragma once

#include <nanobind/nanobind.h>

namespace rollmark::python {

namespace nb = nanobind;

/// Throws the harness's error of the same meaning: Unavailable, OutOfMemory or WrongAnswer.
[[noreturn]] void translate(const nb::python_error& error);

/// `work()`, with what Python raises in it translated.
template <class Work>
auto guarded(const Work& work) {
  try {
    return work();
  } catch (const nb::python_error& error) {
    translate(error);
  }
}

}  // namespace rollmark::python
