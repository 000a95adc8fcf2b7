#pragma once

#include <string_view>

#include "rollmark/tensor.h"

// What the supervisor and its workers read alike. Each function throws InvalidArgument.
namespace rollmark::bench {

/// The value of --device: "cpu", "cuda", "cuda:1", ...
Device device_named(std::string_view name);

/// Whether ROLLMARK_RIG=torch asks to time Python providers with PyTorch alone, even on an
/// accelerator that we have a back end for.
bool torch_rig_is_forced();

}  // namespace rollmark::bench
