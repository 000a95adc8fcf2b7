#include "report/check.h"

#include <algorithm>
#include <cmath>

#include "records/error_bounds.h"
#include "records/statistics.h"
#include "report/format.h"
#include "report/ratios.h"
#include "support/text.h"

namespace rollmark::report {
namespace {

constexpr double kRounding = 0.01;  ///< How far figures that follow from each other may differ.
constexpr int64_t kLeastVerifiedRows = 64;

struct Findings {
  template <class... Args>
  void add_if(bool broken, std::string_view rule, fmt::format_string<Args...> detail,
              Args&&... values) {
    if (broken)
      found.push_back({rule, on_one_line(fmt::format(detail, std::forward<Args>(values)...))});
  }

  std::vector<Violation> found;
};

bool agree(double a, double b) { return std::abs(a - b) <= kRounding * std::abs(b); }

/// The kind of device that one of our back ends runs on. Empty for any other.
std::string_view device_kind_of(std::string_view backend) {
  const std::string_view family = backend.substr(0, backend.find('-'));
  if (family == "cuda" || backend.starts_with("cpu-")) return family;
  return family == "hip" ? "rocm" : family == "sycl" ? "xpu" : "";
}

void check_fields(const Record& record, Findings& rules) {
  const auto require = [&](bool present, const char* key) {
    rules.add_if(!present, "missing-field", "{} is missing", key);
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
  // A row that beat its floor has none, and its limitation says so.
  require(record.floor_ms ? record.floor_ms > 0 : !record.limitation.empty(), "floor_ms");
  require(record.peak_vram_gb >= 0, "peak_vram_gb");
  require_text(environment.device, "environment.device");
  if (environment.device_kind != "cpu" && !record.backend.starts_with("cpu-")) {
    require_text(environment.driver, "environment.driver");
    require_text(environment.runtime, "environment.runtime");
  }
  if (what.provider != kFused) require_text(environment.pytorch, "environment.pytorch");
}

/// `key` names the code in the record, and `subject` in a sentence.
void check_source(const Source& source, std::string_view key, std::string_view subject,
                  Findings& rules) {
  const bool has_commit = is_commit_hash(source.commit);
  rules.add_if(!has_commit && trim(source.version).empty(), "unknown-commit",
               "{}.commit does not name a commit of {}", key, subject);
  rules.add_if(has_commit && !source.dirty, "unknown-commit",
               "{}.dirty does not say if the sources were clean", key);
  rules.add_if(source.dirty == true, "dirty-commit",
               "{} had uncommitted changes; commit them and run again", subject);
}

void check_provenance(const Record& record, Findings& rules) {
  rules.add_if(!record.imported_from.empty(), "imported",
               "measured by {}, which does not record what ran or whether it was right",
               record.imported_from);
  rules.add_if(record.smoke, "smoke", "a smoke run is not a measurement");
  check_source({.commit = record.environment.commit, .dirty = record.environment.dirty},
               "environment", "Rollmark", rules);
  if (const auto& own = record.provider_source)
    check_source(*own, "provider_source", "the kernel", rules);
  if (const auto& own = record.workload_source)
    check_source(*own, "workload_source", "the workload", rules);
}

/// Values that no run can have written, whatever its status.
void check_values(const Record& record, Findings& rules) {
  constexpr std::string_view kRule = "impossible";
  const Case& what = record.what;
  const std::string& dtype = what.dtype;
  rules.add_if(!dtype.empty() && dtype != "bfloat16" && dtype != "float16" && dtype != "float32",
               kRule, "dtype '{}' is not bfloat16, float16 or float32", dtype);
  for (const auto& [name, size] : what.shape) rules.add_if(size < 1, kRule, "{} is {}", name, size);
  rules.add_if(std::ranges::any_of(record.samples_ms, [](double ms) { return !(ms > 0); }), kRule,
               "samples_ms holds a time that is not above 0");
  const std::pair<const char*, std::optional<double>> figures[] = {
      {"warmup", record.warmup},
      {"call_ms", record.call_ms},
      {"tflops", record.tflops},
      {"clock_mhz", record.clock_mhz},
      {"extra_vram_gb", record.extra_vram_gb},
      {"predicted_gb", record.predicted_gb}};
  for (const auto& [name, value] : figures)
    rules.add_if(value && *value < 0, kRule, "{} is negative", name);
  rules.add_if(record.verified_rows > std::max<int64_t>(what.tokens(), 0), kRule,
               "verified_rows is more than the case's {} rows", what.tokens());
  if (const std::optional<double> peak = record.peak_vram_gb; passed(record) && peak) {
    rules.add_if(record.extra_vram_gb > peak, kRule, "extra_vram_gb is more than peak_vram_gb");
    rules.add_if(peak > record.environment.memory_gb.value_or(INFINITY), kRule,
                 "peak_vram_gb is more than environment.memory_gb");
  }
  const Share share = record.share.value_or(Share());
  rules.add_if(share.rank < 0 || share.rank >= share.ranks, kRule, "share.rank is {}, of {} ranks",
               share.rank, share.ranks);
}

void check_backend(const Record& record, Findings& rules) {
  const std::string& backend = record.backend;
  const std::string& kind = record.environment.device_kind;
  if (record.what.provider != kFused) {
    // Other providers name their own back ends, but one with "cuda" in its name needs a GPU too.
    return rules.add_if(kind == "cpu" && ('-' + backend + '-').find("-cuda-") != std::string::npos,
                        "impossible", "back end '{}' does not run on a CPU", backend);
  }
  const std::string_view runs_on = device_kind_of(backend);
  rules.add_if(runs_on.empty(), "fused-backend",
               "a fused result must come from one of our back ends, not '{}'", backend);
  rules.add_if(!runs_on.empty() && !kind.empty() && kind != runs_on, "fused-backend",
               "back end '{}' does not run on a {} device", backend, kind);
}

void check_proof(const Record& record, Findings& rules) {
  const double error = record.max_error.value_or(NAN);
  const double bound = largest_error_bound(record);
  const int64_t rows = record.verified_rows.value_or(0);
  const int64_t least = std::clamp<int64_t>(record.what.tokens(), 1, kLeastVerifiedRows);
  rules.add_if(!(error >= 0), "unverified", "a pass needs max_error against the reference");
  rules.add_if(error > bound, "unverified", "max_error is {:.3g}, and this case may have {:.3g}",
               error, bound);
  rules.add_if(error >= 0 && rows < least, "unverified", "verified_rows is {}, and a pass needs {}",
               rows, least);
}

void check_latency(const Record& record, double latency, Findings& rules) {
  const double floor = record.floor_ms.value_or(NAN);
  rules.add_if(latency < kLeastShareOfFloor * floor, "below-floor",
               "latency_ms {:.4g} is under {} of floor_ms {:.4g}", latency, kLeastShareOfFloor,
               floor);
  const double rate = static_cast<double>(record.what.tokens()) * 1e3 / latency;
  rules.add_if(record.tokens_per_sec && !(latency > 0 && agree(*record.tokens_per_sec, rate)),
               "throughput", "tokens_per_sec is {:.4g}, but {} tokens in {:.4g} ms give {:.4g}",
               record.tokens_per_sec.value_or(0), record.what.tokens(), latency, rate);
  const double middle = median(record.samples_ms);
  rules.add_if(!record.samples_ms.empty() && !agree(latency, middle), "latency",
               "latency_ms is {:.4g}, but the median of samples_ms is {:.4g}", latency, middle);
}

}  // namespace

std::vector<Violation> broken_rules(const Record& record) {
  Findings rules;
  check_provenance(record, rules);
  check_fields(record, rules);
  check_values(record, rules);
  if (passed(record)) {
    check_backend(record, rules);
    check_proof(record, rules);
    if (record.latency_ms) check_latency(record, *record.latency_ms, rules);
  }
  return rules.found;
}

}  // namespace rollmark::report
