#pragma once

#include <cstddef>
#include <cstdint>

namespace tilec::cuda {

/// The part of the CUDA driver's C interface that is used, declared here so that building needs no toolkit.
/// Every function returns a status, 0 for success.
struct Driver {
  using Handle = void*;

  struct LaunchAttribute {
    enum Id : uint8_t { kCooperative = 2, kOverlapsPrevious = 6 };
    uint64_t id;
    uint64_t value[8];
  };

  struct LaunchConfig {
    unsigned grid[3];
    unsigned block[3];
    unsigned shared_bytes;
    Handle stream;
    const LaunchAttribute* attributes;
    unsigned attribute_count;
  };

  /// Opens and initialises the driver once. Throws Unavailable if there is none, or no device.
  static const Driver& get();

  /// The newest major release of CUDA whose binaries the driver loads; 0 if there is no driver. Starts no device.
  static int major_version();

  /// Throws, saying what failed, unless `status` is 0: a Fault if a kernel went wrong, else a Diagnostic.
  void check(int status, const char* action) const;

  int (*init)(unsigned) = nullptr;
  int (*error_text)(int, const char**) = nullptr;
  int (*device_count)(int*) = nullptr;
  int (*device_attribute)(int*, int, int) = nullptr;
  int (*device_name)(char*, int, int) = nullptr;
  int (*retain_context)(Handle*, int) = nullptr;
  int (*current_context)(Handle*) = nullptr;
  int (*set_context)(Handle) = nullptr;
  int (*load_module)(Handle*, const void*) = nullptr;
  int (*unload_module)(Handle) = nullptr;
  int (*get_function)(Handle*, Handle, const char*) = nullptr;
  int (*set_function_attribute)(Handle, int, int) = nullptr;
  int (*launch)(const LaunchConfig*, Handle, void**, void**) = nullptr;
  int (*exchange_capture_mode)(int*) = nullptr;
  int (*allocate_in_stream)(void**, size_t, Handle) = nullptr;
  int (*release_in_stream)(void*, Handle) = nullptr;
  int (*allocate)(void**, size_t) = nullptr;
  int (*release)(void*) = nullptr;
  int (*copy_to_device)(void*, const void*, size_t) = nullptr;
  int (*copy_to_host)(void*, const void*, size_t) = nullptr;
  int (*copy_within)(void*, const void*, size_t, Handle) = nullptr;
  int (*synchronize)(Handle) = nullptr;
  int (*create_event)(Handle*, unsigned) = nullptr;
  int (*destroy_event)(Handle) = nullptr;
  int (*record_event)(Handle, Handle) = nullptr;
  int (*elapsed_time)(float*, Handle, Handle) = nullptr;
  int (*encode_tensor_map)(void*, int, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,
                           const uint32_t*, int, int, int, int) = nullptr;
};

}  // namespace tilec::cuda
