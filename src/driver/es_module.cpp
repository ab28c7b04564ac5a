#include "tilec/driver/es_module.h"

#include "backends/webgpu/module/module_writer.h"
#include "src/driver/lowering.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"
#include "tilec/ir/verifier.h"

namespace tilec {

EsModule build_es_module(const Module& module, CompileOptions options) {
  if (options.target == "webgpu") options.target = kEsModuleTarget;
  const Target target = target_for(options);
  if (target.kind != "webgpu") throw UsageError(fmt::format("ES modules are made for webgpu, not for {}", target.kind));
  verify(module);
  check_options(module, target, options);

  const Lowering usual(module, target, options);
  std::vector<webgpu::ModuleVersion> versions{{usual.module(), usual.source()}};
  // Buffers are always aligned, so only an assumption about a size can be broken.
  const auto is_assumption = [](const Object& node) { return node.kind() == NodeKind::Assume; };
  if (usual.assumes() && contains(entry_of(usual.module())->body, is_assumption)) {
    const Lowering general(module, target, without_assumptions(options));
    versions.push_back({general.module(), general.source()});
  }
  return {webgpu::module_script(versions, target), webgpu::module_types(usual.module())};
}

}  // namespace tilec
