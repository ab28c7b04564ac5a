#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

// The part of wgpu-native's C interface that is used, declared here so that building needs no WebGPU. Its structs
// change between major versions.

namespace tilec::webgpu::wgpu {

inline constexpr uint32_t kMajorVersion = 27;

using Handle = void*;

struct Text {
  const char* data = nullptr;
  size_t size = 0;

  // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size goes with it.
  static Text of(std::string_view text) { return {text.data(), text.size()}; }
  std::string_view view() const { return {data, size}; }
};

/// The start of a struct that extends another.
struct Link {
  const void* next = nullptr;
  uint32_t type;
};

/// The start of most descriptors.
struct Head {
  const void* extension = nullptr;
  Text label;
};

/// This version calls back within the call that starts the work, or within `poll`.
template <class Function>
struct Callback {
  const void* extension = nullptr;
  uint32_t mode = 3;
  Function* function = nullptr;
  void* data[2] = {};
};
using ObjectCallback = Callback<void(uint32_t status, Handle object, Text message, void* data, void*)>;
using MapCallback = Callback<void(uint32_t status, Text message, void* data, void*)>;
using ErrorFunction = void(const Handle* device, uint32_t kind, Text message, void* data, void*);

inline constexpr uint32_t kFeatureTimestamps = 0x3;
inline constexpr uint32_t kFeatureF16 = 0xA;
inline constexpr uint32_t kFeatureSubgroups = 0x30021;
inline constexpr uint32_t kSuccess = 1;

enum Usage : uint16_t {
  kMapRead = 0x1,
  kCopySource = 0x4,
  kCopyDestination = 0x8,
  kUniform = 0x40,
  kStorage = 0x80,
  kQueryResults = 0x200
};
enum BindingType : uint8_t { kUniformBinding = 2, kWritableBinding = 3, kReadOnlyBinding = 4 };

struct InstanceExtras {
  Link link{.type = 0x30006};
  uint64_t back_ends = 0x2D;  ///< Vulkan, Metal and Direct3D 12
  uint64_t flags = 0x4;       ///< no labels, and no validation layers
  uint64_t unused[8] = {};
};

struct InstanceDescriptor {
  const InstanceExtras* extras;
  uint64_t unused[3] = {};
};

struct AdapterOptions {
  const void* extension = nullptr;
  uint32_t feature_level = 2;     ///< core
  uint32_t power_preference = 2;  ///< high performance
  uint64_t unused[2] = {};
};

struct AdapterInfo {
  void* extension = nullptr;
  Text vendor, architecture, device, description;
  uint32_t back_end, adapter_type, vendor_id, device_id;
};

struct Limits {
  void* extension = nullptr;
  uint32_t of_graphics[11];
  uint32_t storage_buffers;
  uint32_t of_others[2];
  uint64_t uniform_binding_bytes, storage_binding_bytes;
  uint32_t uniform_alignment, storage_alignment, vertex_buffers;
  uint64_t buffer_bytes;
  uint32_t of_vertices[5];
  uint32_t workgroup_bytes, invocations, workgroup_size[3], workgroups;
};

struct DeviceDescriptor {
  Head head;
  size_t feature_count;
  const uint32_t* features;
  const Limits* limits;
  Head queue;
  Callback<ErrorFunction> on_loss;
  const void* error_extension = nullptr;
  ErrorFunction* on_error;
  void* error_data[2];
};

struct BufferDescriptor {
  Head head;
  uint64_t usage;
  uint64_t bytes;
  uint32_t is_mapped = 0;
};

struct WgslSource {
  Link link{.type = 2};
  Text code;
};

struct LayoutEntry {
  const void* extension = nullptr;
  uint32_t binding;
  uint64_t visibility = 4;  ///< compute
  const void* buffer_extension = nullptr;
  uint32_t type;
  uint32_t has_dynamic_offset = 0;
  uint64_t unused[9] = {};
};

/// Describes a bind group's layout by its entries, or a pipeline's by those layouts.
struct ListDescriptor {
  Head head;
  size_t count;
  const void* items;
};

struct PipelineDescriptor {
  Head head;
  Handle layout;
  const void* stage_extension = nullptr;
  Handle module;
  Text entry_point;
  uint64_t unused[2] = {};
};

struct BindGroupEntry {
  const void* extension = nullptr;
  uint32_t binding;
  Handle buffer;
  uint64_t offset;
  uint64_t bytes;
  Handle unused[2] = {};
};

struct BindGroupDescriptor {
  Head head;
  Handle layout;
  size_t count;
  const BindGroupEntry* entries;
};

struct QuerySetDescriptor {
  Head head;
  uint32_t type = 2;  ///< timestamps
  uint32_t count;
};

struct TimestampWrites {
  Handle queries;
  uint32_t at_start;
  uint32_t at_end;
};

struct PassDescriptor {
  Head head;
  const TimestampWrites* timestamps;
};

// clang-format off
#define TILEC_WGPU_FUNCTIONS(X) \
  X(Handle, CreateInstance, const InstanceDescriptor*) \
  X(uint64_t, InstanceRequestAdapter, Handle, const AdapterOptions*, ObjectCallback) \
  X(uint32_t, AdapterGetInfo, Handle, AdapterInfo*) \
  X(void, AdapterInfoFreeMembers, AdapterInfo) \
  X(uint32_t, AdapterGetLimits, Handle, Limits*) \
  X(uint32_t, AdapterHasFeature, Handle, uint32_t) \
  X(uint64_t, AdapterRequestDevice, Handle, const DeviceDescriptor*, ObjectCallback) \
  X(Handle, DeviceGetQueue, Handle) \
  X(uint32_t, DevicePoll, Handle, uint32_t, const void*) \
  X(Handle, DeviceCreateBuffer, Handle, const BufferDescriptor*) \
  X(Handle, DeviceCreateShaderModule, Handle, const Head*) \
  X(Handle, DeviceCreateBindGroupLayout, Handle, const ListDescriptor*) \
  X(Handle, DeviceCreatePipelineLayout, Handle, const ListDescriptor*) \
  X(Handle, DeviceCreateComputePipeline, Handle, const PipelineDescriptor*) \
  X(Handle, DeviceCreateBindGroup, Handle, const BindGroupDescriptor*) \
  X(Handle, DeviceCreateQuerySet, Handle, const QuerySetDescriptor*) \
  X(Handle, DeviceCreateCommandEncoder, Handle, const void*) \
  X(Handle, CommandEncoderBeginComputePass, Handle, const PassDescriptor*) \
  X(void, CommandEncoderResolveQuerySet, Handle, Handle, uint32_t, uint32_t, Handle, uint64_t) \
  X(void, CommandEncoderCopyBufferToBuffer, Handle, Handle, uint64_t, Handle, uint64_t, uint64_t) \
  X(Handle, CommandEncoderFinish, Handle, const void*) \
  X(void, ComputePassEncoderSetPipeline, Handle, Handle) \
  X(void, ComputePassEncoderSetBindGroup, Handle, uint32_t, Handle, size_t, const uint32_t*) \
  X(void, ComputePassEncoderDispatchWorkgroups, Handle, uint32_t, uint32_t, uint32_t) \
  X(void, ComputePassEncoderEnd, Handle) \
  X(float, QueueGetTimestampPeriod, Handle) \
  X(void, QueueSubmit, Handle, size_t, const Handle*) \
  X(void, QueueWriteBuffer, Handle, Handle, uint64_t, const void*, size_t) \
  X(uint64_t, BufferMapAsync, Handle, uint64_t, size_t, size_t, MapCallback) \
  X(const void*, BufferGetConstMappedRange, Handle, size_t, size_t) \
  X(void, BindGroupLayoutRelease, Handle) X(void, BindGroupRelease, Handle) X(void, BufferRelease, Handle) \
  X(void, CommandBufferRelease, Handle) X(void, CommandEncoderRelease, Handle) \
  X(void, ComputePassEncoderRelease, Handle) X(void, ComputePipelineRelease, Handle) \
  X(void, PipelineLayoutRelease, Handle) X(void, QuerySetRelease, Handle) X(void, ShaderModuleRelease, Handle)
// clang-format on

/// The functions, each by its name without `wgpu`.
struct Api {
  /// Opens the library once. Throws Unavailable if there is none of this version.
  static const Api& get();

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define TILEC_DECLARE(Result, name, ...) Result (*name)(__VA_ARGS__) = nullptr;
  TILEC_WGPU_FUNCTIONS(TILEC_DECLARE)
#undef TILEC_DECLARE
};

}  // namespace tilec::webgpu::wgpu
