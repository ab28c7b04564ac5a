#pragma once

#include <gmock/gmock.h>

#include "tilec/interp/interpreter.h"
#include "tilec/ir/printer.h"
#include "tilec/script/load.h"
#include "tilec/support/error.h"

namespace tilec::testing {

inline constexpr const char* kImports = "import tilelang\nimport tilelang.language as T\n";

/// A file whose kernel has `body`, unindented, under a launch of 32 threads. A holds 64 ints, and so does Out.
inline std::string kernel_file(const std::string& body, const std::string& before = "") {
  std::string text = kImports + before +
                     "\n@T.prim_func\ndef main(A: T.Tensor((64,), 'int32'), Out: T.Tensor((64,), 'int32')):\n"
                     "  with T.Kernel(1, threads=32) as bx:\n    tx = T.get_thread_binding()\n    ";
  for (const char letter : body) text += letter == '\n' ? std::string("\n    ") : std::string(1, letter);
  return text;
}

/// The first `count` values of Out after running with A[i] = i.
inline std::vector<int64_t> run_file(const std::string& text, int64_t count, const LoadOptions& options = {}) {
  const Tensor input(DType::Int32, {64});
  const Tensor output(DType::Int32, {64});
  for (int64_t i = 0; i < 64; ++i) input.set(i, Scalar::from_int(DType::Int32, i));
  const std::vector<Argument> arguments{input, output};
  interpret(load_source(text, options).module, arguments);
  std::vector<int64_t> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = output.get(i).as_int();
  return values;
}

/// The report for a file that must be refused.
inline std::string refusal(const std::string& text, const LoadOptions& options = {}) {
  try {
    load_source(text, options, "k.py");
  } catch (const Diagnostic& failure) {
    return failure.what();
  }
  return "(accepted)";
}

}  // namespace tilec::testing
