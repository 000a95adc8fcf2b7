#include "errors.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>

#include "bench/worker/evidence.h"
#include "rollmark/error.h"

namespace rollmark::python {

void translate(const nb::python_error& error) {
  const nb::object explain = nb::module_::import_("rollmark.bench.errors").attr("explain");
  const auto [status, text] = nb::cast<std::pair<std::string, std::string>>(explain(error.value()));
  if (status == "blocked") throw Unavailable(text);
  if (status == "oom") throw OutOfMemory(text);
  throw bench::WrongAnswer(text);
}

}  // namespace rollmark::python
