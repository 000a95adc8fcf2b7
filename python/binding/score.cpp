#include "score.h"

#include "scoring.h"

namespace rollmark::python {
namespace {

void run_forward(Tensor logits, Tensor token_ids, Fields scores, Fields saved,
                 const LogpArguments& arguments, std::optional<nb::handle> steps, int threads) {
  const Call call("score", threads);
  PythonShards shards(steps);
  const TensorView matrix = call.view("logits", logits);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpOutputs out = logp_outputs(call, scores, saved);
  const LogpOptions options = logp_options(call, arguments, shards.if_any());
  call.run(matrix.device,
           [&](const Execution& execution) { score(matrix, ids, out, options, execution); });
}

void run_backward(Tensor logits, Tensor token_ids, Fields kept, Fields by_scores,
                  Tensor grad_logits, const LogpArguments& arguments, nb::handle reserve,
                  int threads) {
  const Call call("score_backward", threads);
  const TensorView matrix = call.view("logits", logits);
  const TensorView ids = call.view("token_ids", token_ids);
  const LogpSaved saved = logp_saved(call, kept);
  const LogpUpstream upstream = logp_upstream(call, by_scores);
  const TensorView out = call.output("grad_logits", grad_logits);
  const LogpOptions options = logp_options(call, arguments);
  const int64_t bytes = plan_score_backward(matrix, ids, options);
  const nb::object tensor = bytes > 0 ? reserve(bytes) : nb::none();
  const auto workspace = bytes_of(call.optional_output("workspace", tensor));
  call.run(matrix.device, [&](const Execution& execution) {
    score_backward(matrix, ids, saved, upstream, out, workspace, options, execution);
  });
}

}  // namespace

void define_score(nb::module_& module) {
  module.attr("SUMMARY_FLOATS") = kSummaryFloats;
  module.attr("MAX_IDS") = kMaxIds;
  module.def("score", run_forward);
  module.def("score_backward", run_backward);
}

}  // namespace rollmark::python
