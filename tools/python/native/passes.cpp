// Targets, single passes and their diffs, for tilec.transform and tilec.utils.

#include "tools/python/native/python.h"

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/pass_options.h"
#include "tilec/diff/text_diff.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/verifier.h"
#include "tilec/pass/registry.h"
#include "tilec/pass/tracing.h"

namespace tilec::python {
namespace {

void parsed(int status) {
  if (status == 0) throw PythonError{};
}

void append(const Reference& list, const Reference& item) {
  if (PyList_Append(list.get(), item.get()) != 0) throw PythonError{};
}

PyObject* describe_target(PyObject* /*module*/, PyObject* name) {
  return guarded([&] {
    const Target target = resolve_target(text_of(name));
    return Reference::own(Py_BuildValue("ssnnn", target.kind.c_str(), target.arch.c_str(), target.warp_size,
                                        target.max_threads, target.max_shared_bytes));
  });
}

PyObject* pass_options(PyObject* /*module*/, PyObject* /*nothing*/) {
  return guarded([] {
    Reference pairs = Reference::own(PyList_New(0));
    for (const auto& [member, key] : pass_config_members())
      append(pairs, Reference::own(PyTuple_Pack(2, make_text(member).get(), make_text(key).get())));
    return pairs;
  });
}

PyObject* pass_names(PyObject* /*module*/, PyObject* /*nothing*/) {
  return guarded([] {
    initialize();
    Reference names = Reference::own(PyList_New(0));
    for (const Pass& pass : all_passes()) append(names, make_text(pass.name.substr(0, pass.name.find('('))));
    return names;
  });
}

/// With no instrument, since Python's side of the hook watches these.
PyObject* run_one_pass(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    PyObject* program = nullptr;
    const char* spelling = nullptr;
    const char* target = nullptr;
    parsed(PyArg_ParseTuple(arguments, "Oss", &program, &spelling, &target));
    PassContext context = make_pass_context(module_of(program), resolve_target(target));
    const Module result = run_pass(make_pass(spelling), module_of(program), context);
    verify(result);
    return make_program(result);
  });
}

Object attribute_of(PyObject* value) {
  if (PyUnicode_Check(value)) return Expr(StringImm{text_of(value)});
  if (PyFloat_Check(value)) return constant(Scalar::from_double(DType::Float64, PyFloat_AsDouble(value)));
  if (!PyLong_Check(value)) throw UsageError("an attribute must be a string or a number");
  const int64_t whole = PyLong_AsLongLong(value);
  if (PyErr_Occurred() != nullptr) throw PythonError{};
  const DType dtype = whole == static_cast<int32_t>(whole) ? DType::Int32 : DType::Int64;
  return constant(Scalar::from_int(PyBool_Check(value) ? DType::Bool : dtype, whole));
}

PyObject* with_attribute(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    PyObject* program = nullptr;
    const char* name = nullptr;
    PyObject* value = nullptr;
    parsed(PyArg_ParseTuple(arguments, "OsO", &program, &name, &value));
    const Module& module = module_of(program);
    const bool is_name = std::string_view(name) == "global_symbol";
    ModuleNode changed{.entry = is_name ? text_of(value) : module->entry};
    for (const auto& entry : module->functions) {
      if (NameMap<PrimFunc>::name_of(entry) != module->entry)
        changed.functions.set(NameMap<PrimFunc>::name_of(entry), entry.second);
    }
    if (changed.functions.get(changed.entry)) throw UsageError("the program has another function of that name");
    const PrimFunc func = entry_of(module);
    changed.functions.set(changed.entry, is_name ? func : with_attr(func, name, attribute_of(value)));
    return make_program(Module(std::move(changed), module.span()));
  });
}

PyObject* diff(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    const char* before = nullptr;
    const char* after = nullptr;
    int context = 0;
    int colour = 0;
    parsed(PyArg_ParseTuple(arguments, "ssip", &before, &after, &context, &colour));
    return make_text(unified_diff(diff_lines(before, after), {.context = std::max(context, 0), .colour = colour != 0}));
  });
}

/// write_report(path, input, pairs of a pass's name and its result, context)
PyObject* write_report(PyObject* /*module*/, PyObject* arguments) {
  return guarded([&] {
    const char* path = nullptr;
    const char* input = nullptr;
    PyObject* stages = nullptr;
    int context = 0;
    parsed(PyArg_ParseTuple(arguments, "ssO!i", &path, &input, &PyTuple_Type, &stages, &context));
    Trace trace{.input = input};
    for (Py_ssize_t n = 0; n < PyTuple_Size(stages); ++n) {
      const char* name = nullptr;
      const char* text = nullptr;
      parsed(PyArg_ParseTuple(PyTuple_GetItem(stages, n), "ss", &name, &text));
      trace.stages.push_back({name, text});
    }
    write_file_atomically(path, render_html(trace, {std::max(context, 0)}));
    return Reference::share(Py_None);
  });
}

PyObject* set_pass_diff_hook(PyObject* /*module*/, PyObject* is_installed) {
  return guarded([&] {
    is_installed == Py_True ? install_pass_diff_hook() : uninstall_pass_diff_hook();
    return Reference::share(Py_None);
  });
}

}  // namespace

void add_passes(PyObject* module) {
  static PyMethodDef functions[] = {{"describe_target", describe_target, METH_O, nullptr},
                                    {"pass_options", pass_options, METH_NOARGS, nullptr},
                                    {"pass_names", pass_names, METH_NOARGS, nullptr},
                                    {"run_pass", run_one_pass, METH_VARARGS, nullptr},
                                    {"with_attribute", with_attribute, METH_VARARGS, nullptr},
                                    {"unified_diff", diff, METH_VARARGS, nullptr},
                                    {"write_report", write_report, METH_VARARGS, nullptr},
                                    {"set_pass_diff_hook", set_pass_diff_hook, METH_O, nullptr},
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
