#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tilec/pass/pass.h"
#include "tilec/runtime/fault.h"
#include "tilec/runtime/launch_plan.h"

namespace tilec {

/// A device's own queue handle, such as a CUstream. Null is the default stream.
using Stream = void*;

/// The device functions of one plan, loaded. Safe from many threads.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Queues the call; it may return before the call is complete.
  virtual void launch(const DeviceCall& call, Stream stream) const = 0;
};

/// Where kernels run. The defaults are those of the host: plain memory, and calls that are complete when they return.
class Device {
 public:
  virtual ~Device() = default;

  /// `binary` is what the back end built from the module that `plan` describes.
  virtual std::unique_ptr<Executable> load(const LaunchPlan& plan, const std::string& binary) = 0;

  virtual DLDevice id() const { return kHostDevice; }
  /// Aligned to at least 64 bytes; `bytes` may be 0. Releasing it must be safe while queued calls still use it.
  virtual std::shared_ptr<void> allocate(size_t bytes);
  /// The same for memory that only the calls queued on `stream` use. A device may order it with the stream.
  virtual std::shared_ptr<void> allocate_workspace(size_t bytes, Stream /*stream*/) { return allocate(bytes); }
  /// Both copies are complete when they return, and follow the work on the default stream.
  virtual void copy_to_device(void* device, const void* host, size_t bytes);
  virtual void copy_to_host(void* host, const void* device, size_t bytes);
  /// Waits for the stream. A fault on the device throws a Fault.
  virtual void synchronize(Stream /*stream*/) {}
  /// The milliseconds that the device spends on what `work` queues on `stream`.
  virtual double time(FunctionRef<void()> work, Stream stream);
  /// Queues a copy from one place on the device to another. False if it cannot: by default only the host can.
  virtual bool copy_within(void* to, const void* from, size_t bytes, Stream stream);
  /// Tells it from devices of the same architecture that are faster or slower. Empty if nothing is known.
  virtual std::string model() const { return {}; }

  Tensor empty(DType dtype, Extents shape, Extents strides = {});
  /// These keep the strides. A host device gives the same tensor back.
  Tensor upload(const Tensor& host);
  Tensor download(const Tensor& tensor);
};

enum class Artifact : uint8_t { Assembly, Binary };

struct BuildOptions {
  Artifact artifact = Artifact::Binary;
  bool use_cache = true;  ///< whether the toolchain may use a cache of its own
};

/// All that is particular to one kind of target. Every member is safe from many threads.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string kind() const = 0;
  /// The target of that architecture. For an empty one: that of this machine's device, or else a default.
  /// Throws UsageError for one that it does not know.
  virtual Target target(std::string_view arch) const = 0;

  /// The passes from tile form to a host entry function and its device functions.
  virtual std::vector<Pass> pipeline(const Target& target) const = 0;
  virtual std::string emit_source(const Module& lowered, const PassContext& context) const = 0;
  /// Runs the toolchain. Throws Unavailable if there is none.
  virtual std::string build(const std::string& source, const PassContext& context,
                            const BuildOptions& options) const = 0;
  /// Throws Unavailable, saying what is missing, if kernels cannot run on this machine.
  virtual std::shared_ptr<Device> open_device() const = 0;

  /// For a machine with several devices, which are numbered as in DLDevice. By default there is only number 0.
  virtual std::shared_ptr<Device> open_device_at(int number) const;
  virtual Target target_at(int /*number*/) const { return target(""); }

  /// Text that changes whenever `build` might give other bytes for the same input. If it is empty, nothing is cached.
  virtual std::string toolchain_identity() const { return {}; }
};

/// Adds a back end for the life of the process. Throws UsageError if its kind is taken.
void register_backend(std::unique_ptr<Backend> backend);
/// Null if there is none.
const Backend* find_backend(std::string_view kind);
/// In the order of their kinds.
std::vector<const Backend*> all_backends();

}  // namespace tilec
