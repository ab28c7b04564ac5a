#include "tilec/debug/bisect.h"

#include "src/debug/run_pass.h"
#include "src/pass/pass_names.h"
#include "src/support/errors.h"
#include "tilec/ir/verifier.h"
#include "tilec/pass/manager.h"

namespace tilec {
namespace {

Finding find_first_failure(Module module, std::vector<Pass> pipeline, const std::vector<std::string>& skipped,
                           const PassContext& context, StageChecker checker) {
  for (const std::string& name : skipped) skip_pass(pipeline, name);
  for (const Pass& pass : pipeline) {
    Finding finding = run_and_check(pass, module, context, checker);
    if (finding.kind != Finding::Kind::Agrees) return finding;
  }
  Finding finding = checker.catch_up();
  if (finding.kind == Finding::Kind::Agrees) finding = checker.check_generated_code();
  return finding.kind != Finding::Kind::Agrees ? finding : checker.conclusion();
}

/// Moves the blame to another pass. `finding.pass` still runs what shows the failure.
Finding blame_instead(Finding finding, const std::string& name, std::string_view reason) {
  finding.report = fmt::format("{} {}, this shows after {}:\n{}", name, reason, finding.pass.name, finding.report);
  finding.pass.name = name;
  return finding;
}

}  // namespace

Finding run_and_check(const Pass& pass, Module& module, PassContext context, StageChecker& checker) {
  const auto crash = [&](const std::exception& failure) {
    const Finding earlier = checker.catch_up();
    return earlier.blames_pass() ? earlier : Finding{Finding::Kind::Crash, failure.what(), pass, module};
  };
  Module result;
  try {
    result = run_pass(pass, module, context);
  } catch (const Diagnostic&) {
    if (Finding earlier = checker.catch_up(); earlier.blames_pass()) return earlier;
    throw;
  } catch (const std::exception& failure) {
    return crash(failure);
  }
  try {
    verify(result);
  } catch (const Diagnostic& breach) {
    return crash(breach);
  }
  if (pass.skippable && !checker.meets_assumptions(result)) {
    checker.leave_out(pass);
    return {};
  }
  module = result;
  return checker.check(pass, module);
}

Finding bisect(const Module& module, const std::vector<Pass>& pipeline, const PassContext& context,
               const Arguments& arguments, const std::vector<std::string>& skipped, const CheckOptions& options) {
  verify(module);
  StageChecker checker(draw_input_sets(module, arguments, options.placeholders, options.seed), context.target, options);
  if (Finding baseline = checker.start({module}); baseline.kind != Finding::Kind::Agrees) return baseline;
  Finding finding = find_first_failure(module, pipeline, skipped, context, checker);
  if (!finding.blames_pass()) return finding;

  for (const std::string& name : skipped) {
    std::vector<std::string> others = skipped;
    std::erase(others, name);
    if (!find_first_failure(module, pipeline, others, context, checker).blames_pass())
      return blame_instead(finding, name, "was skipped; without it");
  }
  // Later stages are checked more strictly: in tile form, for one, no copy needs waiting for.
  const bool is_stricter =
      finding.pass.gives || is_called(finding.pass, kBarrierPass) || is_called(finding.pass, kGlobalBarrierPass);
  if (finding.kind != Finding::Kind::Fault || !is_stricter) return finding;
  for (const std::string& name : options.on_trial) {
    std::vector<Pass> others = pipeline;
    std::erase_if(others, [&](const Pass& pass) { return pass.name == name; });
    if (name != finding.pass.name && !find_first_failure(module, others, skipped, context, checker).blames_pass())
      return blame_instead(finding, name, "leaves a fault that its own stage does not show; with it");
  }
  return finding;
}

}  // namespace tilec
