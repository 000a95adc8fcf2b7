// rollmark._C: the C++ API over tensors that Python has allocated. InvalidArgument reaches Python
// as ValueError, and the library's other errors as RuntimeError.

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>

#include "call.h"
#include "linear.h"
#include "rollmark/error.h"
#include "sample.h"
#include "score.h"
#include "shapes/profile.h"
#include "support/build_info.h"

namespace rollmark::python {
namespace {

void check_storage(const std::string& op, const std::string& name, Tensor tensor) {
  Call(op, 0).view(name, tensor);
}

// A path need not be UTF-8, and so neither need a message that quotes it.
template <class Read>
std::string json_of(const Read& read_profile) {
  try {
    return to_json(read_profile());
  } catch (const InvalidArgument& error) {
    const nb::str message(nb::bytes(error.what()).attr("decode")("utf-8", "backslashreplace"));
    throw InvalidArgument(message.c_str());
  }
}

std::string profile_json(const nb::bytes& name_or_path) {
  const std::string name(name_or_path.c_str(), name_or_path.size());
  if (name.find('\0') != std::string::npos) {
    throw InvalidArgument("a model's name or path must hold no null byte");
  }
  return json_of([&] { return load_profile(name); });
}

std::string config_profile_json(const std::string& config) {
  return json_of([&] { return profile_from_config(config, "config"); });
}

}  // namespace
}  // namespace rollmark::python

NB_MODULE(_C, module) {
  using namespace rollmark::python;
  module.attr("__version__") = std::string(rollmark::build_info().version);
  module.attr("commit") = std::string(rollmark::build_info().commit);
  module.attr("dirty") = rollmark::build_info().dirty;
  module.def("attach", attach);
  module.def("check_storage", check_storage);
  define_score(module);
  define_sample(module);
  define_linear(module);
  module.def("profile_json", profile_json);
  module.def("config_profile_json", config_profile_json);
}
