#include "backends/webgpu/runtime/adapter.h"

#include "src/support/errors.h"
#include "src/support/first_success.h"

namespace tilec::webgpu {
namespace {

/// The library does not tell. WebGPU promises 4.
int64_t narrowest_subgroup(uint32_t vendor) {
  constexpr uint32_t kAmd = 0x1002, kApple = 0x106B, kNvidia = 0x10DE, kIntel = 0x8086;
  return vendor == kAmd || vendor == kApple || vendor == kNvidia ? 32 : vendor == kIntel ? 8 : 4;
}

Adapter find_adapter() {
  const wgpu::Api& api = wgpu::Api::get();
  const wgpu::InstanceExtras extras;
  const wgpu::InstanceDescriptor descriptor{&extras};
  static const wgpu::Handle instance = api.CreateInstance(&descriptor);
  const wgpu::AdapterOptions options;
  Adapter adapter{
      await_object("WebGPU adapter", [&](auto callback) { api.InstanceRequestAdapter(instance, &options, callback); })};

  wgpu::AdapterInfo info{};
  api.AdapterGetInfo(adapter.handle, &info);
  api.AdapterGetLimits(adapter.handle, &adapter.limits);
  adapter.name = info.device.view();
  adapter.ends_long_loops = adapter.name.starts_with("llvmpipe");
  adapter.profile = {
      .has_f16 = api.AdapterHasFeature(adapter.handle, wgpu::kFeatureF16) != 0,
      .subgroup =
          api.AdapterHasFeature(adapter.handle, wgpu::kFeatureSubgroups) != 0 ? narrowest_subgroup(info.vendor_id) : 1,
      .shared_bytes = adapter.limits.workgroup_bytes,
      .threads = std::min(adapter.limits.invocations, adapter.limits.workgroup_size[0]),
      .bindings = std::min<uint32_t>(adapter.limits.storage_buffers - (adapter.ends_long_loops ? 1 : 0), 256)};
  adapter.has_timestamps = api.AdapterHasFeature(adapter.handle, wgpu::kFeatureTimestamps) != 0;
  api.AdapterInfoFreeMembers(info);
  return adapter;
}

}  // namespace

wgpu::Handle await_object(const char* what, FunctionRef<void(wgpu::ObjectCallback)> request) {
  using Answer = std::pair<wgpu::Handle, std::string>;
  Answer answer;
  const auto receive = [](uint32_t /*status*/, wgpu::Handle object, wgpu::Text message, void* data, void*) {
    *static_cast<Answer*>(data) = {object, std::string(message.view())};
  };
  request({.function = receive, .data = {&answer}});
  if (answer.first == nullptr) throw Unavailable(fmt::format("there is no {}: {}", what, answer.second));
  return answer.first;
}

const Adapter& Adapter::get() {
  return first_success([] { return find_adapter(); });
}

}  // namespace tilec::webgpu
