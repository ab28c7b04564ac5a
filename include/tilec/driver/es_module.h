#pragma once

#include "tilec/driver/compile.h"

namespace tilec {

/// A kernel for a web page: JavaScript that takes a GPUDevice and buffers, and its TypeScript declarations.
struct EsModule {
  std::string script;
  std::string types;
};

/// What the bare target "webgpu" means for a module, since this machine's adapter says nothing of a visitor's.
inline constexpr const char* kEsModuleTarget = "webgpu:portable";

/// The target must be of the kind webgpu. See docs/webgpu.md.
EsModule build_es_module(const Module& module, CompileOptions options);

}  // namespace tilec
