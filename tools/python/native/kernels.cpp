// Compiling programs and files to kernels, and what Python needs to know of a kernel.

#include "tools/python/native/arguments.h"

#include <cstdio>
#include <mutex>

#include "src/driver/lowering.h"
#include "src/runtime/argument_kinds.h"
#include "src/runtime/host_tensors.h"
#include "tilec/c_api.h"
#include "tilec/driver/jit.h"
#include "tilec/ir/rewrite.h"

namespace tilec::python {
namespace {

constexpr const char* kKernel = "tilec.Kernel";
constexpr const char* kFile = "tilec.File";

/// Collects warnings from any thread, each once.
class Warnings {
 public:
  static std::shared_ptr<Warnings> of(CompileOptions& options) {
    auto warnings = std::make_shared<Warnings>();
    options.warn = [warnings](const std::string& text) {
      const std::scoped_lock lock(warnings->mutex_);
      if (std::ranges::count(warnings->texts_, text) == 0) warnings->texts_.push_back(text);
    };
    return warnings;
  }

  /// Runs `work` without the interpreter's lock. Even if it throws, the new warnings are added to the list.
  template <class Work>
  auto during(PyObject* list, const Work& work) {
    try {
      auto result = unlocked(work);
      hand_over(list);
      return result;
    } catch (...) {
      hand_over(list);
      throw;
    }
  }

 private:
  void hand_over(PyObject* list) {
    const std::scoped_lock lock(mutex_);
    while (handed_over_ < texts_.size()) PyList_Append(list, make_text(texts_[handed_over_++]).get());
  }

  std::mutex mutex_;
  std::vector<std::string> texts_;
  size_t handed_over_ = 0;
};

struct File {
  JitKernel jit;
  std::shared_ptr<Warnings> warnings;
};

/// For the functions that take (program, options, warnings).
template <class Work>
auto compiling(PyObject* arguments, const Work& work) {
  PyObject* program = nullptr;
  PyObject* settings = nullptr;
  PyObject* warnings = nullptr;
  parse(arguments, "OOO!", &program, &settings, &PyList_Type, &warnings);
  CompileOptions options = options_of(settings);
  const Module& module = module_of(program);
  return Warnings::of(options)->during(warnings, [&] { return work(module, options); });
}

Reference compile_kernel(PyObject* arguments) {
  const auto work = [](const Module& module, const CompileOptions& options) { return compile(module, options); };
  return make_capsule(HeldKernel{compiling(arguments, work)}, kKernel);
}

/// Takes a kernel and the names of its 4-bit tensors, and gives one that takes them as int8 too.
Reference with_packed(PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* names = nullptr;
  parse(arguments, "OO", &capsule, &names);
  HeldKernel held{kernel_of(capsule)};
  const std::vector<Parameter>& parameters = held.kernel.parameters();
  for (PyObject* name : Items(names)) {
    const auto found = std::ranges::find(parameters, text_of(name), &Parameter::name);
    if (found != parameters.end() && found->buffer && found->buffer->dtype == DType::UInt8)
      held.packed.push_back(found - parameters.begin());
  }
  return make_capsule(held, kKernel);
}

Reference lower_program(PyObject* arguments) { return make_program(compiling(arguments, lower)); }
Reference source_of(PyObject* arguments) { return make_text(compiling(arguments, emit_source)); }

Reference assembly_of(PyObject* arguments) {
  return make_text(compiling(arguments, [](const Module& module, const CompileOptions& options) {
    return build(module, Artifact::Assembly, options);
  }));
}

Reference full_target(PyObject* arguments) {
  const char* name = nullptr;
  int device = 0;
  parse(arguments, "si", &name, &device);
  return make_text(target_for({.target = name, .device = device}).str());
}

Reference load(PyObject* arguments) {
  PyObject* path = nullptr;
  PyObject* kernel = nullptr;
  PyObject* defines = nullptr;
  PyObject* folders = nullptr;
  PyObject* outputs = nullptr;
  PyObject* settings = nullptr;
  parse(arguments, "UUOOOO", &path, &kernel, &defines, &folders, &outputs, &settings);
  LoadOptions load{.kernel = text_of(kernel)};
  for (PyObject* pair : Items(defines))
    load.defines.emplace_back(text_of(PyTuple_GetItem(pair, 0)), text_of(PyTuple_GetItem(pair, 1)));
  for (PyObject* folder : Items(folders)) load.include_dirs.push_back(text_of(folder));
  CompileOptions options = options_of(settings);
  for (PyObject* position : Items(outputs)) {
    if (!options.out_idx) options.out_idx.emplace();
    if (PyArg_Parse(position, "i", &options.out_idx->emplace_back()) == 0) throw PythonError{};
  }
  const auto warnings = Warnings::of(options);
  return make_capsule(File{JitKernel(text_of(path), load, options), warnings}, kFile);
}

Reference specialize(PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* objects = nullptr;
  PyObject* warnings = nullptr;
  parse(arguments, "OOO!", &capsule, &objects, &PyList_Type, &warnings);
  const File& file = content_of<File>(capsule, kFile);
  const std::vector<Given> given = read_arguments(objects);
  const auto work = [&] { return file.jit.kernel_for(values_of(given)); };
  return make_capsule(HeldKernel{file.warnings->during(warnings, work)}, kKernel);
}

/// Each as a `tilec._calls.Size`. `variables` has those that have been given a label.
Reference sizes_of(const Exprs& sizes, std::vector<const Node*>& variables) {
  return make_tuple_of(sizes, [&](const Expr& size) {
    if (const auto constant = constant_of(size)) return make_integer(*constant);
    if (size.as<VarNode>() == nullptr) return Reference::share(Py_None);
    const auto label = std::ranges::find(variables, size.get()) - variables.begin();
    if (label == std::ssize(variables)) variables.push_back(size.get());
    return make_text(std::to_string(label));
  });
}

bool sizes_a_tensor(const Var& scalar, const std::vector<Parameter>& parameters) {
  bool found = false;
  for (const Parameter& parameter : parameters) {
    if (!parameter.buffer) continue;
    for (const Exprs* sizes : {&parameter.buffer->shape, &parameter.buffer->strides}) {
      for (const Expr& size : *sizes)
        for_each<VarNode>(size, [&](const VarNode&, const Object& var) { found = found || var.same_as(scalar); });
    }
  }
  return found;
}

/// The fields of `tilec._calls.Parameter` for each parameter, the positions of the outputs, and the device.
Reference describe(PyObject* arguments) {
  const Kernel& kernel = kernel_of(PyTuple_GetItem(arguments, 0));
  std::vector<const Node*> variables;
  const Reference parameters = make_tuple_of(kernel.parameters(), [&](const Parameter& each) {
    const Buffer& buffer = each.buffer;
    return make_value("(NNNNii)", make_text(each.name).release(),
                      make_text(name_of(buffer ? buffer->dtype : each.var.dtype())).release(),
                      buffer ? sizes_of(buffer->shape, variables).release() : Py_NewRef(Py_None),
                      sizes_of(buffer ? buffer->strides : Exprs(), variables).release(), int{each.written},
                      int{!buffer && sizes_a_tensor(each.var, kernel.parameters())});
  });
  const DLDevice device = place_for_callers(kernel.device());
  return make_value("(ON(ii))", parameters.get(), make_tuple_of(kernel.outputs(), make_integer).release(),
                    static_cast<int>(device.device_type), device.device_id);
}

Reference make_layout(DType dtype, const Extents& shape, const Extents& strides, DLDevice device) {
  return make_value("(NNN(ii))", make_text(name_of(dtype)).release(), make_tuple_of(shape, make_integer).release(),
                    make_tuple_of(strides, make_integer).release(), static_cast<int>(device.device_type),
                    device.device_id);
}

Reference layout_of(PyObject* arguments) {
  PyObject* object = nullptr;
  Py_ssize_t position = 0;
  parse(arguments, "On", &object, &position);
  const Given given = read_argument(object, position);
  if (!given.is_tensor()) return Reference::share(Py_None);
  const Tensor tensor = Tensor::borrow(given.tensor);
  return make_layout(tensor.dtype(), tensor.shape(), tensor.strides(), tensor.device());
}

/// Takes a kernel and all its arguments, with None for each output.
Reference layouts_at(PyObject* arguments) {
  PyObject* capsule = nullptr;
  PyObject* objects = nullptr;
  PyObject* positions = nullptr;
  parse(arguments, "OOO", &capsule, &objects, &positions);
  const Kernel& kernel = kernel_of(capsule);
  Arguments values = values_of(held_kernel_of(capsule).taking(read_arguments(objects)));
  values.resize(kernel.parameters().size());
  check_kinds_given(kernel.parameters(), values);
  HostValues sizes = solve_sizes(kernel.parameters(), values);
  std::vector<Buffer> buffers;
  for (PyObject* position : Items(positions))
    buffers.push_back(kernel.parameters().at(PyLong_AsSize_t(position)).buffer);
  return make_tuple_of(buffers, [&](const Buffer& buffer) {
    const Extents shape = sizes.evaluate(buffer->shape);
    const Extents strides = sizes.choose_strides(buffer);
    Tensor::span_bytes(buffer->dtype, shape, strides);
    return make_layout(buffer->dtype, shape, strides, place_for_callers(kernel.device()));
  });
}

}  // namespace

const HeldKernel& held_kernel_of(PyObject* kernel) { return content_of<HeldKernel>(kernel, kKernel); }

CompileOptions options_of(PyObject* options) {
  const char* target = nullptr;
  int device = 0;
  int engine = 0;
  int use_cache = 0;
  parse(options, "siip", &target, &device, &engine, &use_cache);
  const auto print = [](std::string_view line) {
    std::fprintf(stdout, "%.*s\n", static_cast<int>(line.size()), line.data());
    std::fflush(stdout);
  };
  return {.target = target,
          .engine = static_cast<Engine>(engine),
          .device = device,
          .use_cache = use_cache != 0,
          .interpreter = {.print = print}};
}

void add_kernels(PyObject* module) {
  static PyMethodDef functions[] = {function<compile_kernel>("compile_kernel"),
                                    function<with_packed>("with_packed"),
                                    function<lower_program>("lower_program"),
                                    function<source_of>("source_of"),
                                    function<assembly_of>("assembly_of"),
                                    function<full_target>("full_target"),
                                    function<load>("load"),
                                    function<specialize>("specialize"),
                                    function<describe>("describe"),
                                    function<layout_of>("layout_of"),
                                    function<layouts_at>("layouts_at"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
  if (PyModule_AddStringConstant(module, "version", tilec_version()) != 0) throw PythonError{};
}

}  // namespace tilec::python
