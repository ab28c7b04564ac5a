#pragma once

#include "tilec/pass/pass.h"

namespace tilec {

/// The context of a module, in which the caller's options override the entry function's and the caller's flags follow.
/// An unknown option or an unbalanced quote is a Diagnostic if it is the function's, and a UsageError if the caller's.
PassContext make_pass_context(const Module& module, Target target, const Attrs& configs,
                              const std::vector<std::string>& flags);

}  // namespace tilec
