#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "backends/webgpu/runtime/adapter.h"

namespace tilec::webgpu {

/// An object of the library. Work that is queued keeps what it uses alive.
using Owned = std::unique_ptr<void, void (*)(wgpu::Handle)>;

struct Pipeline {
  Owned layout;
  Owned pipeline;
};

/// The process's one WebGPU device and its queue. Every member is safe from many threads. A submission costs far more
/// than a dispatch, so dispatches are collected until there are many, or until someone needs their results.
class Queue {
 public:
  /// Throws Unavailable.
  static Queue& get();

  Owned create_buffer(uint64_t bytes);
  Owned create_module(std::string_view wgsl);
  /// `types` has one for each binding from 0 on.
  Pipeline create_pipeline(wgpu::Handle module, std::string_view entry, std::span<const wgpu::BindingType> types);

  /// `uniforms` is what binding 0 is to hold.
  void dispatch(const Pipeline& pipeline, std::span<const uint32_t> uniforms, std::vector<wgpu::BindGroupEntry> tensors,
                const std::array<uint32_t, 3>& groups);

  // Offsets and sizes are multiples of 4.
  void write(wgpu::Handle buffer, uint64_t offset, const void* from, size_t bytes);
  void copy(wgpu::Handle to, uint64_t to_offset, wgpu::Handle from, uint64_t from_offset, uint64_t bytes);
  void read(wgpu::Handle buffer, uint64_t offset, size_t bytes, FunctionRef<void(const std::byte*)> use);
  void wait();
  /// The milliseconds that the adapter, which must have timestamps, spends on what `work` queues.
  double time(FunctionRef<void()> work);

 private:
  Queue();

  Owned create_buffer(uint64_t bytes, uint64_t usage);
  wgpu::Handle encoder();
  void submit();
  void read_now(wgpu::Handle buffer, uint64_t offset, size_t bytes, FunctionRef<void(const std::byte*)> use);
  /// Throws a Fault if the driver has ended a loop since the last check.
  void check_loops();
  /// Throws a Diagnostic if the library has reported an error since the last check.
  void check(const char* action);

  const wgpu::Api& api_ = wgpu::Api::get();
  std::recursive_mutex mutex_;
  std::string error_;
  wgpu::Handle device_ = nullptr;
  wgpu::Handle queue_ = nullptr;
  Owned uniform_buffer_{nullptr, nullptr};
  Owned loop_watch_{nullptr, nullptr};  ///< null if the adapter needs none
  Owned encoder_{nullptr, nullptr};
  std::vector<uint32_t> uniforms_;  ///< of the dispatches in the encoder
};

}  // namespace tilec::webgpu
