#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>

namespace rollmark::python {

/// The layout of DLPack 1.3's C exchange table, through which a framework describes a tensor with
/// no allocation and no Python call. Distributions still ship a dlpack.h that predates it.
struct ExchangeTable {
  static constexpr const char* kAttribute = "__dlpack_c_exchange_api__";
  static constexpr const char* kCapsuleName = "dlpack_exchange_api";
  static constexpr uint32_t kMajorVersion = 1;

  uint32_t major_version;
  uint32_t minor_version;
  const ExchangeTable* older;
  void* allocate;
  void* export_owned;
  void* import_owned;
  /// These return 0, or set a Python error. The description borrows from the tensor.
  int (*describe)(void* tensor, nanobind::dlpack::dltensor* description);
  int (*current_stream)(int32_t device_type, int32_t device_id, void** stream);
};

/// DLPack's DLDeviceType.
enum ExchangeDevice : uint8_t {
  kExchangeCpu = 1,
  kExchangeCuda = 2,
  kExchangePinned = 3,
  kExchangeRocm = 10,
  kExchangeOneApi = 14,
};

}  // namespace rollmark::python
