#include "bench/worker/head_problem.h"

namespace rollmark::bench {

const Workload& linear_logp_train_workload() {
  static const HeadWorkload workload(Passes::kWithBackward);
  return workload;
}

}  // namespace rollmark::bench
