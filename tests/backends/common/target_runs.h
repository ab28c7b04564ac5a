#pragma once

#include <mutex>

#include <gmock/gmock.h>

#include "tests/common/kernel_runs.h"
#include "tilec/script/load.h"

namespace tilec::testing {

/// Loads source text as "k.py" for a target, with its dialect as `T` and no line added before it.
inline Module load_for(const std::string& target, const std::string& source) {
  const Target resolved = resolve_target(target);
  const std::string head = "import tilelang." + resolved.kind + ".language as T";
  return load_source(head + source, {.target = resolved}, "k.py").module;
}

/// The arguments after a run. The native engine is the emitted text, through the stand-in headers.
inline Arguments run_on(const std::string& target, Engine engine, const Module& module, Arguments arguments = {},
                        CompileOptions options = {}) {
  static std::once_flag once;
  std::call_once(once, load_plugin, TILEC_BINARY_DIR "/lib/libstand_in.so");
  if (arguments.empty()) arguments = sample_arguments(module);
  for (Argument& argument : arguments) {
    if (const auto* tensor = std::get_if<Tensor>(&argument)) argument = tensor->clone();
  }
  options.target = engine == Engine::Native ? "standin:" + target : target;
  options.engine = engine;
  options.verify = true;
  compile(module, options).launch(arguments);
  return arguments;
}

/// Checks the simulator and the emitted text against the reference engine's run of `meaning`.
inline void expect_same_as(const Module& meaning, const std::string& target, const Module& module,
                           DType narrowest = DType::Void) {
  const Arguments want = run_on(target, Engine::Ref, meaning);
  EXPECT_TRUE(same_results(run_on(target, Engine::Sim, module), want, narrowest)) << target;
  EXPECT_TRUE(same_results(run_on(target, Engine::Native, module), want, narrowest)) << target;
}

/// The report for a kernel that loading or lowering must refuse.
inline std::string refusal_on(const std::string& target, const std::string& source) {
  try {
    lower(load_for(target, source), {.target = target});
  } catch (const Diagnostic& failure) {
    return failure.what();
  }
  return "(accepted)";
}

/// A kernel with `body`, unindented, from line 6 on.
inline std::string kernel_of(const std::string& parameters, int threads, std::string_view body) {
  std::string text = "\n@T.prim_func\ndef main(" + parameters +
                     "):\n  with T.Kernel(1, threads=" + std::to_string(threads) +
                     "):\n    tx = T.get_thread_binding()\n    ";
  for (const char letter : body) text += letter == '\n' ? std::string("\n    ") : std::string(1, letter);
  return text;
}

}  // namespace tilec::testing
