#pragma once

#include <gtest/gtest.h>

#include "tilec/driver/compile.h"

namespace tilec::cpu {

/// Skips its tests where the library was built without LLVM.
class NativeTest : public testing::Test {
 protected:
  void SetUp() override;
};

/// The one kernel of a file that holds `text` after the usual imports.
Module kernel_from(const std::string& text);

/// For each parameter a tensor of small whole numbers, with which all arithmetic is exact.
Arguments small_integers(const Module& module);

/// Runs the kernel on copies of the tensors, and gives those.
Arguments results_of(const Module& module, const Arguments& arguments, const CompileOptions& options);

void expect_equal_results(const Arguments& got, const Arguments& want);

/// Expects the bits of the reference engine from the IR after each pass, which must also parse back, and from native
/// code for each architecture that this machine runs. The other architectures must compile.
void expect_agreement(const std::string& text);

}  // namespace tilec::cpu
