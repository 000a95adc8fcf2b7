#pragma once

#include <nanobind/nanobind.h>

namespace rollmark::python {

/// Adds linear_logp, linear_logp_backward and linear_logp_path.
void define_linear(nanobind::module_& module);

}  // namespace rollmark::python
