#pragma once

#include <memory>

#include "src/script/syntax/ast.h"

namespace tilec::script {

/// Parses a Python 3.12 file. Throws a Diagnostic at the first syntax error.
std::unique_ptr<ast::Tree> parse_python(std::shared_ptr<const SourceFile> file);

}  // namespace tilec::script
