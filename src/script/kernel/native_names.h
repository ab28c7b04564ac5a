#pragma once

#include <span>

#include "src/script/python/value.h"

namespace tilec::script {

/// Adds names whose functions work on the evaluator's own values, as those that make objects must. The table must last
/// as long as the process.
void register_native_names(const std::string& dialect, std::span<const Native> table);

}  // namespace tilec::script
