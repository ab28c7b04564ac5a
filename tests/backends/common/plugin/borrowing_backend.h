#pragma once

#include "tilec/driver/compile.h"

namespace tilec {

inline PassContext for_real_target(PassContext context) {
  context.target = resolve_target(context.target.arch);
  return context;
}

/// The base of a back end whose architectures are other targets. It lowers and emits as they do.
class BorrowingBackend : public Backend {
 public:
  Target target(std::string_view arch) const override {
    Target target = resolve_target(arch);
    target.arch = target.str();
    target.kind = kind();
    return target;
  }

  std::vector<Pass> pipeline(const Target& target) const override {
    std::vector<Pass> passes = make_pipeline(resolve_target(target.arch), {});
    for (Pass& pass : passes) {
      pass.run = [run = pass.run](const Module& module, PassContext& context) {
        PassContext real = for_real_target(context);
        return run(module, real);
      };
    }
    return passes;
  }

  std::string emit_source(const Module& lowered, const PassContext& context) const override {
    const PassContext real = for_real_target(context);
    return find_backend(real.target.kind)->emit_source(lowered, real);
  }
};

}  // namespace tilec
