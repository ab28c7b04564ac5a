#include "tilec/debug/bisect.h"

#include <cstring>

#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "src/support/shell_words.h"
#include "tilec/ir/printer.h"
#include "tools/tilec/execution.h"

namespace tilec::cli {
namespace {

struct Bisection {
  explicit Bisection(const Options& options) {
    const Target target = prepare(options);
    const Inputs inputs = read_inputs(options);
    const Module module = load_kernel(options, target, inputs);
    context = make_pass_context(module, target);
    checks = {.rtol = options.rtol, .atol = options.atol, .seed = options.seed};
    arguments = make_arguments(module, inputs, options.seed, &checks.placeholders);
    for (const std::string& request : options.insert_passes)
      checks.on_trial.push_back(request.substr(0, request.rfind('@')));
    if (options.max_steps > 0) checks.max_steps = options.max_steps;
    checks.run_generated = generated_code_runner(compile_options(options, target));
    const std::vector<Pass> pipeline = make_pipeline(target, {.insert_passes = options.insert_passes});
    finding = bisect(module, pipeline, context, arguments, options.skip_passes, checks);
  }

  ExitStatus report() const {
    fmt::print("{}", verdict_of(finding));
    if (finding.kind == Finding::Kind::Agrees) return kDone;
    std::fflush(stdout);
    fmt::print(stderr, "{}\n", finding.report);
    return finding.kind == Finding::Kind::Inconclusive ? kUndecided : kFound;
  }

  PassContext context;
  Arguments arguments;
  CheckOptions checks;
  Finding finding;
};

}  // namespace

std::function<void(const Module&, const Arguments&)> generated_code_runner(const CompileOptions& options) {
  const CompileOptions native{.target = options.target,
                              .device = options.device,
                              .pass_configs = options.pass_configs,
                              .compile_flags = options.compile_flags};
  return [native](const Module& lowered, const Arguments& arguments) {
    backend_of(target_for(native)).open_device_at(native.device);  // which fails sooner than building does
    const Kernel kernel = compile(lowered, native);
    const Arguments results = run_once(kernel, upload(kernel, arguments), arguments);
    for (size_t n = 0; n < results.size(); ++n) {
      if (!kernel.parameters()[n].written) continue;
      const auto& result = std::get<Tensor>(results[n]);
      std::memmove(std::get<Tensor>(arguments[n]).data(), result.data(), result.span_bytes());
    }
  };
}

std::string verdict_of(const Finding& finding) {
  if (finding.kind == Finding::Kind::Agrees) return fmt::format("every pass keeps the result\n{}\n", finding.coverage);
  if (finding.blames_pass()) return fmt::format("first bad pass: {}\n", finding.pass.name);
  if (finding.kind == Finding::Kind::BadProgram) return "the program faults before any pass\n";
  return finding.coverage.empty() ? "undecided\n" : fmt::format("undecided\n{}\n", finding.coverage);
}

ExitStatus bisect_command(const Options& options) { return Bisection(options).report(); }

ExitStatus reduce_command(const Options& options) {
  const Bisection bisection(options);
  const ExitStatus status = bisection.report();
  if (!bisection.finding.blames_pass() || bisection.finding.pass.name == kCodeGeneration) return status;
  const std::string text =
      to_script(reduce(bisection.finding, bisection.context, bisection.arguments, bisection.checks));
  write_output(options, text);
  std::vector<std::string> replay{"tilec", "opt", (options.output.starts_with('-') ? "./" : "") + options.output,
                                  "--target", bisection.context.target.str()};
  for (const std::string& plugin : options.plugins) replay.insert(replay.end(), {"--plugin", plugin});
  fmt::print("{} has {} lines; to replay it: {} --passes {}\n", options.output, std::ranges::count(text, '\n'),
             join_for_shell(replay), quoted_for_shell(bisection.finding.pass.name));
  return status;
}

}  // namespace tilec::cli
