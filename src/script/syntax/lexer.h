#pragma once

#include <memory>

#include "src/script/syntax/ast.h"

namespace tilec::script {

/// The deepest nesting of brackets, blocks or operators that a file may have.
constexpr int kMostNesting = 200;

enum class TokenKind : uint8_t {
  Name,
  Int,
  Float,
  Imaginary,
  String,       ///< also a run of plain text inside an f-string
  OtherString,  ///< bytes, or text with a character's name
  FormatStart,
  FormatEnd,
  Keyword,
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
  std::string_view text;  ///< lives as long as the tree
};

/// Splits Python 3.12 source into tokens, a few at a time. The fields of an f-string become ordinary tokens between
/// `{` and `}`.
class TokenSource {
 public:
  virtual ~TokenSource() = default;
  /// Appends at least one token.
  virtual void read(std::vector<Token>& out) = 0;
};

std::unique_ptr<TokenSource> tokens_of(ast::Tree& tree);

}  // namespace tilec::script
