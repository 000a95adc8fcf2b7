// Highway compiles this file once for each target, by including it again.
#include "backends/cpu/kernels.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <type_traits>

#include "backends/common/sample_args.h"

// Every further target would add to the build time, and speed up few processors.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_EMU128 | HWY_SCALAR))

// clang-format off
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>
#include <hwy/cache_control.h>

// These have no include guards, and each builds on those above it.
#include "backends/cpu/simd/math-inl.h"
#include "backends/cpu/simd/format-inl.h"
#include "backends/cpu/simd/tile-inl.h"
#include "backends/cpu/simd/summary-inl.h"
#include "backends/cpu/simd/gradient-inl.h"
#include "backends/cpu/simd/statistics-inl.h"
#include "backends/cpu/simd/sparse-inl.h"
#include "backends/cpu/simd/filter-inl.h"
#include "backends/cpu/simd/hash-inl.h"
#include "backends/cpu/simd/floor-inl.h"
// clang-format on

namespace rollmark::cpu::HWY_NAMESPACE {

constexpr Kernels kKernels{
    .target = HWY_TARGET == HWY_AVX3   ? "avx512"
              : HWY_TARGET == HWY_AVX2 ? "avx2"
              : HWY_TARGET == HWY_NEON ? "neon"
                                       : "portable",
    .summarize = summarize,
    .capped = capped,
    .gradient = gradient,
    .statistics = statistics,
    .dot = dot,
    .add_scaled = add_scaled,
    .mass = mass,
    .weigh = weigh,
    .collect = collect,
    .hash = hash,
    .convert = convert,
    .read_pass = read_pass,
    .copy_pass = copy_pass,
};

}  // namespace rollmark::cpu::HWY_NAMESPACE

#if HWY_ONCE
namespace rollmark::cpu {

std::vector<const Kernels*> available_kernels() {
  std::vector<const Kernels*> available;
  const auto offer = [&](int64_t target, const Kernels* kernels) {
    if (kernels == nullptr || (hwy::SupportedTargets() & target) == 0) return;
    if (target != HWY_STATIC_TARGET) available.push_back(kernels);
  };
  offer(HWY_AVX3, HWY_CHOOSE_AVX3(kKernels));
  offer(HWY_AVX2, HWY_CHOOSE_AVX2(kKernels));
  offer(HWY_NEON, HWY_CHOOSE_NEON(kKernels));
  available.push_back(&HWY_STATIC_DISPATCH(kKernels));
  return available;
}

std::string simd_library() {
  return "Highway " HWY_STR(HWY_MAJOR) "." HWY_STR(HWY_MINOR) "." HWY_STR(HWY_PATCH);
}

}  // namespace rollmark::cpu
#endif
