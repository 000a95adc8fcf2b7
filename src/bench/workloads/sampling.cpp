#include <algorithm>

#include "bench/sizes.h"
#include "bench/workload.h"
#include "bench/workloads/logp/problem.h"
#include "bench/workloads/sampling/problem.h"

namespace rollmark::bench {
namespace {

// The bytes that a GPU's torch.sort takes for each value, results included.
double sort_bytes(double rows, double width, double value_bytes) {
  const double pair = value_bytes + 8;
  if (width <= 4096) return pair;
  // Radix sorts keep a second copy of what they sort, and an index for each value of a row.
  if (rows == 1 || width >= 1e6) return pair + (pair + 8) / rows;
  // A few rows are sorted as one, by value and then by row.
  return rows < 128 ? 2 * pair + 16 + value_bytes : 2 * pair + 8;
}

// Follows providers/native.py, which narrows each row first and then holds two float32 tensors.
double eager_bytes(const Case& of) {
  if (number(of, "temperature") == 0) return 0;
  const double rows = product(of, {"batch"});
  const double vocab = product(of, {"vocab"});
  const double top_k = number(of, "top_k");
  const bool narrowed = top_k > 0 && top_k < vocab;
  const bool nucleus = number(of, "top_p") < 1;
  if (!narrowed && !nucleus) return 8 * rows * vocab;
  const double width = narrowed ? top_k : vocab;
  const auto value_bytes = static_cast<double>(size_of(dtype_of(of)));
  const double pair = value_bytes + 8;
  // topk sorts a long result by way of a copy.
  const double sorting =
      sort_bytes(rows, width, value_bytes) + (narrowed && width > 4096 ? pair : 0);
  return rows * width * std::max(nucleus ? sorting : 0, pair + 9);
}

class Sampling : public Workload {
  Heading heading() const override {
    return {"Sampling", "One token drawn from each row. Top-k 0 and top-p 1 mean off.", 2};
  }
  Ladder ladder() const override { return Ladder::kDecode; }
  std::vector<std::string> providers() const override { return {"native", "compiled", "fused"}; }
  Shape shape(const Point& at) const override { return {{"batch", at.batch}, {"vocab", at.vocab}}; }

  std::vector<Setting> settings() const override {
    using enum Range::Kind;
    return {{.name = "top_k",
             .default_value = 50.0,
             .help = "0 is off",
             .numbers = Range{0, 1 << 24, kWhole},
             .always_recorded = true,
             .always_named = true},
            {.name = "top_p",
             .default_value = 0.9,
             .help = "1 is off",
             .numbers = Range{0, 1, kAboveLeast},
             .always_recorded = true,
             .always_named = true},
            {"min_p", 0.0, "0 is off", Range{0, 1}},
            {.name = "temperature",
             .default_value = 1.0,
             .help = "For sampling; 0 is greedy",
             .numbers = Range{0, 1000},
             .always_recorded = true},
            distribution_setting(),
            softcap_setting()};
  }

  int64_t peak_bytes(const Case& of) const override {
    double extra = 24 * product(of, {"batch"});
    if (of.provider == "native" || of.provider == "compiled") extra += eager_bytes(of);
    return saturated(tensor_bytes(of, {"batch", "vocab"}) + extra);
  }

  std::unique_ptr<Problem> problem(const Case& of) const override { return sampling_problem(of); }
};

}  // namespace

const Workload& sampling_workload() {
  static const Sampling workload;
  return workload;
}

}  // namespace rollmark::bench
