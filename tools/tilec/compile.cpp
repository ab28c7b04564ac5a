#include "tilec/ir/json.h"
#include "tilec/ir/printer.h"
#include "tools/tilec/common.h"

namespace tilec::cli {
namespace {

std::string produce(const std::string& kind, const Module& module, const CompileOptions& options) {
  if (kind == "ir") return to_script(module);
  if (kind == "json") return save_json(module);
  if (kind == "lowered") return to_script(lower(module, options));
  if (kind == "source") return emit_source(module, options);
  return build(module, kind == "asm" ? Artifact::Assembly : Artifact::Binary, options);
}

}  // namespace

ExitStatus compile_command(const Options& options) {
  if (options.emit == "binary" && options.output.empty()) throw UsageError("--emit binary needs -o FILE");
  const Target target = prepare(options);
  write_output(options, produce(options.emit, load_kernel(options, target), compile_options(options, target)));
  return kDone;
}

}  // namespace tilec::cli
