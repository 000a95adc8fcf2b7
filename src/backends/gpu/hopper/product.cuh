// The head's three products, each handed to an epilogue tile by tile. Pairs of blocks stay resident
// and take tiles of 256 x 256 in turn. In each block one thread feeds a ring of shared-memory
// stages, and two warpgroups each multiply any one block of 64 rows, so dead blocks cost nothing.
#pragma once

#include "backends/gpu/hopper/fragment.cuh"
#include "backends/gpu/hopper/schedule.cuh"
#include "backends/gpu/launch.cuh"

namespace rollmark::gpu::hopper {

enum class Form {
  /// hidden * weight^T. A logit's sum runs in one order wherever its row lies, so it is batch
  /// invariant.
  kLogits,
  kByWeight,  ///< panels * weight
  kByHidden,  ///< panels^T * hidden. Its sum, and not its rows, runs over the tokens.
};

struct Operands {
  CUtensorMap left;
  CUtensorMap right;
  BlockList tokens;
  int blocks;  ///< Along the left operand's other dimension.
  int across;  ///< Tiles.
  bool splits = false;
  int unlisted = 0;  ///< If above 0, it takes so many blocks of tokens, and needs no list.
  bool reads_weight_once = false;  ///< Only for kLogits.

  ROLLMARK_DEVICE Schedule schedule(Form form, int pairs) const {
    const int live = unlisted > 0 ? unlisted : *tokens.count;
    // With no live token, one step over the block of zeros gives a result of zero.
    if (form == Form::kByHidden) return {blocks, across, max(live, 1), 0};
    return {live, across, blocks, splits ? pairs : 0};
  }

  /// The block of the result's rows that is this far down the schedule.
  ROLLMARK_DEVICE int row_block(Form form, int index) const {
    return form == Form::kByHidden || unlisted > 0 ? index : tokens.blocks[index];
  }
};

inline constexpr int kGroups = 2;  // Warpgroups that multiply.
inline constexpr int kGroupThreads = 128;
inline constexpr int kGroupWarps = kGroupThreads / kLanes;
inline constexpr int kProductThreads = (1 + kGroups) * kGroupThreads;
inline constexpr int kBoxBytes = kBlock * kBlock * 2;
inline constexpr int kStageBytes = (kGroups + kTileBlocks) * kBoxBytes;
inline constexpr int kStages = 4;
inline constexpr int kSwizzleBytes = 1024;
inline constexpr int kSharedBytes =
    kSwizzleBytes + kStages * kStageBytes + kGroups * kGroupWarps * Outbox::kBytes;

ROLLMARK_DEVICE int pair_rank() { return blockIdx.x % 2; }
/// Which of a tile's blocks of rows a warpgroup takes. A short tile keeps both blocks busy.
ROLLMARK_DEVICE int place_of(int group) { return 2 * group + pair_rank(); }

/// One role's place in the ring. A stage holds a box for each warpgroup, then the right operand's.
struct Ring {
  uint32_t stages;
  uint32_t barriers;
  int stage = 0;
  int parity = 0;

  ROLLMARK_DEVICE uint32_t box(int index) const {
    return stages + stage * kStageBytes + index * kBoxBytes;
  }
  ROLLMARK_DEVICE Barrier filled() const { return {barriers + 16 * stage}; }
  ROLLMARK_DEVICE Barrier drained() const { return {barriers + 16 * stage + 8}; }

  ROLLMARK_DEVICE void advance() {
    stage = (stage + 1) % kStages;
    parity ^= stage == 0;
  }
  ROLLMARK_DEVICE void skip(int steps) {
    parity ^= (stage + steps) / kStages % 2;
    stage = (stage + steps) % kStages;
  }
};

// Every coordinate is written out: nvcc 13.0 can leave one that is omitted undefined.

ROLLMARK_DEVICE int3 left_box(Form form, int block, int k) {
  if (form == Form::kLogits) return {k, block * kBlock, 0};
  if (form == Form::kByWeight) return {0, block * kBlock, k / kBlock};
  return {0, k, block};
}

ROLLMARK_DEVICE int3 right_box(Form form, int column, int k) {
  if (form == Form::kLogits) return {k, column, 0};
  return {column, k, 0};
}

template <Form kForm>
ROLLMARK_DEVICE void feed(Ring ring, const Operands& operands, const Schedule& schedule) {
  for (int index = blockIdx.x / 2; index < schedule.count(); index += gridDim.x / 2) {
    const Work work = schedule[index];
    int blocks[kGroups];  // -1 for a warpgroup that has none.
    int bytes = kTileBlocks * kBoxBytes;
#pragma unroll
    for (int group = 0; group < kGroups; ++group) {
      const int down = work.top + place_of(group);
      blocks[group] = down < schedule.blocks ? operands.row_block(kForm, down) : -1;
      bytes += blocks[group] >= 0 ? kBoxBytes : 0;
    }
    for (int step = work.first_step; step < work.end_step; ++step, ring.advance()) {
      const int k = (kForm == Form::kByHidden ? operands.tokens.blocks[step] : step) * kBlock;
      // In both blocks, since the right operand goes to both.
      ring.drained().wait(ring.parity ^ 1);
      ring.filled().expect(bytes);
#pragma unroll
      for (int i = 0; i < kTileBlocks / 2; ++i) {
        const int box = pair_rank() * kTileBlocks / 2 + i;
        const int column = work.column + box * kBlock;
        load_box_to_pair(ring.box(kGroups + box), operands.right, right_box(kForm, column, k),
                         ring.filled(), kForm == Form::kLogits && operands.reads_weight_once);
      }
#pragma unroll
      for (int group = 0; group < kGroups; ++group) {
        const int block = blocks[group];
        if (block < 0) continue;
        load_box(ring.box(group), operands.left, left_box(kForm, block, k), ring.filled());
      }
    }
  }
}

template <class T, class Epilogue>
ROLLMARK_DEVICE void consume(Ring ring, const Operands& operands, const Schedule& schedule,
                             const Epilogue& epilogue) {
  constexpr Form kForm = Epilogue::kForm;
  constexpr bool kTransposedLeft = kForm == Form::kByHidden;
  constexpr bool kTransposedRight = kForm != Form::kLogits;
  const int warp = from_lane(warp_index() - kGroupWarps, 0);
  const int group = warp / kGroupWarps;
  const Outbox outbox{ring.stages + kStages * kStageBytes + warp * Outbox::kBytes};
  // With few rows, reading the weight sets the pace, and the second warpgroup has no block. So the
  // two take the first one's tiles in turn, and each one's epilogue overlaps the other's sum.
  const bool alternates = kForm == Form::kLogits && schedule.blocks <= 2;
  const int slot = alternates ? 0 : group;
  const int pairs = gridDim.x / 2;
  const auto release = [&](Barrier drained) {
    if (lane_index() < (alternates ? 4 : 2)) drained.arrive_in_block(lane_index() % 2);
  };
  for (int index = blockIdx.x / 2, turn = 0; index < schedule.count(); index += pairs, ++turn) {
    const Work work = schedule[index];
    if (alternates && turn % kGroups != group) {
      ring.skip(work.end_step - work.first_step);
      continue;
    }
    // A stage's parity tells only neighbouring rounds of the ring apart, so none may look ahead.
    if (alternates && turn > 0) await_turn(group, kGroups * kGroupThreads);
    const auto end_turn = [&] {
      if (alternates && index + pairs < schedule.count())
        pass_turn(1 - group, kGroups * kGroupThreads);
    };
    const int down = work.top + place_of(slot);
    if (down >= schedule.blocks) {
      for (int step = work.first_step; step < work.end_step; ++step, ring.advance()) {
        ring.filled().wait(ring.parity);
        __syncwarp();  // No lane may still be waiting when the stage is filled again.
        release(ring.drained());
      }
      end_turn();
      continue;
    }
    Fragment tile;
    tile.tile_column = work.column;
    tile.warp_row = operands.row_block(kForm, down) * kBlock + warp % kGroupWarps * kWarpRows;
    // Loaded now, so that they have arrived by the end of the sum.
    const auto terms = epilogue.terms(tile, work.part, place_of(group));
    Barrier previous{};
    for (int step = work.first_step; step < work.end_step; ++step, ring.advance()) {
      ring.filled().wait(ring.parity);
      begin_products();
#pragma unroll
      for (int k = 0; k < kBlock; k += 16) {
        multiply<T, kTransposedLeft, kTransposedRight>(
            tile.value, operand_at<kTransposedLeft>(ring.box(slot), k),
            operand_at<kTransposedRight>(ring.box(kGroups), k), step > work.first_step || k > 0);
      }
      commit_products();
      await_all_but_last_products();
      if (step > work.first_step) release(previous);
      previous = ring.drained();
    }
    end_turn();
    await_products(tile.value);
    release(previous);
    epilogue.template finish<T>(tile, terms, outbox);
  }
  await_stores<0>();  // Shared memory must outlive the copies from it.
}

template <class T, class Epilogue>
__global__ void __cluster_dims__(2) __launch_bounds__(kProductThreads, 1)
    product_kernel(ROLLMARK_ARGUMENT Operands operands, ROLLMARK_ARGUMENT Epilogue epilogue) {
  extern __shared__ char stages[];
  __shared__ uint64_t barriers[2 * kStages];

  const Schedule schedule = operands.schedule(Epilogue::kForm, gridDim.x / 2);
  if (blockIdx.x / 2 >= schedule.count()) return;

  const auto start = shared_address(stages);
  const Ring ring{(start + kSwizzleBytes - 1) / kSwizzleBytes * kSwizzleBytes,
                  shared_address(barriers)};
  if (threadIdx.x < kStages) {
    const Ring own{ring.stages, ring.barriers, static_cast<int>(threadIdx.x)};
    own.filled().init(1);
    own.drained().init(2 * kGroups * kGroupWarps);  // Every multiplying warp of the pair.
  }
  const Team pair{2, pair_rank()};
  pair.sync();

  if (threadIdx.x < kGroupThreads) {
    shrink_registers<40>();
    if (from_lane(warp_index(), 0) == 0 && is_elected())
      feed<Epilogue::kForm>(ring, operands, schedule);
    __syncwarp();
    pair.sync();  // A block must outlive the other's arrivals at its barriers.
  } else {
    grow_registers<232>();
    consume<T>(ring, operands, schedule, epilogue);
    pair.sync();
  }
}

/// Returns how many pairs of blocks it started.
template <class Epilogue>
int launch_product(DType dtype, const Operands& operands, const Epilogue& epilogue, void* stream) {
  const auto kernel =
      dtype == DType::kFloat16 ? product_kernel<Half, Epilogue> : product_kernel<BFloat, Epilogue>;
  cudaLaunchConfig_t config{.gridDim = 2,
                            .blockDim = kProductThreads,
                            .dynamicSmemBytes = kSharedBytes,
                            .stream = static_cast<cudaStream_t>(stream)};
  check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, kSharedBytes),
        "reserving shared memory");
  int pairs = 0;
  check(cudaOccupancyMaxActiveClusters(&pairs, kernel, &config), "counting resident blocks");
  config.gridDim = 2 * pairs;
  check(cudaLaunchKernelEx(&config, kernel, operands, epilogue), "linear_logp");
  return pairs;
}

/// Calls visit(std::bool_constant<value>). An epilogue is compiled once with a soft cap and once
/// without, since a kernel that holds both spills registers.
template <class Visit>
void with_constant(bool value, Visit visit) {
  value ? visit(std::true_type{}) : visit(std::false_type{});
}

/// The operands of hidden * weight^T for the chunk's columns.
inline Operands logits_of(const Head& head, const Chunk& chunk, BlockList tokens) {
  return {box_map(head.hidden), box_map(weight_of(head, chunk)), tokens,
          static_cast<int>(ceil_div(head.hidden.columns, kBlock)),
          static_cast<int>(ceil_div(chunk.count, kTile))};
}

}  // namespace rollmark::gpu::hopper
