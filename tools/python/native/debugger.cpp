// The debugger's subcommands, for a kernel of the running program.

#include "tools/python/native/host_copies.h"

#include "src/driver/lowering.h"
#include "src/pass/origin_marks.h"
#include "tilec/pass/tracing.h"
#include "tools/tilec/common.h"

namespace tilec::python {
namespace {

/// From (program, options, names, arguments, stream): a kernel, and its inputs on the host.
struct Subject {
  explicit Subject(PyObject* arguments) {
    PyObject* program = nullptr;
    PyObject* settings = nullptr;
    PyObject* names = nullptr;
    PyObject* objects = nullptr;
    PyObject* stream = nullptr;
    parse(arguments, "OOOOO", &program, &settings, &names, &objects, &stream);
    module = module_of(program);
    options = options_of(settings);
    given = read_arguments(objects);
    copies.emplace(given, stream_of(stream));
    size_t n = 0;
    for (PyObject* name : Items(names)) inputs[text_of(name)] = given.at(n++).value();
  }

  Module module;
  CompileOptions options;
  std::vector<Given> given;
  std::optional<HostCopies> copies;
  cli::Inputs inputs;
};

/// Gives the kind of finding, the pass to blame or "", and the text.
Reference bisect_kernel(PyObject* arguments) {
  const Subject subject(arguments);
  const Finding finding = unlocked([&] {
    const Target target = target_for(subject.options);
    CheckOptions checks;
    const Arguments values = cli::make_arguments(subject.module, subject.inputs, checks.seed, &checks.placeholders);
    return bisect(subject.module, make_pipeline(target, subject.options),
                  context_for(subject.module, target, subject.options), values, {}, checks);
  });
  const std::string text = cli::verdict_of(finding) + (finding.kind == Finding::Kind::Agrees ? "" : finding.report);
  return make_value("(iNN)", static_cast<int>(finding.kind),
                    make_text(finding.blames_pass() ? finding.pass.name : "").release(), make_text(text).release());
}

Reference explain_kernel(PyObject* arguments) {
  const Subject subject(arguments);
  return make_text(unlocked([&] { return cli::explanation_of(subject.module, subject.options, subject.inputs, 0); }));
}

/// Gives the page and its summary.
Reference report_kernel(PyObject* arguments) {
  Subject subject(arguments);
  const auto recorder = std::make_shared<TraceRecorder>();
  subject.options.instruments.push_back(recorder);
  {
    const Unlocked others_run;
    const Target target = target_for(subject.options);
    const Module lowered = lower(subject.module, subject.options);
    PassContext marking = context_for(subject.module, target, subject.options);
    marking.configs.set(kMarkOriginsConfig, Expr(1));
    recorder->emitted(backend_of(target).emit_source(lowered, marking));
  }
  return make_value("(NN)", make_text(render_html(recorder->trace())).release(),
                    make_text(render_summary(recorder->trace())).release());
}

}  // namespace

void add_debugger(PyObject* module) {
  static PyMethodDef functions[] = {
      function<bisect_kernel>("bisect"), function<explain_kernel>("explain"), function<report_kernel>("report"), {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
