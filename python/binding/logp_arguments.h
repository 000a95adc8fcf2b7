// The arguments that the two log-probability ops share.
#pragma once

#include <nanobind/stl/optional.h>
#include <nanobind/stl/tuple.h>

#include <tuple>

#include "call.h"
#include "rollmark/logp.h"

namespace rollmark::python {

using Tensor = nb::handle;  // Or None, where the C++ API has an optional.
using OptionalReal = std::optional<double>;
using OptionalInteger = std::optional<int64_t>;

// Options come in the order of the ops' schemas, a per-row setting as a tensor and a scalar.
using LogpArguments =
    std::tuple<Tensor, Tensor, double, int64_t, OptionalReal, OptionalInteger, OptionalInteger>;

inline LogpOptions logp_options(const Call& call, const LogpArguments& arguments) {
  const auto& [mask, temperatures, temperature, ignore_index, softcap, vocab_size, vocab_start] =
      arguments;
  return {
      .temperature = call.per_row("temperature", temperatures, temperature),
      .mask = call.optional_view("mask", mask),
      .ignore_index = ignore_index,
      .softcap = softcap,
      .vocab_size = vocab_size,
      .vocab_start = vocab_start,
  };
}

inline LogpOutputs logp_outputs(const Call& call,
                                const std::tuple<Tensor, Tensor, Tensor>& outputs) {
  const auto& [logp, entropy, summary] = outputs;
  return {call.view("logp", logp), call.optional_view("entropy", entropy),
          call.optional_view("summary", summary)};
}

inline LogpUpstream logp_upstream(const Call& call, const std::tuple<Tensor, Tensor>& gradients) {
  const auto& [logp, entropy] = gradients;
  return {call.optional_view("grad_logp", logp), call.optional_view("grad_entropy", entropy)};
}

}  // namespace rollmark::python
