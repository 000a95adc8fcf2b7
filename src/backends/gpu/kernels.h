#pragma once

#include "backends/common/places.h"
#include "backends/common/sample_args.h"
#include "backends/gpu/launch_shape.h"

// Each queues its kernel on a stream of the current device.
namespace rollmark::gpu {

void selected_logp(const LogpArgs& args, const Chip& chip, void* stream);
void selected_logp_backward(const LogpBackwardArgs& args, const Chip& chip, void* stream);
void statistics(const StatisticsArgs& args, void* stream);
void each_row(int64_t rows, const PlaceStep& step, void* stream);
void sample(const SampleArgs& args, const Chip& chip, void* stream);
void sample_ranked(const SampleArgs& args, const Chip& chip, void* stream);

}  // namespace rollmark::gpu
