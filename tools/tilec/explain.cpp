#include "tilec/driver/explain.h"

#include "src/driver/lowering.h"
#include "src/pass/origin_marks.h"
#include "src/support/errors.h"
#include "src/support/files.h"
#include "tilec/ir/rewrite.h"
#include "tilec/pass/tracing.h"
#include "tools/tilec/common.h"

namespace tilec::cli {

ExplainOptions explain_options(const Module& module, const Inputs& inputs) {
  const std::vector<Parameter> parameters = parameters_of(module);
  ExplainOptions how;
  Arguments given(parameters.size());
  for (size_t n = 0; n < parameters.size(); ++n) {
    if (const auto input = inputs.find(parameters[n].name); input != inputs.end()) given[n] = input->second;
  }
  const HostValues sizes = solve_sizes(parameters, given, /*strides=*/false);
  for (const Parameter& parameter : parameters) {
    for (const Expr& size : parameter.buffer ? parameter.buffer->shape : Exprs()) {
      for_each<VarNode>(size, [&](const VarNode& var, const Object& node) {
        if (sizes.has(node)) how.values[var.name] = sizes.evaluate(Expr(node.get()));
      });
    }
  }
  for (const auto& [name, input] : inputs) {
    if (const auto* scalar = std::get_if<Scalar>(&input)) how.values[name] = *scalar;
  }
  return how;
}

Trace explained_trace(const Module& module, const CompileOptions& options, const Inputs& inputs) {
  const auto recorder = std::make_shared<TraceRecorder>();
  CompileOptions recorded = options;
  recorded.instruments.push_back(recorder);
  recorder->explained(render_json(explain(module, recorded, explain_options(module, inputs))));
  const Target target = target_for(options);
  PassContext marking = context_for(module, target, options);
  marking.configs.set(kMarkOriginsConfig, Expr(1));
  recorder->emitted(backend_of(target).emit_source(lower(module, options), marking));
  return recorder->trace();
}

ExitStatus explain_command(const Options& options) {
  const Target target = prepare(options);
  const Inputs inputs = read_inputs(options);
  const Module module = load_kernel(options, target, inputs);
  const Explanation explanation = explain(module, compile_options(options, target), explain_options(module, inputs));
  fmt::print("{}", options.json ? render_json(explanation) : render_text(explanation));
  if (!options.report.empty())
    write_file_atomically(options.report,
                          render_html(explained_trace(module, compile_options(options, target), inputs)));
  return kDone;
}

}  // namespace tilec::cli
