// Hopper's own instructions: the bulk copy engine (TMA) and WGMMA.
// Shared memory is addressed by its 32-bit offset throughout.
#pragma once

#include <cuda.h>

#include <type_traits>

#include "backends/gpu/vendor.cuh"
#include "backends/gpu/vendor/barrier.cuh"

namespace rollmark::gpu::hopper {

/// True in one lane of a whole warp. Unlike a test of the lane's index, it tells the compiler that
/// the copies which follow come from one thread.
ROLLMARK_DEVICE bool is_elected() {
  int elected = 0;
  asm volatile("{ .reg .pred one; elect.sync _|one, 0xFFFFFFFF; selp.b32 %0, 1, 0, one; }"
               : "=r"(elected));
  return elected != 0;
}

/// Copies the map's box at (column, row, panel). What lies outside the matrix arrives as zeros.
ROLLMARK_DEVICE void load_box(uint32_t to, const CUtensorMap& map, int3 at, Barrier done) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%0], [%1, {%2, %3, %4}], [%5];" ::"r"(to),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(done.address)
      : "memory");
}

/// The same, to that place and that barrier in both blocks of a cluster of two. With `read_once`,
/// the L2 cache is told not to keep it.
ROLLMARK_DEVICE void load_box_to_pair(uint32_t to, const CUtensorMap& map, int3 at, Barrier done,
                                      bool read_once) {
  if (read_once) {
    asm volatile(
        "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
        "  cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
        ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4}], [%5], %6, policy; }" ::"r"(
            to),
        "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(done.address), "h"(uint16_t{0b11})
        : "memory");
    return;
  }
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%2, %3, %4}], [%5], %6;" ::"r"(to),
      "l"(&map), "r"(at.x), "r"(at.y), "r"(at.z), "r"(done.address), "h"(uint16_t{0b11})
      : "memory");
}

/// Starts the opposite copy, which leaves out what lies outside the matrix. Nothing reads the
/// result soon, so the L2 cache is told to keep the operands instead.
ROLLMARK_DEVICE void store_box(const CUtensorMap& map, int3 at, uint32_t from) {
  asm volatile(
      "{ .reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
      "  cp.async.bulk.tensor.3d.global.shared::cta.bulk_group.L2::cache_hint"
      "  [%0, {%1, %2, %3}], [%4], policy; cp.async.bulk.commit_group; }" ::"l"(&map),
      "r"(at.x), "r"(at.y), "r"(at.z), "r"(from)
      : "memory");
}

/// Returns once all but this thread's last kPending stores have read their shared memory.
template <int kPending>
ROLLMARK_DEVICE void await_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(kPending) : "memory");
}

/// A warp writes four 8 x 8 matrices that lie as accumulators do. Each lane names one row's place.
ROLLMARK_DEVICE void write_matrices(uint32_t row, const uint32_t (&words)[4]) {
  asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(row),
               "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
               : "memory");
}

ROLLMARK_DEVICE void write_pair(uint32_t to, float first, float second) {
  asm volatile("st.shared.v2.f32 [%0], {%1, %2};" ::"r"(to), "f"(first), "f"(second) : "memory");
}

/// Lets the copy engine see what this thread has written to shared memory.
ROLLMARK_DEVICE void publish_writes() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

/// A barrier for each warpgroup, at which it waits until another has passed it the turn.
ROLLMARK_DEVICE void await_turn(int group, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(1 + group), "r"(threads) : "memory");
}
ROLLMARK_DEVICE void pass_turn(int group, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(1 + group), "r"(threads) : "memory");
}

template <int kRegisters>
ROLLMARK_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(kRegisters));
}
template <int kRegisters>
ROLLMARK_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(kRegisters));
}

/// Describes 16 terms of the sum, from `k` on, in boxes of 64 x 64 under the 128-byte swizzle.
/// The sum runs along a box's rows, or if kTransposed down its columns.
template <bool kTransposed>
ROLLMARK_DEVICE uint64_t operand_at(uint32_t box, int k) {
  constexpr uint64_t kNextBox = 8192;
  constexpr uint64_t kNextEightRows = 1024;
  return ((box & 0x3FFFF) >> 4 | kNextBox >> 4 << 16 | kNextEightRows >> 4 << 32 |
          uint64_t{1} << 62) +
         (k * (kTransposed ? 128 : 2) >> 4);
}

#define ROLLMARK_4(i) "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3])
#define ROLLMARK_16(i) ROLLMARK_4(i), ROLLMARK_4(i + 4), ROLLMARK_4(i + 8), ROLLMARK_4(i + 12)
#define ROLLMARK_64(i) ROLLMARK_16(i), ROLLMARK_16(i + 16), ROLLMARK_16(i + 32), ROLLMARK_16(i + 48)
// clang-format off
#define ROLLMARK_TEN(tens)                                                        \
  "%" #tens "0, %" #tens "1, %" #tens "2, %" #tens "3, %" #tens "4, "             \
  "%" #tens "5, %" #tens "6, %" #tens "7, %" #tens "8, %" #tens "9, "
#define ROLLMARK_WGMMA(type)                                                      \
  asm volatile(                                                                   \
      "{ .reg .pred add; setp.ne.b32 add, %130, 0;"                               \
      "wgmma.mma_async.sync.aligned.m64n256k16.f32." type "." type " {"           \
      ROLLMARK_TEN() ROLLMARK_TEN(1) ROLLMARK_TEN(2) ROLLMARK_TEN(3)              \
      ROLLMARK_TEN(4) ROLLMARK_TEN(5) ROLLMARK_TEN(6) ROLLMARK_TEN(7)             \
      ROLLMARK_TEN(8) ROLLMARK_TEN(9) ROLLMARK_TEN(10) ROLLMARK_TEN(11)           \
      "%120, %121, %122, %123, %124, %125, %126, %127}, %128, %129, add, 1, 1, %131, %132; }" \
      : ROLLMARK_64(0), ROLLMARK_64(64) : "l"(a), "l"(b), "r"(int{add}),  \
        "n"(int{kTransposedA}), "n"(int{kTransposedB}))
// clang-format on

/// Starts d = a * b^T (+ d) for a warpgroup, with a [64, 16] and b [256, 16].
template <class T, bool kTransposedA, bool kTransposedB>
ROLLMARK_DEVICE void multiply(float (&d)[128], uint64_t a, uint64_t b, bool add) {
  if constexpr (std::is_same_v<T, Half>) {
    ROLLMARK_WGMMA("f16");
  } else {
    ROLLMARK_WGMMA("bf16");
  }
}

ROLLMARK_DEVICE void begin_products() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
ROLLMARK_DEVICE void commit_products() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}
ROLLMARK_DEVICE void await_all_but_last_products() {
  asm volatile("wgmma.wait_group.sync.aligned 1;" ::: "memory");
}
/// Names the accumulators, or the compiler could read them before the wait.
ROLLMARK_DEVICE void await_products(float (&d)[128]) {
  asm volatile("wgmma.wait_group.sync.aligned 0;" : ROLLMARK_64(0), ROLLMARK_64(64)::"memory");
}

}  // namespace rollmark::gpu::hopper
