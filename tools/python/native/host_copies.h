#pragma once

#include "tools/python/native/arguments.h"

namespace tilec::python {

/// Copies on the host of tensors that lie on a device. They share memory as the tensors do, and keep their alignment.
class HostCopies {
 public:
  /// Waits for the stream, and puts each copy in its tensor's place. Throws a Diagnostic if there are several devices.
  HostCopies(std::span<Given> given, Stream stream);

  /// Copies back the tensors that the kernel writes, which has one parameter for each argument.
  void write_back(std::span<const Parameter> parameters) const;

 private:
  struct Copy {
    size_t position;
    std::byte* start;  ///< on the device
    size_t bytes;
    std::byte* on_host = nullptr;
  };

  std::shared_ptr<Device> device_;
  std::vector<Copy> copies_;
  std::vector<Tensor> blocks_;
};

}  // namespace tilec::python
