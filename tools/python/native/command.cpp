// `python -m tilec`: the command, with Python running the files.

#include "tools/python/native/helpers.h"

#include "tools/tilec/options.h"

namespace tilec::python {
namespace {

/// A failure whose whole report Python has written.
class Reported final : public Diagnostic {
 public:
  explicit Reported(std::string report) : Diagnostic({}, report), report_(std::move(report)) {}
  const char* what() const noexcept override { return report_.c_str(); }

 private:
  std::string report_;
};

/// `loader` gives a program and the files that were read, or else a report.
Loaded load_with(PyObject* loader, const std::string& path, const LoadOptions& options) {
  if (!path.ends_with(".py")) return load_file(path, options);
  const Reference defines = make_tuple_of(options.defines, [](const auto& define) {
    return make_value("(NN)", make_text(define.first).release(), make_text(define.second).release());
  });
  const Reference inputs = make_tuple_of(options.inputs, [](const auto& input) {
    const auto& [dtype, shape, strides] = input.second;
    return make_value("(N(NNN))", make_text(input.first).release(), make_text(name_of(dtype)).release(),
                      make_tuple_of(shape, make_integer).release(), make_tuple_of(strides, make_integer).release());
  });
  const Reference result = Reference::own(
      PyObject_CallFunction(loader, "NNOONN", make_text(path).release(), make_text(options.kernel).release(),
                            defines.get(), inputs.get(), make_tuple_of(options.include_dirs, make_text).release(),
                            make_text(options.target ? options.target->str() : "auto").release()));
  if (PyUnicode_Check(result.get())) throw Reported(text_of(result.get()));
  Loaded loaded{module_of(PyTuple_GetItem(result.get(), 0))};
  for (PyObject* file : Items(PyTuple_GetItem(result.get(), 1))) loaded.files_read.push_back(text_of(file));
  return loaded;
}

/// run_command(words, loader, executable) gives the exit status.
Reference run_command(PyObject* arguments) {
  PyObject* texts = nullptr;
  PyObject* loader = nullptr;
  PyObject* executable = nullptr;
  parse(arguments, "OOU", &texts, &loader, &executable);
  std::vector<std::string> words;
  for (PyObject* text : Items(texts)) words.push_back(text_of(text));
  std::vector<const char*> pointers{"tilec"};
  for (const std::string& word : words) pointers.push_back(word.c_str());
  const cli::Host host{"python -m tilec", std::bind_front(load_with, loader), text_of(executable)};
  return make_integer(cli::run_guarded(static_cast<int>(pointers.size()), pointers.data(), host));
}

/// renamed(program, name) has its one function under that name.
Reference renamed(PyObject* arguments) {
  PyObject* program = nullptr;
  PyObject* name = nullptr;
  parse(arguments, "OU", &program, &name);
  const Module& module = module_of(program);
  return make_program(module->functions.size() == 1 ? make_module(entry_of(module), text_of(name)) : module);
}

}  // namespace

void add_command(PyObject* module) {
  static PyMethodDef functions[] = {function<run_command>("run_command"), function<renamed>("renamed"), {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
