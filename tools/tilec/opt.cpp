#include <fmt/core.h>

#include "tilec/ir/printer.h"
#include "tilec/pass/registry.h"
#include "tools/tilec/common.h"

namespace tilec::cli {

ExitStatus opt_command(const Options& options) {
  const Target target = prepare(options);
  if (options.list) {
    std::string list;
    for (const Pass& pass : all_passes()) list += fmt::format("{:<28} {}\n", pass.name, pass.summary);
    write_output(options, list);
    return kDone;
  }
  if (options.file.empty()) throw UsageError("tilec opt needs a FILE, or --list");
  const std::vector<Pass> passes = make_passes(options.passes);
  const Module module = load_kernel(options, target);
  PassContext context = make_pass_context(module, target);
  write_output(options, to_script(PassManager({}, /*verify=*/true).run(module, passes, context)));
  return kDone;
}

}  // namespace tilec::cli
