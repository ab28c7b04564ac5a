// The module `tilec._native`, and what its parts share.

#include "tools/python/native/python.h"

#include "tilec/runtime/fault.h"
#include "tilec/support/error.h"

namespace tilec::python {
namespace {

void raise_as(const char* class_name, const char* message) {
  try {
    PyErr_SetObject(imported("tilec._errors", class_name).get(), make_text(message).get());
  } catch (const PythonError&) {
    // That failure is reported instead.
    return;
  }
}

}  // namespace

Reference make_text(std::string_view text) {
  return Reference::own(PyUnicode_DecodeUTF8(text.data(), static_cast<Py_ssize_t>(text.size()), "surrogateescape"));
}

std::string text_of(PyObject* text) {
  const Reference bytes = Reference::own(PyUnicode_AsEncodedString(text, "utf-8", "surrogateescape"));
  return {PyBytes_AsString(bytes.get()), static_cast<size_t>(PyBytes_Size(bytes.get()))};
}

Reference imported(const char* module, const char* name) {
  return Reference::own(PyObject_GetAttrString(Reference::own(PyImport_ImportModule(module)).get(), name));
}

void raise_in_python() noexcept {
  try {
    throw;
  } catch (const PythonError&) {
    return;
  } catch (const Fault& fault) {
    raise_as("Fault", fault.what());
  } catch (const Diagnostic& mistake) {
    raise_as("Diagnostic", mistake.what());
  } catch (const UsageError& misuse) {
    raise_as("UsageError", misuse.what());
  } catch (const Unavailable& missing) {
    raise_as("Unavailable", missing.what());
  } catch (const Inconclusive& unknown) {
    raise_as("Unavailable", unknown.what());
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& bug) {
    raise_as("InternalError", bug.what());
  } catch (...) {
    raise_as("InternalError", "an exception of an unknown kind");
  }
}

}  // namespace tilec::python

PyMODINIT_FUNC PyInit__native() {
  using namespace tilec::python;
  static PyModuleDef definition{PyModuleDef_HEAD_INIT, "tilec._native", "The compiled part of Tilec's package.", -1};
  return guarded([] {
    Reference module = Reference::own(PyModule_Create(&definition));
    for (const auto add : {add_passes, add_tuning, add_tracing, add_programs, add_kernels, add_calls, add_debugger,
                           add_command, add_metal})
      add(module.get());
    return module;
  });
}
