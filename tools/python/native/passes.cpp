// Targets, single passes and their diffs, for tilec.transform and tilec.utils.

#include "src/support/errors.h"
#include "src/support/files.h"
#include "src/support/pass_options.h"
#include "tilec/diff/text_diff.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/verifier.h"
#include "tilec/pass/registry.h"
#include "tilec/pass/tracing.h"
#include "tools/python/native/helpers.h"

namespace tilec::python {
namespace {

Reference describe_target(PyObject* arguments) {
  PyObject* name = nullptr;
  parse(arguments, "O", &name);
  const Target target = resolve_target(text_of(name));
  return Reference::own(Py_BuildValue("ssnnn", target.kind.c_str(), target.arch.c_str(), target.warp_size,
                                      target.max_threads, target.max_shared_bytes));
}

Reference pass_options(PyObject* /*nothing*/) {
  return make_tuple_of(pass_config_members(), [](const auto& member) {
    return make_value("OO", make_text(member.first).get(), make_text(member.second).get());
  });
}

Reference pass_names(PyObject* /*nothing*/) {
  initialize();
  return make_tuple_of(all_passes(),
                       [](const Pass& pass) { return make_text(pass.name.substr(0, pass.name.find('('))); });
}

/// With no instrument, since Python's side of the hook watches these.
Reference run_one_pass(PyObject* arguments) {
  PyObject* program = nullptr;
  const char* spelling = nullptr;
  const char* target = nullptr;
  parse(arguments, "Oss", &program, &spelling, &target);
  PassContext context = make_pass_context(module_of(program), resolve_target(target));
  const Module result = run_pass(make_pass(spelling), module_of(program), context);
  verify(result);
  return make_program(result);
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

Reference with_attribute(PyObject* arguments) {
  PyObject* program = nullptr;
  const char* name = nullptr;
  PyObject* value = nullptr;
  parse(arguments, "OsO", &program, &name, &value);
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
}

/// A tensor stays if it gives a run-time size, and all stay if outputs are named by their positions.
Reference without_unused_tensors(PyObject* arguments) {
  PyObject* program = nullptr;
  parse(arguments, "O", &program);
  const Module& module = module_of(program);
  PrimFuncNode func = *entry_of(module);
  if (func.attrs.get(kOutIdxAttr) || module->functions.size() > 1) return Reference::share(program);
  std::erase_if(func.buffer_map, [&](const auto& entry) {
    const Buffer& tensor = entry.second;
    const auto is_fixed = [](const Expr& size) { return constant_of(size).has_value(); };
    const auto is_use = [&](const Object& node) {
      return node.same_as(tensor->data) || (node.as<BufferNode>() && node.as<BufferNode>()->data.same_as(tensor->data));
    };
    if (!std::ranges::all_of(tensor->shape, is_fixed) || !std::ranges::all_of(tensor->strides, is_fixed)) return false;
    if (contains(func.body, is_use)) return false;
    std::erase_if(func.params, [&](const Var& param) { return param.same_as(entry.first); });
    return true;
  });
  const Module result = make_module(PrimFunc(std::move(func), entry_of(module).span()), module->entry);
  verify(result);
  return make_program(result);
}

Reference diff(PyObject* arguments) {
  const char* before = nullptr;
  const char* after = nullptr;
  int context = 0;
  int colour = 0;
  parse(arguments, "ssip", &before, &after, &context, &colour);
  return make_text(unified_diff(diff_lines(before, after), {.context = std::max(context, 0), .colour = colour != 0}));
}

/// write_report(path, input, pairs of a pass's name and its result, context)
Reference write_report(PyObject* arguments) {
  const char* path = nullptr;
  const char* input = nullptr;
  PyObject* stages = nullptr;
  int context = 0;
  parse(arguments, "ssO!i", &path, &input, &PyTuple_Type, &stages, &context);
  Trace trace{.input = input};
  for (Py_ssize_t n = 0; n < PyTuple_Size(stages); ++n) {
    const char* name = nullptr;
    const char* text = nullptr;
    parse(PyTuple_GetItem(stages, n), "ss", &name, &text);
    trace.stages.push_back({name, text});
  }
  write_file_atomically(path, render_html(trace, {std::max(context, 0)}));
  return Reference::share(Py_None);
}

Reference set_pass_diff_hook(PyObject* arguments) {
  PyObject* is_installed = nullptr;
  parse(arguments, "O", &is_installed);
  is_installed == Py_True ? install_pass_diff_hook() : uninstall_pass_diff_hook();
  return Reference::share(Py_None);
}

}  // namespace

void add_passes(PyObject* module) {
  static PyMethodDef functions[] = {function<describe_target>("describe_target"),
                                    function<pass_options>("pass_options"),
                                    function<pass_names>("pass_names"),
                                    function<run_one_pass>("run_pass"),
                                    function<with_attribute>("with_attribute"),
                                    function<without_unused_tensors>("without_unused_tensors"),
                                    function<diff>("unified_diff"),
                                    function<write_report>("write_report"),
                                    function<set_pass_diff_hook>("set_pass_diff_hook"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
