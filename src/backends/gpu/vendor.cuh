// All that the kernels need of one GPU vendor. No other file of this back end names one.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <string>

#include "backends/common/portable.h"
#include "backends/gpu/launch_shape.h"

/// The runtime's name for a call, type or constant: GPU(Malloc), GPU(Stream_t).
#define GPU(name) cuda##name
#define ROLLMARK_DEVICE __device__ __forceinline__
/// A kernel argument that may be indexed at run time without being copied to local memory.
#define ROLLMARK_ARGUMENT const __grid_constant__

namespace rollmark::gpu {

inline constexpr char kBackendName[] = "cuda";
inline constexpr char kVendorName[] = "NVIDIA";
inline constexpr int kLanes = 32;

using DeviceProperties = cudaDeviceProp;
inline constexpr auto kClockRate = cudaDevAttrClockRate;
inline constexpr auto kProcessorCount = cudaDevAttrMultiProcessorCount;

inline std::string runtime_version() {
  return "CUDA " + std::to_string(CUDART_VERSION / 1000) + "." +
         std::to_string(CUDART_VERSION % 1000 / 10);
}

inline std::string architecture_of(const DeviceProperties& device) {
  if (device.major == 8) return device.minor == 9 ? "Ada Lovelace" : "Ampere";
  if (device.major == 9) return "Hopper";
  if (device.major >= 10 && device.major <= 12) return "Blackwell";
  return "sm_" + std::to_string(device.major * 10 + device.minor);
}

/// Clusters came with sm_90, and a kernel built for less has none even on a newer card.
inline int largest_team(const cudaFuncAttributes& kernel) {
  return kernel.ptxVersion >= 90 ? kMaxTeam : 1;
}

/// blockIdx.x numbers the teams, and blockIdx.y the blocks of a team.
template <class... Parameters, class... Arguments>
cudaError_t launch_teams(void (*kernel)(Parameters...), int64_t teams, LaunchShape shape,
                         void* stream, const Arguments&... arguments) {
  cudaLaunchAttribute cluster[2] = {{cudaLaunchAttributeClusterDimension},
                                    {cudaLaunchAttributeClusterSchedulingPolicyPreference}};
  cluster[0].val.clusterDim = {1, static_cast<unsigned>(shape.team), 1};
  cluster[1].val.clusterSchedulingPolicyPreference = cudaClusterSchedulingPolicyLoadBalancing;
  const cudaLaunchConfig_t config{.gridDim = dim3(teams, shape.team),
                                  .blockDim = static_cast<unsigned>(shape.warps * kLanes),
                                  .stream = static_cast<cudaStream_t>(stream),
                                  .attrs = cluster,
                                  .numAttrs = shape.team > 1 ? 2U : 0U};
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

// Pairs of 16-bit values, as they lie in a word.

using Half = __half;
using BFloat = __nv_bfloat16;

ROLLMARK_DEVICE uint32_t pack(Half, float low, float high) {
  return bit_copy<uint32_t>(__floats2half2_rn(low, high));
}
ROLLMARK_DEVICE uint32_t pack(BFloat, float low, float high) {
  return bit_copy<uint32_t>(__floats2bfloat162_rn(low, high));
}
ROLLMARK_DEVICE uint32_t packed_max(Half, uint32_t a, uint32_t b) {
  return bit_copy<uint32_t>(__hmax2(bit_copy<__half2>(a), bit_copy<__half2>(b)));
}
ROLLMARK_DEVICE uint32_t packed_max(BFloat, uint32_t a, uint32_t b) {
  return bit_copy<uint32_t>(__hmax2(bit_copy<__nv_bfloat162>(a), bit_copy<__nv_bfloat162>(b)));
}

/// Within 2 units of the last place; a result under 2^-126 is 0.
ROLLMARK_DEVICE float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

/// For memory that this multiprocessor will not read again soon.
ROLLMARK_DEVICE uint4 load_once(const uint4* address) {
  uint4 v;
  asm volatile("ld.global.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(v.x), "=r"(v.y), "=r"(v.z), "=r"(v.w)
               : "l"(address));
  return v;
}

/// A hint to bring the 64 bytes around this address into the L2 cache.
ROLLMARK_DEVICE void prefetch(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Every lane of the warp takes part in these.

template <class T>
ROLLMARK_DEVICE T from_lane(T value, int lane) {
  return __shfl_sync(~0U, value, lane);
}
template <class T>
ROLLMARK_DEVICE T from_lane_xor(T value, int bits) {
  return __shfl_xor_sync(~0U, value, bits);
}
template <class T>
ROLLMARK_DEVICE T from_lane_below(T value, int distance) {
  return __shfl_up_sync(~0U, value, distance);
}
ROLLMARK_DEVICE int warp_max(int value) { return __reduce_max_sync(~0U, value); }

// Clusters: blocks that run at the same time and reach each other's shared memory.

#if __CUDA_ARCH__ >= 900
ROLLMARK_DEVICE void cluster_announce() { __cluster_barrier_arrive_relaxed(); }
ROLLMARK_DEVICE void cluster_arrive() { __cluster_barrier_arrive(); }
ROLLMARK_DEVICE void cluster_arrive_with_own_writes() {
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  __cluster_barrier_arrive_relaxed();
}
ROLLMARK_DEVICE void cluster_wait() { __cluster_barrier_wait(); }
ROLLMARK_DEVICE void* cluster_map(void* shared, int rank) {
  return __cluster_map_shared_rank(shared, rank);
}
#else
ROLLMARK_DEVICE void cluster_announce() {}
ROLLMARK_DEVICE void cluster_arrive() {}
ROLLMARK_DEVICE void cluster_arrive_with_own_writes() {}
ROLLMARK_DEVICE void cluster_wait() {}
ROLLMARK_DEVICE void* cluster_map(void* shared, int) { return shared; }
#endif

}  // namespace rollmark::gpu
