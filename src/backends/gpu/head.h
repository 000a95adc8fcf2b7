#pragma once

#include <memory>

#include "backends/common/head_kernels.h"
#include "backends/gpu/launch_shape.h"

namespace rollmark::gpu {

/// Only in a plug-in whose vendor kHasBlas.
std::unique_ptr<HeadKernels> open_head(int device, const Chip& chip);

/// Null if the device has none. Not in a portable plug-in.
std::unique_ptr<FusedHead> open_fused_head(int device, const Chip& chip);

/// The vendor's matrix products on the current device.
class Blas {
 public:
  virtual ~Blas() = default;

  virtual ProductLibrary describe() const = 0;
  virtual void multiply(const Product& product, Scratch scratch, void* stream) const = 0;
};

/// Throws Unavailable, with the remedy.
std::unique_ptr<Blas> open_blas();

}  // namespace rollmark::gpu
