#include "tilec/debug/bisect.h"

#include "src/debug/run_pass.h"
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
  return {};
}

}  // namespace

Finding run_and_check(const Pass& pass, Module& module, PassContext context, StageChecker& checker) {
  const auto crash = [&](const std::exception& failure) {
    return Finding{Finding::Kind::Crash, failure.what(), pass, module};
  };
  Module result;
  try {
    result = run_pass(pass, module, context);
  } catch (const Diagnostic&) {
    throw;
  } catch (const std::exception& failure) {
    return crash(failure);
  }
  try {
    verify(result);
  } catch (const Diagnostic& breach) {
    return crash(breach);
  }
  if (pass.skippable && !checker.meets_assumptions(result)) return {};
  module = result;
  return checker.check(pass, module);
}

Finding bisect(const Module& module, const std::vector<Pass>& pipeline, const PassContext& context,
               const Arguments& arguments, const std::vector<std::string>& skipped, const CheckOptions& options) {
  verify(module);
  StageChecker checker(arguments, context.target, options);
  if (Finding baseline = checker.start(module); baseline.kind != Finding::Kind::Agrees) return baseline;
  Finding finding = find_first_failure(module, pipeline, skipped, context, checker);
  if (!finding.blames_pass()) return finding;

  for (const std::string& name : skipped) {
    std::vector<std::string> others = skipped;
    std::erase(others, name);
    if (find_first_failure(module, pipeline, others, context, checker).kind != Finding::Kind::Agrees) continue;
    finding.report =
        fmt::format("{} was skipped; without it, this shows after {}:\n{}", name, finding.pass.name, finding.report);
    finding.pass.name = name;
    break;
  }
  return finding;
}

}  // namespace tilec
