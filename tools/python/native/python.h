#pragma once

#include <Python.h>

#include <string>
#include <string_view>
#include <utility>

#include "tilec/ir/module.h"

// What every part of the extension needs of CPython. The interpreter's lock is held unless a function says otherwise.

namespace tilec::python {

/// A call into Python has failed, and Python's error indicator says why.
struct PythonError {};

/// A counted reference.
class Reference {
 public:
  Reference() = default;
  /// Takes over what a function of the C API has returned, and throws PythonError if that is null.
  static Reference own(PyObject* object) {
    if (object == nullptr) throw PythonError{};
    return Reference(object);
  }
  static Reference share(PyObject* object) { return Reference(Py_XNewRef(object)); }

  Reference(const Reference& other) : object_(Py_XNewRef(other.object_)) {}
  Reference(Reference&& other) noexcept : object_(other.release()) {}
  Reference& operator=(Reference other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Reference() { Py_XDECREF(object_); }

  PyObject* get() const { return object_; }
  PyObject* release() { return std::exchange(object_, nullptr); }
  explicit operator bool() const { return object_ != nullptr; }

 private:
  explicit Reference(PyObject* object) : object_(object) {}

  PyObject* object_ = nullptr;
};

Reference make_text(std::string_view text);
std::string text_of(PyObject* text);
/// `module.name`, importing the module if need be.
Reference imported(const char* module, const char* name);

/// A program is a capsule that holds a Module.
Reference make_program(const Module& module);
bool is_program(PyObject* object);
const Module& module_of(PyObject* program);

/// Sets Python's error indicator from the C++ exception that is being handled.
void raise_in_python() noexcept;

/// Runs the body of a function that Python calls, which gives a Reference.
template <class Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return body().release();
  } catch (...) {
    raise_in_python();
    return nullptr;
  }
}

// Each part of the extension adds its functions and types to the module.
void add_passes(PyObject* module);
void add_tuning(PyObject* module);
void add_tracing(PyObject* module);
void add_programs(PyObject* module);
void add_kernels(PyObject* module);
void add_calls(PyObject* module);
void add_debugger(PyObject* module);
void add_command(PyObject* module);
void add_metal(PyObject* module);

}  // namespace tilec::python
