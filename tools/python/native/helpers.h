#pragma once

#include "tools/python/native/python.h"

#include <vector>

// Short ways to call CPython.

namespace tilec::python {

/// Other Python threads run while this lives, and nothing of Python's may be touched.
class Unlocked {
 public:
  Unlocked() : state_(PyEval_SaveThread()) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() { PyEval_RestoreThread(state_); }

 private:
  PyThreadState* state_;
};

/// What `work` gives, which runs without the interpreter's lock.
template <class Work>
auto unlocked(const Work& work) {
  const Unlocked others_run;
  return work();
}

/// The borrowed items of a tuple, for a range-based `for`.
class Items {
 public:
  struct Iterator {
    PyObject* tuple;
    Py_ssize_t index;
    PyObject* operator*() const { return PyTuple_GetItem(tuple, index); }
    void operator++() { ++index; }
    bool operator==(const Iterator&) const = default;
  };

  explicit Items(PyObject* tuple) : tuple_(tuple), size_(PyTuple_Size(tuple)) {
    if (size_ < 0) throw PythonError{};
  }
  Iterator begin() const { return {tuple_, 0}; }
  Iterator end() const { return {tuple_, size_}; }

 private:
  PyObject* tuple_;
  Py_ssize_t size_;
};

template <class... Objects>
Reference call(PyObject* callee, Objects... arguments) {
  return Reference::own(PyObject_CallFunctionObjArgs(callee, arguments..., nullptr));
}

inline Reference call(PyObject* callee) { return Reference::own(PyObject_CallNoArgs(callee)); }

inline Reference attribute(PyObject* object, const char* name) {
  return Reference::own(PyObject_GetAttrString(object, name));
}

/// PyArg_ParseTuple and Py_BuildValue.
template <class... Places>
void parse(PyObject* tuple, const char* format, Places... places) {
  if (PyArg_ParseTuple(tuple, format, places...) == 0) throw PythonError{};
}
template <class... Values>
Reference make_value(const char* format, Values... values) {
  return Reference::own(Py_BuildValue(format, values...));
}

/// A tuple of `convert(item)` for each item.
template <class Range, class Convert>
Reference make_tuple_of(const Range& items, const Convert& convert) {
  Reference tuple = Reference::own(PyTuple_New(std::ssize(items)));
  Py_ssize_t index = 0;
  for (const auto& item : items) PyTuple_SetItem(tuple.get(), index++, convert(item).release());
  return tuple;
}

inline Reference make_integer(int64_t value) { return Reference::own(PyLong_FromLongLong(value)); }

/// A capsule that owns a copy of the value. `name` must be a constant.
template <class Value>
Reference make_capsule(Value value, const char* name) {
  const auto destroy = [](PyObject* capsule) {
    delete static_cast<Value*>(PyCapsule_GetPointer(capsule, PyCapsule_GetName(capsule)));
  };
  return Reference::own(PyCapsule_New(new Value(std::move(value)), name, destroy));
}

template <class Value>
Value& content_of(PyObject* capsule, const char* name) {
  auto* value = static_cast<Value*>(PyCapsule_GetPointer(capsule, name));
  if (value == nullptr) throw PythonError{};
  return *value;
}

/// Makes a function of the module from one that takes the tuple of its arguments.
template <Reference (*body)(PyObject* arguments)>
constexpr PyMethodDef function(const char* name) {
  const PyCFunction entry = [](PyObject* /*module*/, PyObject* arguments) {
    return guarded([&] { return body(arguments); });
  };
  return {name, entry, METH_VARARGS, nullptr};
}

}  // namespace tilec::python
