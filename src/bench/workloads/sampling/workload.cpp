#include "bench/workloads/sampling/workload.h"

#include <algorithm>

#include "bench/sizes.h"
#include "bench/workloads/logp/ids.h"
#include "bench/workloads/logp/problem.h"
#include "rollmark/sample.h"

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
  const bool nucleus = number(of, "top_p") < 1;
  double top_k = number(of, "top_k");
  if ((top_k == 0 || top_k >= vocab) && !nucleus) top_k = number(of, "support");
  const bool narrowed = top_k > 0 && top_k < vocab;
  if (!narrowed && !nucleus) return 8 * rows * vocab;
  const double width = narrowed ? top_k : vocab;
  const auto value_bytes = static_cast<double>(size_of(dtype_of(of)));
  const double pair = value_bytes + 8;
  // topk sorts a long result by way of a copy.
  const double sorting =
      sort_bytes(rows, width, value_bytes) + (narrowed && width > 4096 ? pair : 0);
  return rows * width * std::max(nucleus ? sorting : 0, pair + 9);
}

}  // namespace

std::vector<Setting> SamplingWorkload::settings() const {
  using enum Range::Kind;
  Setting support = support_setting();
  support.is_keyword = true;  // A sampler is told the length, where a scorer is given the ids.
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
          scale_setting(),
          softcap_setting(),
          support,
          {"top_n", 0.0, "The likeliest ids that a sampler lists; 0 for none",
           Range{0, kMaxTopN, kWhole}}};
}

double SamplingWorkload::sampler_bytes(const Case& of) {
  const double top_n = number(of, "top_n");
  const double lists = 8 * number(of, "support") + 12 * top_n;
  const double outputs = (24 + lists) * product(of, {"batch"});
  if (of.provider != "native" && of.provider != "compiled") return outputs;
  // The top n take the logits in float32, and their log_softmax.
  return outputs + std::max(eager_bytes(of), top_n > 0 ? 8 * product(of, {"batch", "vocab"}) : 0);
}

}  // namespace rollmark::bench
