// All that the kernels need of one GPU vendor. The files that both vendors build name neither.
#pragma once

#include <cstdint>
#include <string>

#include "backends/common/portable.h"
#include "backends/gpu/launch_shape.h"

/// 1 in the HIP plug-in, and in the second CUDA plug-in, which runs that same code on NVIDIA GPUs.
#ifndef ROLLMARK_GPU_PORTABLE
#define ROLLMARK_GPU_PORTABLE 0
#endif
#define ROLLMARK_DEVICE __device__ __forceinline__

namespace rollmark::gpu {
inline constexpr bool kPortable = ROLLMARK_GPU_PORTABLE;
}

#ifdef __HIP__
#include "backends/gpu/vendor/hip.cuh"
#else
#include "backends/gpu/vendor/cuda.cuh"
#endif

#if ROLLMARK_GPU_PORTABLE
#include "backends/gpu/vendor/plain.cuh"
#else
#include "backends/gpu/vendor/ptx.cuh"
#endif

#include "backends/gpu/vendor/clusters.cuh"
