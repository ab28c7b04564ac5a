#pragma once

#include "tilec/pass/pass.h"

namespace tilec {

/// Runs what each pass of one compilation gives, in turn, and says what that showed; empty if it did not run it.
using PassJudge = std::function<std::string(const Pass& pass, const Module& result)>;
using PassJudgeMaker = PassJudge (*)(const Module& input, const Target& target);

/// Gives the hook what TILELANG_PASS_DIFF_VERIFY needs, which lies in a layer above it.
void set_pass_judge(PassJudgeMaker maker);

}  // namespace tilec
