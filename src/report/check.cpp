#include "report/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "records/statistics.h"
#include "report/format.h"
#include "report/ratios.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

constexpr double kRounding = 0.01;  ///< How far figures that follow from each other may differ.
constexpr int64_t kLeastVerifiedRows = 64;

using Violations = std::vector<Violation>;

bool agree(double a, double b) { return std::abs(a - b) <= kRounding * std::abs(b); }

/// The kind of device that one of our back ends runs on. Empty for any other.
std::string_view device_kind_of(std::string_view backend) {
  const std::string_view family = backend.substr(0, backend.find('-'));
  if (family == "cuda" || backend.starts_with("cpu-")) return family;
  return family == "hip" ? "rocm" : family == "sycl" ? "xpu" : "";
}

/// The most that the verifier lets a pass err (docs/method.md). Where its bound grows with the
/// value, which a record does not hold, this takes the largest that the inputs can give.
double error_bound(const Case& what) {
  constexpr double kLargestLogp = 40;
  const bool ours = what.provider == kFused;
  const double vector = what.dtype == "float32" ? 1e-3 : 1e-2;
  const double logp = ours ? 2e-5 + 2e-6 * kLargestLogp : 1e-2 * kLargestLogp;
  const double rounded_logits = what.dtype == "bfloat16" ? 0x1p-3 : 0x1p-6;
  const double allowance = ours || what.dtype == "float32" ? 0 : rounded_logits;
  const std::string& name = what.workload;
  if (name == "logp" || name == "sampling") return logp;
  if (name == "logp-train") return std::max(logp, vector);
  if (name == "linear-logp") return 1e-3 + allowance;
  return vector + (name == "linear-logp-train" ? allowance : 0);
}

void check_fields(const Record& record, Violations& found) {
  const auto require = [&](bool present, const char* key) {
    if (!present) found.push_back({"missing-field", fmt::format("{} is missing", key)});
  };
  const auto require_text = [&](const std::string& text, const char* key) {
    require(!trim(text).empty(), key);
  };
  const Case& what = record.what;
  const Environment& environment = record.environment;
  require_text(what.workload, "workload");
  require_text(what.provider, "provider");
  require(!what.shape.empty(), "shape");
  require_text(what.dtype, "dtype");
  require(record.status != Status::kPending, "status");
  require_text(record.command, "command");
  require_text(environment.id, "environment.id");
  require_text(environment.date, "environment.date");
  if (!passed(record)) return require_text(record.limitation, "limitation");

  require_text(record.backend, "backend");
  require(record.latency_ms.has_value(), "latency_ms");
  require(!record.samples_ms.empty(), "samples_ms");
  require_text(record.timer, "timer");
  require(record.tokens_per_sec.has_value(), "tokens_per_sec");
  require(record.floor_ms > 0, "floor_ms");
  require(record.peak_vram_gb >= 0, "peak_vram_gb");
  require_text(environment.device, "environment.device");
  if (environment.device_kind != "cpu" && !record.backend.starts_with("cpu-")) {
    require_text(environment.driver, "environment.driver");
    require_text(environment.runtime, "environment.runtime");
  }
  if (what.provider != kFused) require_text(environment.pytorch, "environment.pytorch");
}

void check_provenance(const Record& record, Violations& found) {
  const Environment& environment = record.environment;
  if (!record.imported_from.empty()) {
    found.push_back({"imported", "measured by " + on_one_line(record.imported_from) +
                                     ", which does not record what ran or whether it was right"});
  }
  if (record.smoke) found.push_back({"smoke", "a smoke run is not a measurement"});
  if (!is_commit_hash(environment.commit)) {
    found.push_back({"unknown-commit", "environment.commit does not name a commit"});
  } else if (!environment.dirty) {
    found.push_back({"unknown-commit", "environment.dirty does not say if the sources were clean"});
  }
  if (environment.dirty == true) {
    found.push_back({"dirty-commit", "built with uncommitted changes; commit them and run again"});
  }
}

/// Values that no run can have written, whatever its status.
void check_possible(const Record& record, Violations& found) {
  const auto refuse_if = [&]<class... Args>(bool wrong, fmt::format_string<const Args&...> text,
                                            const Args&... values) {
    if (wrong) found.push_back({"impossible", on_one_line(fmt::format(text, values...))});
  };
  const Case& what = record.what;
  const std::string& dtype = what.dtype;
  refuse_if(!dtype.empty() && dtype != "bfloat16" && dtype != "float16" && dtype != "float32",
            "dtype {} is not bfloat16, float16 or float32", excerpt(dtype));
  for (const auto& [name, size] : what.shape) refuse_if(size < 1, "shape.{} is {}", name, size);
  refuse_if(std::ranges::any_of(record.samples_ms, [](double ms) { return !(ms > 0); }),
            "samples_ms holds a time that is not above 0");
  using Figure = std::pair<std::string_view, std::optional<double>>;
  for (const auto& [name, value] :
       {Figure{"warmup", record.warmup}, Figure{"call_ms", record.call_ms},
        Figure{"tflops", record.tflops}, Figure{"clock_mhz", record.clock_mhz},
        Figure{"extra_vram_gb", record.extra_vram_gb},
        Figure{"predicted_gb", record.predicted_gb}}) {
    refuse_if(value.value_or(0) < 0, "{} is negative", name);
  }
  refuse_if(record.verified_rows > std::max<int64_t>(what.tokens(), 0),
            "verified_rows is more than the case's {} rows", what.tokens());
  if (const std::optional<double> peak = record.peak_vram_gb; passed(record) && peak) {
    refuse_if(record.extra_vram_gb > peak, "extra_vram_gb is more than peak_vram_gb");
    refuse_if(peak > record.environment.memory_gb.value_or(INFINITY),
              "peak_vram_gb is more than environment.memory_gb");
  }
  if (const std::optional<Share>& share = record.share) {
    refuse_if(share->rank < 0 || share->rank >= share->ranks, "share.rank is {}, of {} ranks",
              share->rank, share->ranks);
  }
  // Other providers name their own back ends, but those with "cuda" in the name need a GPU too.
  const bool needs_gpu = ('-' + record.backend + '-').find("-cuda-") != std::string::npos;
  refuse_if(what.provider != kFused && needs_gpu && record.environment.device_kind == "cpu",
            "back end {} cannot run on a CPU", excerpt(record.backend));
}

void check_fused(const Record& record, Violations& found) {
  if (!passed(record) || record.what.provider != kFused) return;
  const std::string_view runs_on = device_kind_of(record.backend);
  const std::string& kind = record.environment.device_kind;
  if (runs_on.empty()) {
    found.push_back({"fused-backend",
                     "a fused result must come from one of our back ends, not " +
                         (record.backend.empty() ? "an unknown one" : excerpt(record.backend))});
  } else if (!kind.empty() && kind != runs_on) {
    found.push_back({"fused-backend", fmt::format("back end {} does not run on a {} device",
                                                  excerpt(record.backend), excerpt(kind))});
  }
}

void check_proof(const Record& record, Violations& found) {
  if (!passed(record)) return;
  const int64_t rows = record.verified_rows.value_or(0);
  const int64_t least = std::clamp<int64_t>(record.what.tokens(), 1, kLeastVerifiedRows);
  if (!(record.max_error >= 0)) {
    found.push_back({"unverified", "a pass needs max_error against the reference"});
  } else if (const double bound = error_bound(record.what); *record.max_error > bound) {
    found.push_back({"unverified", fmt::format("max_error is {:.3g}, and this case may have {:.3g}",
                                               *record.max_error, bound)});
  } else if (rows < least) {
    found.push_back(
        {"unverified", fmt::format("verified_rows is {}, and a pass needs {}", rows, least)});
  }
}

void check_figures(const Record& record, Violations& found) {
  if (!passed(record) || !record.latency_ms) return;
  const double latency = *record.latency_ms;
  if (record.floor_ms && latency < kLeastShareOfFloor * *record.floor_ms) {
    found.push_back({"below-floor", fmt::format("latency_ms {:.4g} is under {} of floor_ms {:.4g}",
                                                latency, kLeastShareOfFloor, *record.floor_ms)});
  }
  const double rate = static_cast<double>(record.what.tokens()) * 1e3 / latency;
  if (record.tokens_per_sec && !(latency > 0 && agree(*record.tokens_per_sec, rate))) {
    found.push_back({"throughput",
                     fmt::format("tokens_per_sec is {:.4g}, but {} tokens in {:.4g} ms give {:.4g}",
                                 *record.tokens_per_sec, record.what.tokens(), latency, rate)});
  }
  if (record.samples_ms.empty()) return;
  if (const double middle = median(record.samples_ms); !agree(latency, middle)) {
    found.push_back(
        {"latency", fmt::format("latency_ms is {:.4g}, but the median of samples_ms is {:.4g}",
                                latency, middle)});
  }
}

}  // namespace

std::vector<Violation> broken_rules(const Record& record) {
  Violations found;
  check_provenance(record, found);
  check_fields(record, found);
  check_possible(record, found);
  check_fused(record, found);
  check_proof(record, found);
  check_figures(record, found);
  return found;
}

}  // namespace rollmark::report
