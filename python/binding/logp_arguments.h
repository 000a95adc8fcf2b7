// The arguments that the two log-probability ops share.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "call.h"
#include "rollmark/logp.h"

namespace rollmark::python {

// Options come in the order of the ops' schemas, a per-row setting as a tensor and a scalar.
using LogpArguments = std::tuple<Tensor, Tensor, double, int64_t, OptionalReal, OptionalInteger,
                                 OptionalInteger, double>;

inline LogpOptions logp_options(const Call& call, const LogpArguments& arguments) {
  const auto& [mask, temperatures, temperature, ignore_index, softcap, vocab_size, vocab_start,
               scale] = arguments;
  return {
      .temperature = call.per_row("temperature", temperatures, temperature),
      .mask = call.optional_view("mask", mask),
      .ignore_index = ignore_index,
      .softcap = softcap,
      .vocab_size = vocab_size,
      .vocab_start = vocab_start,
      .scale = scale,
  };
}

inline LogpOutputs logp_outputs(const Call& call, Fields outputs) {
  return {.logp = call.output("logp", outputs.attr("logp")),
          .entropy = call.optional_output("entropy", outputs.attr("entropy")),
          .summary = call.optional_output("summary", outputs.attr("summary"))};
}

inline LogpUpstream logp_upstream(const Call& call, Fields upstream) {
  return {.logp = call.optional_view("grad_logp", upstream.attr("logp")),
          .entropy = call.optional_view("grad_entropy", upstream.attr("entropy"))};
}

}  // namespace rollmark::python
