#pragma once

#include "backends/common/sample_args.h"
#include "backends/sycl/block.h"

namespace rollmark::xpu {

void selected_logp(const LogpArgs& args, const Stream& stream);
void selected_logp_backward(const LogpBackwardArgs& args, const Stream& stream);
void sample(const SampleArgs& args, const Stream& stream);
void hash_rows(const RowHashArgs& args, const Stream& stream);

}  // namespace rollmark::xpu
