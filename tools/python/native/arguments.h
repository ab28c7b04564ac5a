#pragma once

#include "tools/python/native/helpers.h"

#include "tilec/driver/compile.h"

// Python's objects as the arguments of a kernel.

namespace tilec::python {

/// An object as a kernel would take it. The object must outlive this.
struct Given {
  enum class Kind : uint8_t { Other, None, Number, Tensor };
  enum Flag : uint8_t { kReadOnly = 1, kRequiresGrad = 2 };

  PyObject* object = nullptr;
  Kind kind = Kind::Other;
  uint8_t flags = 0;
  Scalar number{};
  DLTensor tensor{};
  Reference lender;  ///< keeps what `tensor` points at, if the object does not

  bool is_tensor() const { return kind == Kind::Tensor; }
  uint64_t address() const { return is_tensor() ? reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset : 0; }
  /// Throws a Diagnostic for a tensor whose dtype Tilec lacks.
  Argument value() const;
};

/// `position` counts from 0, for messages.
Given read_argument(PyObject* object, size_t position);
/// The same, but quicker: a tensor's dtype may be one that Tilec lacks. One that `is_new` is not asked for its flags.
Given glance_at(PyObject* object, size_t position, bool is_new = false);
/// Reads a tuple, and refuses an item that is no tensor, number or None.
std::vector<Given> read_arguments(PyObject* tuple);
Arguments values_of(std::span<const Given> given);

Stream stream_of(PyObject* handle);

/// Refuses to write a read-only tensor, and releases the interpreter's lock for the launch.
void launch(const Kernel& kernel, std::span<const Given> given, Stream stream);

/// What a kernel's capsule holds.
struct HeldKernel {
  Kernel kernel;
  std::vector<size_t> packed{};  ///< the parameters that hold pairs of 4-bit elements as uint8

  /// A call's arguments, one for each parameter. Where those of `packed` hold int8, they are taken as uint8.
  std::vector<Given> taking(std::vector<Given> given) const;
};

const HeldKernel& held_kernel_of(PyObject* kernel);
inline const Kernel& kernel_of(PyObject* kernel) { return held_kernel_of(kernel).kernel; }
/// From the tuple that `tilec._targets.Place.options` gives.
CompileOptions options_of(PyObject* options);

}  // namespace tilec::python
