#include "report/check.h"

#include "records/fixtures.h"

namespace rollmark::report {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using Change = void (*)(Record&);

std::vector<std::string> broken_after(Change change) {
  Record record = good_record();
  change(record);
  std::vector<std::string> rules;
  for (const Violation& violation : broken_rules(record)) rules.emplace_back(violation.rule);
  return rules;
}

void block(Record& r) {
  r = {.what = r.what,
       .status = Status::kBlocked,
       .limitation = "No GPU.",
       .command = r.command,
       .environment = {
           .id = "none", .commit = "0123abc", .dirty = false, .date = r.environment.date}};
}

TEST(Check, AcceptsWhatMayBePublished) {
  const std::vector<Change> changes{
      [](Record&) {},
      block,
      [](Record& r) { r.floor_ms = 0.11; },
      [](Record& r) { r.floor_ms.reset(), r.limitation = "It beat the plain pass."; },
      [](Record& r) { r.provider_source = {.commit = "0123abc", .dirty = false}; },
      [](Record& r) { r.workload_source = {.version = "1.2"}; },
      [](Record& r) { r.verified_rows = 64; },
      [](Record& r) { r.backend = "cuda-wgmma"; },
      [](Record& r) { r.backend = "hip", r.environment.device_kind = "rocm"; },
      [](Record& r) { r.what.workload = "logp-train", r.max_error = 0.009; },
      [](Record& r) { r.what.workload = "linear-logp", r.max_error = 9e-4; },
      [](Record& r) { r.what.provider = "native", r.max_error = 0.1; },
      [](Record& r) { r.what.provider = "native", r.max_error = 0.45; },  // At a logp of -45.
      [](Record& r) { r.what.provider = "mine", r.what.shape["vocab"] = 1 << 30, r.max_error = 2; },
      [](Record& r) { r.what.workload = "of-a-later-release", r.max_error = 0.1; },
      [](Record& r) { r.what.workload = "rope-train", r.max_error = 0.02; },
      [](Record& r) {
        r.what.workload = "rope", r.workload_source = {.version = "1.2"}, r.max_error = 0.4;
      },
      [](Record& r) { r.backend = "sycl-cpu", r.environment.device_kind = "xpu"; },
      [](Record& r) { r.what.provider = "native", r.backend = "pytorch-eager"; },
      [](Record& r) {
        r.backend = "cpu-avx2";
        r.environment.device_kind = "cpu";
        r.environment.driver = r.environment.runtime = r.environment.pytorch = "";
      }};
  for (size_t i = 0; i < changes.size(); ++i) EXPECT_THAT(broken_after(changes[i]), IsEmpty()) << i;
}

TEST(Check, NamesTheOneRuleThatIsBroken) {
  const std::vector<std::pair<const char*, Change>> faults{
      {"missing-field", [](Record& r) { r.what.dtype = ""; }},
      {"missing-field", [](Record& r) { r.command = " "; }},
      {"missing-field", [](Record& r) { r.environment.driver = ""; }},
      {"missing-field", [](Record& r) { r.latency_ms.reset(); }},
      {"missing-field", [](Record& r) { r.peak_vram_gb.reset(); }},
      {"missing-field", [](Record& r) { r.floor_ms.reset(); }},
      {"missing-field", [](Record& r) { block(r), r.limitation = ""; }},
      {"dirty-commit", [](Record& r) { r.environment.dirty = true; }},
      {"dirty-commit", [](Record& r) { r.provider_source = {.commit = "0123abc", .dirty = true}; }},
      {"dirty-commit", [](Record& r) { r.workload_source = {.dirty = true, .version = "1.2"}; }},
      {"unknown-commit", [](Record& r) { r.provider_source = {.name = "kernels"}; }},
      {"unknown-commit", [](Record& r) { r.workload_source = {.commit = "0123abc"}; }},
      {"unknown-commit", [](Record& r) { r.environment.commit = "unknown"; }},
      {"unknown-commit", [](Record& r) { r.environment.dirty.reset(); }},
      {"fused-backend", [](Record& r) { r.backend = "pytorch-eager"; }},
      {"fused-backend", [](Record& r) { r.backend = "cudagraphs"; }},
      {"fused-backend", [](Record& r) { r.backend = "cpu-avx2"; }},
      {"unverified", [](Record& r) { r.max_error.reset(); }},
      {"unverified", [](Record& r) { r.max_error = 2e-4; }},
      {"unverified", [](Record& r) { r.what.workload = "logp-train", r.max_error = 0.02; }},
      {"unverified", [](Record& r) { r.what.workload = "linear-logp", r.max_error = 2e-3; }},
      {"unverified", [](Record& r) { r.what.provider = "native", r.max_error = 0.8; }},
      {"unverified",
       [](Record& r) {
         r.what = {"rope", "native", {}, r.what.shape, "float32"}, r.max_error = 2e-3;
       }},
      {"unverified", [](Record& r) { r.what.workload = "layernorm-train", r.max_error = 0.04; }},
      {"unverified", [](Record& r) { r.what.workload = "of-a-user", r.max_error = 0.6; }},
      {"unverified",
       [](Record& r) {
         r.what = {"linear-logp", "native", {}, r.what.shape, "bfloat16"}, r.max_error = 0.4;
       }},
      {"fused-backend", [](Record& r) { r.environment.device_kind = "cpu"; }},
      {"fused-backend", [](Record& r) { r.backend = "hip"; }},
      {"impossible",
       [](Record& r) { r.what.provider = "mine", r.environment.device_kind = "cpu"; }},
      {"impossible", [](Record& r) { r.samples_ms[0] = -0.1; }},
      {"impossible", [](Record& r) { r.samples_ms[0] = 0; }},
      {"impossible", [](Record& r) { r.verified_rows = 1025; }},
      {"impossible", [](Record& r) { r.what.dtype = "float13"; }},
      {"impossible", [](Record& r) { block(r), r.what.dtype = "float13"; }},
      {"impossible", [](Record& r) { r.what.shape["vocab"] = 0; }},
      {"impossible", [](Record& r) { r.call_ms = -1; }},
      {"impossible", [](Record& r) { r.warmup = -1; }},
      {"impossible", [](Record& r) { r.extra_vram_gb = 2; }},
      {"impossible", [](Record& r) { r.peak_vram_gb = 80; }},
      {"impossible", [](Record& r) { r.share = {.rank = 2, .ranks = 2}; }},
      {"unverified", [](Record& r) { r.verified_rows = 63; }},
      {"below-floor", [](Record& r) { r.floor_ms = 0.112; }},
      {"throughput", [](Record& r) { r.tokens_per_sec = 1.1e7; }},
      {"throughput", [](Record& r) { r.what.shape["batch"] = 3; }},
      {"latency",
       [](Record& r) {
         r.samples_ms = {0.1, 0.2, 0.2};
       }},
      {"smoke", [](Record& r) { r.smoke = true; }},
      {"imported", [](Record& r) { r.imported_from = "RL-Kernel"; }}};
  for (size_t i = 0; i < faults.size(); ++i) {
    EXPECT_THAT(broken_after(faults[i].second), ElementsAre(faults[i].first)) << i;
  }
}

}  // namespace
}  // namespace rollmark::report
