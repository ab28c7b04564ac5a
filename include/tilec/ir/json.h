#pragma once

#include <string>
#include <string_view>

#include "tilec/ir/object.h"

namespace tilec {

/// Any tree as versioned JSON, spans aside. A shared node is written once. See docs/ir.md.
std::string save_json(const Object& root);

/// Throws a Diagnostic for malformed text, or for a version newer than this library's. The result is not verified.
Object load_json(std::string_view text);

}  // namespace tilec
