#include "backends/webgpu/runtime/queue.h"

#include <cstring>

#include "backends/webgpu/runtime/loop_watch.h"
#include "src/support/errors.h"
#include "src/support/first_success.h"
#include "tilec/runtime/fault.h"

namespace tilec::webgpu {
namespace {

/// Each dispatch takes whole slots of the uniform buffer, so there is a submission for every 64 dispatches at least.
constexpr size_t kSlotWords = 64;
constexpr size_t kUniformWords = kSlotWords * 64;
constexpr size_t kLoopWatchBytes = 8;

}  // namespace

Queue& Queue::get() {
  // It is never destroyed, since kernels in static storage may outlive any other static.
  return *first_success([] { return new Queue(); });
}

Queue::Queue() {
  const Adapter& adapter = Adapter::get();
  std::vector<uint32_t> features;
  if (adapter.profile.has_f16) features.push_back(wgpu::kFeatureF16);
  if (adapter.profile.subgroup > 1) features.push_back(wgpu::kFeatureSubgroups);
  if (adapter.has_timestamps) features.push_back(wgpu::kFeatureTimestamps);
  const auto record = [](const wgpu::Handle* /*device*/, uint32_t /*kind*/, wgpu::Text message, void* data, void*) {
    std::string& first = *static_cast<std::string*>(data);
    if (first.empty()) first = message.view();
  };
  const wgpu::DeviceDescriptor descriptor{.feature_count = features.size(),
                                          .features = features.data(),
                                          .limits = &adapter.limits,
                                          .on_loss = {.function = record, .data = {&error_}},
                                          .on_error = record,
                                          .error_data = {&error_}};
  device_ = await_object("WebGPU device",
                         [&](auto callback) { api_.AdapterRequestDevice(adapter.handle, &descriptor, callback); });
  queue_ = api_.DeviceGetQueue(device_);
  uniform_buffer_ = create_buffer(kUniformWords * 4, wgpu::kUniform | wgpu::kCopyDestination);
  if (adapter.ends_long_loops) loop_watch_ = create_buffer(kLoopWatchBytes);
}

void Queue::check(const char* action) {
  if (!error_.empty()) throw error({}, "WebGPU cannot {}: {}", action, std::exchange(error_, {}));
}

Owned Queue::create_buffer(uint64_t bytes, uint64_t usage) {
  const std::scoped_lock lock(mutex_);
  const wgpu::BufferDescriptor descriptor{.usage = usage, .bytes = bytes};
  Owned buffer(api_.DeviceCreateBuffer(device_, &descriptor), api_.BufferRelease);
  check("allocate memory");
  return buffer;
}

Owned Queue::create_buffer(uint64_t bytes) {
  return create_buffer(bytes, wgpu::kStorage | wgpu::kCopySource | wgpu::kCopyDestination);
}

Owned Queue::create_module(std::string_view wgsl) {
  const std::scoped_lock lock(mutex_);
  const std::string watched = loop_watch_ ? with_loop_watch(std::string(wgsl)) : "";
  if (loop_watch_) wgsl = watched;
  const wgpu::WgslSource source{.code = wgpu::Text::of(wgsl)};
  const wgpu::Head descriptor{&source};
  Owned module(api_.DeviceCreateShaderModule(device_, &descriptor), api_.ShaderModuleRelease);
  check("compile the shader");
  return module;
}

Pipeline Queue::create_pipeline(wgpu::Handle module, std::string_view entry, std::span<const wgpu::BindingType> types) {
  const std::scoped_lock lock(mutex_);
  std::vector<wgpu::LayoutEntry> entries;
  for (uint32_t binding = 0; binding < types.size(); ++binding)
    entries.push_back({.binding = binding, .type = types[binding]});
  if (loop_watch_) entries.push_back({.binding = kLoopWatchBinding, .type = wgpu::kWritableBinding});
  const wgpu::ListDescriptor of_group{.count = entries.size(), .items = entries.data()};
  const wgpu::Handle group = api_.DeviceCreateBindGroupLayout(device_, &of_group);
  const wgpu::ListDescriptor of_pipeline{.count = 1, .items = static_cast<const void*>(&group)};
  const Owned layout(api_.DeviceCreatePipelineLayout(device_, &of_pipeline), api_.PipelineLayoutRelease);
  const wgpu::PipelineDescriptor descriptor{
      .layout = layout.get(), .module = module, .entry_point = wgpu::Text::of(entry)};
  Pipeline made{{group, api_.BindGroupLayoutRelease},
                {api_.DeviceCreateComputePipeline(device_, &descriptor), api_.ComputePipelineRelease}};
  check("load the kernel");
  return made;
}

wgpu::Handle Queue::encoder() {
  if (!encoder_) encoder_ = {api_.DeviceCreateCommandEncoder(device_, nullptr), api_.CommandEncoderRelease};
  return encoder_.get();
}

void Queue::submit() {
  if (!uniforms_.empty())
    api_.QueueWriteBuffer(queue_, uniform_buffer_.get(), 0, uniforms_.data(), uniforms_.size() * 4);
  uniforms_.clear();
  const wgpu::Handle commands = api_.CommandEncoderFinish(encoder(), nullptr);
  const Owned owner(commands, api_.CommandBufferRelease);
  encoder_.reset();
  check("launch the kernel");  // the library ends the process if it is given commands that are not valid
  api_.QueueSubmit(queue_, 1, &commands);
}

void Queue::dispatch(const Pipeline& pipeline, std::span<const uint32_t> uniforms,
                     std::vector<wgpu::BindGroupEntry> tensors, const std::array<uint32_t, 3>& groups) {
  const std::scoped_lock lock(mutex_);
  if (uniforms_.size() + uniforms.size() > kUniformWords) submit();
  tensors.push_back(
      {.binding = 0, .buffer = uniform_buffer_.get(), .offset = uniforms_.size() * 4, .bytes = uniforms.size_bytes()});
  if (loop_watch_)
    tensors.push_back({.binding = kLoopWatchBinding, .buffer = loop_watch_.get(), .bytes = kLoopWatchBytes});
  const wgpu::BindGroupDescriptor descriptor{
      .layout = pipeline.layout.get(), .count = tensors.size(), .entries = tensors.data()};
  const Owned group(api_.DeviceCreateBindGroup(device_, &descriptor), api_.BindGroupRelease);
  check("bind the tensors");
  uniforms_.insert(uniforms_.end(), uniforms.begin(), uniforms.end());
  uniforms_.resize((uniforms_.size() + kSlotWords - 1) / kSlotWords * kSlotWords);

  const Owned pass(api_.CommandEncoderBeginComputePass(encoder(), nullptr), api_.ComputePassEncoderRelease);
  api_.ComputePassEncoderSetPipeline(pass.get(), pipeline.pipeline.get());
  api_.ComputePassEncoderSetBindGroup(pass.get(), 0, group.get(), 0, nullptr);
  api_.ComputePassEncoderDispatchWorkgroups(pass.get(), groups[0], groups[1], groups[2]);
  api_.ComputePassEncoderEnd(pass.get());
}

void Queue::write(wgpu::Handle buffer, uint64_t offset, const void* from, size_t bytes) {
  const std::scoped_lock lock(mutex_);
  if (encoder_) submit();  // a write goes ahead of all that is not yet submitted
  api_.QueueWriteBuffer(queue_, buffer, offset, from, bytes);
  check("copy to the GPU");
}

void Queue::copy(wgpu::Handle to, uint64_t to_offset, wgpu::Handle from, uint64_t from_offset, uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  api_.CommandEncoderCopyBufferToBuffer(encoder(), from, from_offset, to, to_offset, bytes);
  submit();
}

void Queue::check_loops() {
  bool were_ended = false;
  if (loop_watch_) read_now(loop_watch_.get(), 0, 4, [&](const std::byte* flag) { were_ended = *flag != std::byte(); });
  if (!were_ended) return;
  loop_watch_ = create_buffer(kLoopWatchBytes);
  throw Fault(kLoopsCutShort);
}

void Queue::read(wgpu::Handle buffer, uint64_t offset, size_t bytes, FunctionRef<void(const std::byte*)> use) {
  const std::scoped_lock lock(mutex_);
  check_loops();
  read_now(buffer, offset, bytes, use);
}

void Queue::read_now(wgpu::Handle buffer, uint64_t offset, size_t bytes, FunctionRef<void(const std::byte*)> use) {
  const Owned staging = create_buffer(bytes, wgpu::kMapRead | wgpu::kCopyDestination);
  copy(staging.get(), 0, buffer, offset, bytes);
  uint32_t status = 0;
  const auto receive = [](uint32_t outcome, wgpu::Text /*message*/, void* data, void*) {
    *static_cast<uint32_t*>(data) = outcome;
  };
  api_.BufferMapAsync(staging.get(), wgpu::kMapRead, 0, bytes, {.function = receive, .data = {&status}});
  while (status == 0) api_.DevicePoll(device_, /*wait=*/1, nullptr);
  if (status != wgpu::kSuccess) throw Fault("the GPU gave no results: " + std::exchange(error_, {}));
  use(static_cast<const std::byte*>(api_.BufferGetConstMappedRange(staging.get(), 0, bytes)));
}

void Queue::wait() {
  const std::scoped_lock lock(mutex_);
  submit();
  api_.DevicePoll(device_, /*wait=*/1, nullptr);
  if (!error_.empty()) throw Fault("the kernel failed on the GPU: " + std::exchange(error_, {}));
  check_loops();
}

double Queue::time(FunctionRef<void()> work) {
  std::array<uint64_t, 4> ticks{};  // at the start and the end of two empty passes
  const Owned results = create_buffer(sizeof ticks, wgpu::kQueryResults | wgpu::kCopySource);
  const wgpu::QuerySetDescriptor descriptor{.count = ticks.size()};
  const Owned queries(api_.DeviceCreateQuerySet(device_, &descriptor), api_.QuerySetRelease);
  const auto stamp = [&](uint32_t first) {
    const std::scoped_lock lock(mutex_);
    const wgpu::TimestampWrites writes{queries.get(), first, first + 1};
    const wgpu::PassDescriptor empty{.timestamps = &writes};
    const Owned pass(api_.CommandEncoderBeginComputePass(encoder(), &empty), api_.ComputePassEncoderRelease);
    api_.ComputePassEncoderEnd(pass.get());
  };
  stamp(0);
  work();
  stamp(2);
  const std::scoped_lock lock(mutex_);
  api_.CommandEncoderResolveQuerySet(encoder(), queries.get(), 0, ticks.size(), results.get(), 0);
  read(results.get(), 0, sizeof ticks, [&](const std::byte* bytes) { std::memcpy(ticks.data(), bytes, sizeof ticks); });
  return static_cast<double>(ticks[3] - ticks[1]) * api_.QueueGetTimestampPeriod(queue_) / 1e6;
}

}  // namespace tilec::webgpu
