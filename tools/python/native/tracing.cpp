// CPython as the host of the evaluator: items to objects and back.

#include "tools/python/native/python.h"

#include "src/script/host/host.h"
#include "tilec/driver/compile.h"

namespace tilec::python {
namespace {

namespace host = script::host;
using host::Item;
using KeptPointer = std::shared_ptr<host::Kept>;

constexpr const char* kKept = "tilec.Kept";
constexpr int kDeepestTuple = 200;

class HeldObject final : public host::Object {
 public:
  explicit HeldObject(Reference object) : object_(std::move(object)) {}
  const void* identity() const override { return object_.get(); }
  const Reference& object() const { return object_; }

 private:
  Reference object_;
};

Item held(PyObject* object) {
  return {std::shared_ptr<host::Object>(std::make_shared<HeldObject>(Reference::share(object)))};
}

/// An integer that fits neither int64 nor uint64 stays an object.
Item integer_item(PyObject* object) {
  int overflow = 0;
  const long long value = PyLong_AsLongLongAndOverflow(object, &overflow);
  if (overflow == 0) return {Item::Int{value}};
  const unsigned long long large = PyLong_AsUnsignedLongLong(object);
  if (PyErr_Occurred() == nullptr) return {Item::Int{large}};
  PyErr_Clear();
  return held(object);
}

Item to_item(PyObject* object, int depth = 0) {
  if (object == Py_None) return {};
  if (PyBool_Check(object)) return {object == Py_True};
  if (PyLong_CheckExact(object)) return integer_item(object);
  if (PyFloat_CheckExact(object)) return {PyFloat_AsDouble(object)};
  if (PyUnicode_CheckExact(object)) return {text_of(object)};
  if (is_program(object)) return {module_of(object)};
  if (PyCapsule_IsValid(object, kKept) != 0) return {*static_cast<KeptPointer*>(PyCapsule_GetPointer(object, kKept))};
  if (!PyTuple_CheckExact(object) || depth > kDeepestTuple) return held(object);
  host::Items items;
  for (Py_ssize_t i = 0; i < PyTuple_Size(object); ++i) items.push_back(to_item(PyTuple_GetItem(object, i), depth + 1));
  return {std::move(items)};
}

Reference to_object(const Item& item);

Reference convert(std::monostate /*none*/) { return Reference::share(Py_None); }
Reference convert(bool flag) { return Reference::share(flag ? Py_True : Py_False); }
Reference convert(double real) { return Reference::own(PyFloat_FromDouble(real)); }
Reference convert(const std::string& text) { return make_text(text); }
Reference convert(const Module& module) { return make_program(module); }
Reference convert(const std::shared_ptr<host::Object>& object) { return static_cast<HeldObject&>(*object).object(); }

Reference convert(Item::Int whole) {
  if (whole == static_cast<long long>(whole)) return Reference::own(PyLong_FromLongLong(static_cast<long long>(whole)));
  const Reference high = Reference::own(PyNumber_Lshift(convert(whole >> 64).get(), convert(Item::Int{64}).get()));
  const Reference low = Reference::own(PyLong_FromUnsignedLongLong(static_cast<unsigned long long>(whole)));
  return Reference::own(PyNumber_Or(high.get(), low.get()));
}

Reference convert(const host::Items& items) {
  Reference tuple = Reference::own(PyTuple_New(std::ssize(items)));
  for (Py_ssize_t i = 0; i < std::ssize(items); ++i) PyTuple_SetItem(tuple.get(), i, to_object(items[i]).release());
  return tuple;
}

Reference convert(const KeptPointer& kept) {
  const auto destroy = [](PyObject* capsule) {
    delete static_cast<KeptPointer*>(PyCapsule_GetPointer(capsule, kKept));
  };
  return Reference::own(PyCapsule_New(new KeptPointer(kept), kKept, destroy));
}

Reference to_object(const Item& item) {
  return std::visit([](const auto& content) { return convert(content); }, item.content);
}

/// Takes the exception out of Python's error indicator, with its traceback.
host::Exception pending_exception() {
  PyObject* type = nullptr;
  PyObject* value = nullptr;
  PyObject* traceback = nullptr;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback != nullptr) PyException_SetTraceback(value, traceback);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return {std::make_shared<HeldObject>(Reference::own(value))};
}

class CPython final : public host::Python {
 public:
  Item ask(std::string_view function, const host::Items& arguments) override {
    try {
      if (!bridge_) bridge_ = Reference::own(PyImport_ImportModule("tilec._bridge"));
      const Reference callee = Reference::own(PyObject_GetAttr(bridge_.get(), make_text(function).get()));
      return to_item(Reference::own(PyObject_CallObject(callee.get(), convert(arguments).get())).get());
    } catch (const PythonError&) {
      throw pending_exception();
    }
  }

  Target target(std::string_view name) override { return resolve_target(name); }

 private:
  Reference bridge_;
};

/// evaluate(operation, *arguments)
PyObject* evaluate(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    auto items = std::get<host::Items>(to_item(arguments).content);
    const std::string operation = std::get<std::string>(items.at(0).content);
    items.erase(items.begin());
    CPython python;
    try {
      return to_object(host::evaluate(python, operation, items));
    } catch (const host::Exception& raised) {
      PyObject* exception = static_cast<HeldObject&>(*raised.object).object().get();
      PyErr_SetObject(reinterpret_cast<PyObject*>(Py_TYPE(exception)), exception);
      throw PythonError{};
    }
  });
}

}  // namespace

void add_tracing(PyObject* module) {
  static PyMethodDef functions[] = {{"evaluate", evaluate, METH_VARARGS, nullptr}, {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
