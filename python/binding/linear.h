#pragma once

#include <nanobind/nanobind.h>

namespace rollmark::python {

/// Adds both passes of linear_score, and their plans.
void define_linear(nanobind::module_& module);

}  // namespace rollmark::python
