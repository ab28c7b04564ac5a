// The debugger's subcommands, for a kernel of the running program.

#include "tools/python/native/host_copies.h"

#include "src/driver/lowering.h"
#include "tools/tilec/profile.h"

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

  Explanation explained() const { return explain(module, options, cli::explain_options(module, inputs)); }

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
    CheckOptions checks{.run_generated = cli::generated_code_runner(subject.options)};
    const Arguments values = cli::make_arguments(subject.module, subject.inputs, checks.seed, &checks.placeholders);
    return bisect(subject.module, make_pipeline(target, subject.options),
                  context_for(subject.module, target, subject.options), values, {}, checks);
  });
  const std::string text = cli::verdict_of(finding) + (finding.kind == Finding::Kind::Agrees ? "" : finding.report);
  return make_value("(iNN)", static_cast<int>(finding.kind),
                    make_text(finding.blames_pass() ? finding.pass.name : "").release(), make_text(text).release());
}

/// Gives the text and the JSON.
Reference explain_kernel(PyObject* arguments) {
  const Subject subject(arguments);
  const Explanation explanation = unlocked([&] { return subject.explained(); });
  return make_value("(NN)", make_text(render_text(explanation)).release(),
                    make_text(render_json(explanation)).release());
}

/// Gives the page and its summary.
Reference report_kernel(PyObject* arguments) {
  const Subject subject(arguments);
  const Trace trace = unlocked([&] { return cli::explained_trace(subject.module, subject.options, subject.inputs); });
  return make_value("(NN)", make_text(render_html(trace)).release(), make_text(render_summary(trace)).release());
}

/// Gives the text, the JSON and the page.
Reference profile_kernel(PyObject* arguments) {
  const Subject subject(arguments);
  const cli::Profile profile =
      unlocked([&] { return cli::profile(subject.module, subject.options, subject.inputs, 0); });
  Trace trace = unlocked([&] { return cli::explained_trace(subject.module, subject.options, subject.inputs); });
  trace.profile = render_json(profile);
  return make_value("(NNN)", make_text(render_text(profile)).release(), make_text(trace.profile).release(),
                    make_text(render_html(trace)).release());
}

}  // namespace

void add_debugger(PyObject* module) {
  static PyMethodDef functions[] = {function<bisect_kernel>("bisect"),
                                    function<explain_kernel>("explain"),
                                    function<report_kernel>("report"),
                                    function<profile_kernel>("profile"),
                                    {}};
  if (PyModule_AddFunctions(module, functions) != 0) throw PythonError{};
}

}  // namespace tilec::python
