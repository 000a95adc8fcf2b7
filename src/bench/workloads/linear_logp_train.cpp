#include "bench/workloads/linear/workload.h"

namespace rollmark::bench {

const Workload& linear_logp_train_workload() {
  static const LinearWorkload workload(Passes::kWithBackward);
  return workload;
}

}  // namespace rollmark::bench
