#pragma once

#include "bench/worker/problem.h"

namespace rollmark::bench {

/// The inputs of a problem on the device. They depend on the problem and the seed alone, so every
/// provider of a case gets the same.
class Inputs {
 public:
  Inputs(Rig& rig, const Problem& problem, uint64_t seed);

  std::span<const Buffer> buffers() const { return buffers_; }

  /// Queues a change, in place, of the first values of each random input: to others, or back.
  void use_decoy(bool decoy);

  /// Notes what the inputs now hold.
  void seal();
  /// Throws WrongAnswer if one is not as it was when sealed.
  void check_seal() const;

 private:
  void generate(size_t which, int64_t elements, bool decoy);
  void tile(size_t which);
  uint64_t checksum(size_t which) const;

  Rig& rig_;
  const Problem& problem_;
  uint64_t seed_;
  bool decoy_ = false;
  std::vector<Buffer> buffers_;
  std::vector<uint64_t> checksums_;
};

}  // namespace rollmark::bench
