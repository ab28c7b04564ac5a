#include "backends/webgpu/runtime/device.h"

#include <bit>
#include <cstring>
#include <map>

#include "backends/common/identifiers.h"
#include "backends/webgpu/emit/emitter.h"
#include "backends/webgpu/interface.h"
#include "backends/webgpu/runtime/queue.h"
#include "src/runtime/host_tensors.h"
#include "src/support/errors.h"

namespace tilec::webgpu {
namespace {

constexpr std::string_view kComment = "// ";

uint64_t round_up(uint64_t bytes, uint64_t multiple) { return (bytes + multiple - 1) / multiple * multiple; }

/// WebGPU's buffers have no addresses, so each gets a range of numbers that stand for its bytes.
class AddressSpace {
 public:
  struct Place {
    wgpu::Handle buffer;
    uint64_t offset;
    uint64_t bytes_left;
  };

  static AddressSpace& get() {
    static auto* const space = new AddressSpace();  // tensors in static storage may outlive any other static
    return *space;
  }

  /// A shader may read the whole vector around a tensor's last element.
  std::shared_ptr<void> allocate(size_t wanted) {
    const auto most = std::min<uint64_t>(Adapter::get().limits.storage_binding_bytes / 16 * 16, kMostTensorBytes);
    if (wanted > most)
      throw error({}, "a tensor of {} bytes is more than the {} that this WebGPU adapter takes", wanted, most);
    const uint64_t bytes = round_up(std::max<size_t>(wanted, 1), 16);
    Owned buffer = Queue::get().create_buffer(bytes);
    const std::scoped_lock lock(mutex_);
    const uint64_t start = std::exchange(next_, next_ + round_up(bytes + 1, kPageBytes));
    buffers_.try_emplace(start, std::move(buffer), bytes);
    return {std::bit_cast<void*>(start), [this, start](void*) {
              const std::scoped_lock while_erasing(mutex_);
              buffers_.erase(start);
            }};
  }

  Place find(uint64_t address) {
    const std::scoped_lock lock(mutex_);
    const auto found = buffers_.lower_bound(address);
    if (found == buffers_.end() || address - found->first >= found->second.second)
      throw error({}, "a tensor on WebGPU must be in memory that the kernel's device allocated");
    return {found->second.first.get(), address - found->first, found->second.second - (address - found->first)};
  }

  Place find(const void* address) { return find(std::bit_cast<uint64_t>(address)); }

 private:
  static constexpr uint64_t kPageBytes = 4096;

  std::mutex mutex_;
  std::map<uint64_t, std::pair<Owned, uint64_t>, std::greater<>> buffers_;
  uint64_t next_ = kPageBytes;
};

class LoadedModule final : public Executable {
 public:
  LoadedModule(const LaunchPlan& plan, const std::string& binary) {
    check_adapter(Profile::parse(std::string_view(binary).substr(0, binary.find('\n')).substr(kComment.size())), plan);
    const Owned module = Queue::get().create_module(binary);
    for (const DeviceFunction& function : plan.functions) {
      Interface interface(function.func);
      std::vector<wgpu::BindingType> types{wgpu::kUniformBinding};
      for (const auto& tensor : interface.tensors)
        types.push_back(tensor.is_written ? wgpu::kWritableBinding : wgpu::kReadOnlyBinding);
      functions_.emplace_back(std::move(interface),
                              Queue::get().create_pipeline(module.get(), c_identifier(function.name), types));
    }
  }

  void launch(const DeviceCall& call, Stream /*stream*/) const override {
    const auto& [interface, pipeline] = functions_[call.function];
    std::vector<uint32_t> uniforms(Interface::kFirstScalarWord);
    for (const auto& [parameter, is_high] : interface.words)
      uniforms.push_back(call.arguments[parameter] >> (is_high ? 32 : 0));
    uniforms.resize(interface.uniform_bytes() / 4);
    const std::vector<wgpu::BindGroupEntry> tensors = bind(interface, call);
    std::array<uint32_t, 3> groups{};
    const auto take = [&](size_t axis, int64_t first) {
      uniforms[axis] = first;
      groups[axis] = std::min(call.grid[axis] - first, kMostWorkgroups);
      return first < call.grid[axis];
    };
    for (int64_t z = 0; take(2, z); z += kMostWorkgroups) {
      for (int64_t y = 0; take(1, y); y += kMostWorkgroups) {
        for (int64_t x = 0; take(0, x); x += kMostWorkgroups)
          Queue::get().dispatch(pipeline, uniforms, tensors, groups);
      }
    }
  }

 private:
  /// The library itself checks the rest.
  static void check_adapter(const Profile& wanted, const LaunchPlan& plan) {
    const Adapter& adapter = Adapter::get();
    const auto fits = [&](const DeviceFunction& function) {
      return function.shared_bytes <= adapter.profile.shared_bytes;
    };
    if (wanted.subgroup <= adapter.profile.subgroup && wanted.has_f16 <= adapter.profile.has_f16 &&
        std::ranges::all_of(plan.functions, fits))
      return;
    throw Unavailable(fmt::format("the kernel is for {}, but {} is {}", wanted.target().str(), adapter.name,
                                  adapter.profile.target().str()));
  }

  static std::vector<wgpu::BindGroupEntry> bind(const Interface& interface, const DeviceCall& call) {
    std::vector<wgpu::BindGroupEntry> entries;
    for (uint32_t n = 0; n < interface.tensors.size(); ++n) {
      const auto [buffer, offset, bytes] = AddressSpace::get().find(call.arguments[interface.tensors[n].parameter]);
      for (uint32_t other = 0; other < n; ++other) {
        if (entries[other].buffer == buffer && (interface.tensors[other].is_written || interface.tensors[n].is_written))
          throw error({}, "on WebGPU a tensor that is written must have an allocation to itself");
      }
      entries.push_back({.binding = n + 1, .buffer = buffer, .offset = offset, .bytes = bytes});
    }
    return entries;
  }

  std::vector<std::pair<Interface, Pipeline>> functions_;
};

class Gpu final : public Device {
 public:
  std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) override {
    return std::make_unique<LoadedModule>(plan, binary);
  }

  DLDevice id() const override { return kWebGpuDevice; }
  std::string model() const override { return Adapter::get().name; }
  std::shared_ptr<void> allocate(size_t bytes) override { return AddressSpace::get().allocate(bytes); }
  void synchronize(Stream /*stream*/) override { queue_.wait(); }

  double time(FunctionRef<void()> work, Stream stream) override {
    return Adapter::get().has_timestamps ? queue_.time(work) : Device::time(work, stream);
  }

  /// WebGPU copies whole words, so a word that is written in part is read first.
  void copy_to_device(void* device, const void* host, size_t bytes) override {
    const auto [buffer, offset, bytes_left] = place_of(device, bytes);
    const size_t whole = offset % 4 == 0 ? bytes / 4 * 4 : 0;
    if (whole > 0) queue_.write(buffer, offset, host, whole);
    if (whole == bytes) return;
    const size_t lead = offset % 4;
    std::vector<std::byte> words(round_up(lead + bytes - whole, 4));
    copy_to_host(words.data(), std::bit_cast<void*>(std::bit_cast<uint64_t>(device) + whole - lead), words.size());
    std::memcpy(words.data() + lead, static_cast<const std::byte*>(host) + whole, bytes - whole);
    queue_.write(buffer, offset + whole - lead, words.data(), words.size());
  }

  void copy_to_host(void* host, const void* device, size_t bytes) override {
    const AddressSpace::Place place = place_of(device, bytes);
    const size_t lead = place.offset % 4;
    queue_.read(place.buffer, place.offset - lead, round_up(lead + bytes, 4),
                [&](const std::byte* words) { std::memcpy(host, words + lead, bytes); });
  }

  bool copy_within(void* to, const void* from, size_t bytes, Stream /*stream*/) override {
    const AddressSpace::Place target = place_of(to, bytes);
    const AddressSpace::Place source = place_of(from, bytes);
    if ((target.offset | source.offset | bytes) % 4 == 0 && target.buffer != source.buffer) {
      queue_.copy(target.buffer, target.offset, source.buffer, source.offset, bytes);
    } else {
      std::vector<std::byte> held(bytes);
      copy_to_host(held.data(), from, bytes);
      copy_to_device(to, held.data(), bytes);
    }
    return true;
  }

 private:
  static AddressSpace::Place place_of(const void* address, size_t bytes) {
    const AddressSpace::Place place = AddressSpace::get().find(address);
    if (bytes > place.bytes_left) throw error({}, "a copy of {} bytes passes the end of its allocation", bytes);
    return place;
  }

  Queue& queue_ = Queue::get();
};

}  // namespace

/// wgpu has subgroups without that directive, and refuses it.
std::string to_binary(std::string source, const Target& target) {
  if (const size_t at = source.find(kEnableSubgroups); at != source.npos) source.erase(at, kEnableSubgroups.size());
  return fmt::format("{}{}\n{}", kComment, target.arch, source);
}

std::shared_ptr<Device> open_device() { return std::make_shared<Gpu>(); }

}  // namespace tilec::webgpu
