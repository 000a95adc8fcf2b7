#include "report/output.h"

#include "records/export.h"
#include "report/dashboard/markdown.h"
#include "rollmark/error.h"
#include "support/files.h"
#include "support/text.h"

namespace rollmark::report {

std::vector<WorkloadInfo> built_in_workloads() {
  const SettingInfo peaked{"distribution", "peaked"};
  return {{"logp", "Selected LogP", "`log_softmax(logits)[id]` for each token.", true, {peaked}},
          {"sampling",
           "Sampling",
           "One token drawn from each row. Top-k 0 and top-p 1 mean off.",
           true,
           {{"top_k", 50.0, true}, {"top_p", 0.9, true}, {"temperature", 1.0}, peaked}},
          {"logp-train",
           "Selected LogP Training",
           "Selected log-probability, forward and backward.",
           false,
           {peaked}},
          {"linear-logp", "Linear LogP",
           "The output projection and the selected log-probability together."},
          {"linear-logp-train", "Linear LogP Training",
           "Linear log-probability, forward and backward."},
          {"attention", "Attention", "One decode step."},
          {"rmsnorm", "RMSNorm"},
          {"rope", "RoPE"},
          {"swiglu", "SwiGLU"}};
}

void require_output_suffix(const std::filesystem::path& path) {
  if (is_dashboard_path(path) || record_format_of(path)) return;
  throw InvalidArgument("--output " + path.string() +
                        " must end in .md, .html, .csv, .json or .jsonl");
}

void write_dashboard(const std::filesystem::path& path, const Dashboard& dashboard) {
  replace_file(path, dashboard_text(path, dashboard));
}

}  // namespace rollmark::report
