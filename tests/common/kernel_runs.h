#pragma once

#include <string>
#include <string_view>

#include <gtest/gtest.h>

#include "tilec/driver/compile.h"

namespace tilec::testing {

/// Loads a file by its path from the project's root. `defines` is `name=value` words.
Module load_kernel(const std::string& path, std::string_view defines = "", const std::string& kernel = "");
/// Loads source text, which may use `T` without importing it.
Module load_text(const std::string& source);

/// Seeded small values. Every run-time size is 40, and every scalar 3.
Arguments sample_arguments(const Module& module);
/// Runs on those, and gives them as they are afterwards.
Arguments run_on_samples(const Module& module);

/// Whether the tensors of two runs agree, exactly if `narrowest` is Void and otherwise as reordered sums in it may.
::testing::AssertionResult same_results(const Arguments& got, const Arguments& want, DType narrowest = DType::Void);

/// A module after the whole pipeline, with what the passes said on the way.
struct Lowering {
  Module module;
  std::string script;
  std::string remarks;
};
Lowering lower_with_remarks(const Module& module, CompileOptions options);

/// How often `word` occurs in `text`.
int occurrences(std::string_view text, std::string_view word);

}  // namespace tilec::testing
