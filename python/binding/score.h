#pragma once

#include <nanobind/nanobind.h>

namespace rollmark::python {

/// Adds both passes of score, and its limits.
void define_score(nanobind::module_& module);

}  // namespace rollmark::python
