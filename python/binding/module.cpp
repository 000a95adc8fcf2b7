// rollmark._C: the C++ API over tensors that Python has allocated. InvalidArgument reaches Python
// as ValueError, and the library's other errors as RuntimeError.

#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "linear.h"
#include "logp_arguments.h"
#include "rollmark/rollmark.h"
#include "shapes/profile.h"
#include "support/build_info.h"

namespace rollmark::python {
namespace {

using SampleArguments =
    std::tuple<Tensor, double, Tensor, int64_t, Tensor, double, Tensor, double, Tensor, int64_t,
               Tensor, OptionalInteger, OptionalReal, OptionalInteger, double>;

SampleOptions sample_options(const Call& call, const SampleArguments& arguments) {
  const auto& [temperatures, temperature, top_ks, top_k, top_ps, top_p, min_ps, min_p, seeds, seed,
               offsets, offset, softcap, vocab_size, scale] = arguments;
  SampleOptions options{
      .temperature = call.per_row("temperature", temperatures, temperature),
      .top_k = call.per_row("top_k", top_ks, top_k),
      .top_p = call.per_row("top_p", top_ps, top_p),
      .min_p = call.per_row("min_p", min_ps, min_p),
      .seed = call.per_row("seed", seeds, seed),
      .softcap = softcap,
      .vocab_size = vocab_size,
      .scale = scale,
  };
  if (offset) options.offset = call.per_row("offset", offsets, *offset);
  return options;
}

void run_logp(Tensor logits, Tensor token_ids, Fields outputs, const LogpArguments& arguments,
              int threads) {
  const Call call("selected_logp", threads);
  const TensorView matrix = call.view("logits", logits);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpOutputs out = logp_outputs(call, outputs);
  const LogpOptions options = logp_options(call, arguments);
  call.run(matrix.device, [&](const Execution& execution) {
    selected_logp(matrix, ids, out, options, execution);
  });
}

void run_logp_backward(Tensor logits, Tensor token_ids, Tensor summary, Fields by_outputs,
                       Tensor grad_logits, const LogpArguments& arguments, int threads) {
  const Call call("selected_logp_backward", threads);
  const TensorView matrix = call.view("logits", logits);
  const TensorView ids = call.view("token_ids", token_ids);
  const TensorView rows = call.view("summary", summary);
  const LogpUpstream upstream = logp_upstream(call, by_outputs);
  const TensorView out = call.output("grad_logits", grad_logits);
  const LogpOptions options = logp_options(call, arguments);
  call.run(matrix.device, [&](const Execution& execution) {
    selected_logp_backward(matrix, ids, rows, upstream, out, options, execution);
  });
}

void run_sample(Tensor logits, Fields outputs, const SampleArguments& arguments,
                int64_t max_support, int64_t top_n, int threads) {
  const Call call("sample", threads);
  const TensorView matrix = call.view("logits", logits);
  SampleOutputs out{
      .token = call.output("token", outputs.attr("token")),
      .logp = call.output("logp", outputs.attr("logp")),
      .unfiltered_logp = call.output("unfiltered_logp", outputs.attr("unfiltered_logp"))};
  if (max_support > 0) {
    out.support = call.output("support", outputs.attr("support"));
    out.support_size = call.output("support_size", outputs.attr("support_size"));
  }
  if (top_n > 0) {
    out.top_tokens = call.output("top_tokens", outputs.attr("top_tokens"));
    out.top_logp = call.output("top_logp", outputs.attr("top_logp"));
  }
  SampleOptions options = sample_options(call, arguments);
  options.max_support = max_support;
  options.top_n = top_n;
  call.run(matrix.device,
           [&](const Execution& execution) { sample(matrix, out, options, execution); });
}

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
  module.attr("SUMMARY_FLOATS") = rollmark::kSummaryFloats;
  module.attr("MAX_SUPPORT") = rollmark::kMaxSupport;
  module.attr("MAX_TOP_N") = rollmark::kMaxTopN;
  module.def("attach", attach);
  module.def("check_storage", check_storage);
  module.def("selected_logp", run_logp);
  module.def("selected_logp_backward", run_logp_backward);
  module.def("sample", run_sample);
  define_linear(module);
  module.def("profile_json", profile_json);
  module.def("config_profile_json", config_profile_json);
}
