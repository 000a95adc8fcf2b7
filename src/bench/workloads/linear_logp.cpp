#include "bench/worker/head_problem.h"

namespace rollmark::bench {

const Workload& linear_logp_workload() {
  static const HeadWorkload workload(Passes::kForward);
  return workload;
}

}  // namespace rollmark::bench
