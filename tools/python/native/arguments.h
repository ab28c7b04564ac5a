#pragma once

#include "tools/python/native/helpers.h"

#include "tilec/driver/compile.h"

// Python's objects as the arguments of a kernel.

namespace tilec::python {

/// An object as a kernel would take it. The object must outlive this.
struct Given {
  enum Flag : uint8_t { kReadOnly = 1, kRequiresGrad = 2 };

  PyObject* object = nullptr;
  Argument value;  ///< nothing for None, and for what a kernel cannot take
  uint8_t flags = 0;
  Reference lender;  ///< keeps a DLPack tensor's memory

  const Tensor* tensor() const { return std::get_if<Tensor>(&value); }
  bool is_usable() const { return object == Py_None || !std::holds_alternative<std::monostate>(value); }
};

/// `position` counts from 0, for messages.
Given read_argument(PyObject* object, size_t position);
/// Reads a tuple, and refuses an item that is no tensor, number or None.
std::vector<Given> read_arguments(PyObject* tuple);
Arguments values_of(const std::vector<Given>& given);

Stream stream_of(PyObject* handle);

/// Refuses to write a read-only tensor, and releases the interpreter's lock for the launch. It empties the values.
void launch(const Kernel& kernel, std::span<Given> given, Stream stream);

/// A kernel is a capsule that holds a Kernel.
const Kernel& kernel_of(PyObject* kernel);
/// From the tuple that `tilec._targets.Place.options` gives.
CompileOptions options_of(PyObject* options);

}  // namespace tilec::python
