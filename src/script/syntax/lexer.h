#pragma once

#include <memory>
#include <string>
#include <vector>

#include "src/script/syntax/ast.h"

namespace tilec::script {

/// The deepest nesting of brackets, blocks or operators that a file may have.
constexpr int kMostNesting = 200;

enum class TokenKind : uint8_t {
  Name,  ///< keywords too
  Int,
  Float,
  Imaginary,
  String,  ///< also a run of plain text inside an f-string
  FormatStart,
  FormatEnd,
  Operator,
  Newline,
  Indent,
  Dedent,
  End,
};

struct Token {
  TokenKind kind = TokenKind::End;
  ast::Place place;
  size_t offset = 0;
  std::string text;
};

/// Splits Python 3.12 source into tokens. The fields of an f-string become ordinary tokens between `{` and `}`.
std::vector<Token> tokenize(const std::shared_ptr<const SourceFile>& file);

}  // namespace tilec::script
