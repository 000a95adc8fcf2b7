#include "sample.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "head.h"
#include "rollmark/linear_sample.h"

namespace rollmark::python {
namespace {

using SampleArguments =
    std::tuple<Tensor, double, Tensor, int64_t, Tensor, double, Tensor, double, Tensor, int64_t,
               Tensor, OptionalInteger, OptionalReal, OptionalInteger, double, int64_t, int64_t>;

SampleOptions sample_options(const Call& call, const SampleArguments& arguments) {
  const auto& [temperatures, temperature, top_ks, top_k, top_ps, top_p, min_ps, min_p, seeds, seed,
               offsets, offset, softcap, vocab_size, scale, max_support, top_n] = arguments;
  SampleOptions options{
      .temperature = call.per_row("temperature", temperatures, temperature),
      .top_k = call.per_row("top_k", top_ks, top_k),
      .top_p = call.per_row("top_p", top_ps, top_p),
      .min_p = call.per_row("min_p", min_ps, min_p),
      .seed = call.per_row("seed", seeds, seed),
      .softcap = softcap,
      .vocab_size = vocab_size,
      .scale = scale,
      .max_support = max_support,
      .top_n = top_n,
  };
  if (offset) options.offset = call.per_row("offset", offsets, *offset);
  return options;
}

SampleOutputs sample_outputs(const Call& call, Fields outputs, const SampleOptions& options) {
  SampleOutputs out{
      .token = call.output("token", outputs.attr("token")),
      .logp = call.output("logp", outputs.attr("logp")),
      .unfiltered_logp = call.output("unfiltered_logp", outputs.attr("unfiltered_logp"))};
  if (options.max_support > 0) {
    out.support = call.output("support", outputs.attr("support"));
    out.support_size = call.output("support_size", outputs.attr("support_size"));
  }
  if (options.top_n > 0) {
    out.top_tokens = call.output("top_tokens", outputs.attr("top_tokens"));
    out.top_logp = call.output("top_logp", outputs.attr("top_logp"));
  }
  return out;
}

void run_sample(Tensor logits, Fields outputs, const SampleArguments& arguments, int threads) {
  const Call call("sample", threads);
  const TensorView matrix = call.view("logits", logits);
  const SampleOptions options = sample_options(call, arguments);
  const SampleOutputs out = sample_outputs(call, outputs, options);
  call.run(matrix.device,
           [&](const Execution& execution) { sample(matrix, out, options, execution); });
}

void run_linear_sample(Fields tensors, Fields outputs, const SampleArguments& arguments,
                       nb::handle reserve, int threads) {
  const Call call("linear_sample", threads);
  const LinearInputs inputs = inputs_of(call, tensors);
  const SampleOptions options = sample_options(call, arguments);
  const SampleOutputs out = sample_outputs(call, outputs, options);
  run_in_workspace(call, plan_linear_sample(inputs), reserve,
                   [&](std::span<std::byte> workspace, const Execution& execution) {
                     linear_sample(inputs, out, workspace, options, execution);
                   });
}

}  // namespace

void define_sample(nb::module_& module) {
  module.attr("MAX_SUPPORT") = kMaxSupport;
  module.attr("MAX_TOP_N") = kMaxTopN;
  module.def("sample", run_sample);
  module.def("linear_sample", run_linear_sample);
}

}  // namespace rollmark::python
