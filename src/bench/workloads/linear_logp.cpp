#include "bench/workloads/linear/workload.h"

namespace rollmark::bench {

const Workload& linear_logp_workload() {
  static const LinearWorkload workload(Passes::kForward);
  return workload;
}

}  // namespace rollmark::bench
