#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "tilec/pass/pass.h"

namespace tilec {

/// Makes a pass from the text between the parentheses of `Name(argument)`, which is empty if there are none.
/// Throws UsageError for an argument that it does not take.
using PassMaker = std::function<Pass(std::string_view argument)>;

/// Each adds a pass for the life of the process, and throws UsageError if the name is taken. Safe from any thread.
void register_pass(Pass pass);
void register_pass(std::string name, PassMaker make);

/// The pass that `Name` or `Name(argument)` denotes. Throws UsageError.
Pass make_pass(std::string_view spelling);
/// The passes of `A,B(argument),...`.
std::vector<Pass> make_passes(std::string_view list);

/// Every registered pass, made without an argument, in the order of their names.
std::vector<Pass> all_passes();
size_t registered_pass_count();

/// Makes a key of `PassContext::configs` known, so that it is accepted and suggested like those of TileLang.
void register_pass_option(std::string key);

}  // namespace tilec
