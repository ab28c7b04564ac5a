#pragma once

#include "src/script/syntax/ast.h"
#include "tilec/ir/module.h"

namespace tilec::script {

/// Whether the file starts with a function or a module whose decorator has `form=` or `version=`.
bool is_printed_ir(const ast::Tree& tree);

/// The module that the text spells out, unverified.
Module read_printed_ir(const ast::Tree& tree);

}  // namespace tilec::script
