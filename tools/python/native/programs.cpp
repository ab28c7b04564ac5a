// Programs as Python holds them: their text, their equality, and loading them.

#include "tools/python/native/python.h"

#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"
#include "tilec/script/load.h"

namespace tilec::python {
namespace {

constexpr const char* kProgram = "tilec.Program";

PyObject* script(PyObject* /*module*/, PyObject* program) {
  return guarded([&] { return make_text(to_script(module_of(program))); });
}

PyObject* json(PyObject* /*module*/, PyObject* program) {
  return guarded([&] { return make_text(save_json(module_of(program))); });
}

PyObject* from_json(PyObject* /*module*/, PyObject* text) {
  return guarded([&] { return make_program(load_source(text_of(text), {}, "program.json").module); });
}

PyObject* hash(PyObject* /*module*/, PyObject* program) {
  return guarded(
      [&] { return Reference::own(PyLong_FromUnsignedLongLong(structural_hash(entry_of(module_of(program))))); });
}

PyObject* same(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    PyObject* a = nullptr;
    PyObject* b = nullptr;
    if (PyArg_ParseTuple(arguments, "OO", &a, &b) == 0) throw PythonError{};
    return Reference::own(PyBool_FromLong(structural_equal(entry_of(module_of(a)), entry_of(module_of(b))) ? 1 : 0));
  });
}

}  // namespace

Reference make_program(const Module& module) {
  const auto destroy = [](PyObject* capsule) { delete static_cast<Module*>(PyCapsule_GetPointer(capsule, kProgram)); };
  return Reference::own(PyCapsule_New(new Module(module), kProgram, destroy));
}

bool is_program(PyObject* object) { return PyCapsule_IsValid(object, kProgram) != 0; }

const Module& module_of(PyObject* program) {
  const auto* module = static_cast<Module*>(PyCapsule_GetPointer(program, kProgram));
  if (module == nullptr) throw PythonError{};
  return *module;
}

void add_programs(PyObject* module) {
  static PyMethodDef functions[] = {{"script", script, METH_O, nullptr},
                                    {"to_json", json, METH_O, nullptr},
                                    {"from_json", from_json, METH_O, nullptr},
                                    {"structural_hash", hash, METH_O, nullptr},
                                    {"structural_equal", same, METH_VARARGS, nullptr},
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
