#pragma once

#include <nanobind/nanobind.h>

namespace rollmark::python {

/// Adds the sampler's functions and limits.
void define_sample(nanobind::module_& module);

}  // namespace rollmark::python
