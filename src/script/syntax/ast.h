#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "tilec/support/span.h"

/// The syntax tree of a Python file. The Tree owns every node, so a deep tree is freed without recursion.
namespace tilec::script::ast {

struct Place {
  int line = 0;
  int column = 0;
  int length = 0;
};

enum class Operator : uint8_t {
  Add,
  Sub,
  Mul,
  MatMul,
  Div,
  FloorDiv,
  Mod,
  Pow,
  ShiftLeft,
  ShiftRight,
  BitAnd,
  BitOr,
  BitXor,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
  Is,
  IsNot,
  In,
  NotIn,
  Plus,
  Minus,
  Invert,
};

std::string_view spelling_of(Operator op);

enum class ExprKind : uint8_t {
  Name,       ///< text
  Int,        ///< text, without underscores
  Float,      ///< text, without underscores
  Imaginary,  ///< text
  String,     ///< text, with escapes decoded
  Joined,     ///< an f-string: items are String and Formatted
  Formatted,  ///< items: value and optional format; text: the conversion letter
  True,
  False,
  None,
  Ellipsis,
  Tuple,        ///< items
  List,         ///< items
  Set,          ///< items
  Dict,         ///< items are Pair and Spread
  Pair,         ///< items: key, value
  Starred,      ///< *items[0]
  Spread,       ///< **items[0]
  Keyword,      ///< text=items[0]
  Attribute,    ///< items[0].text
  Subscript,    ///< items[0][items[1]]
  Slice,        ///< items: start, stop, step, each perhaps null
  Call,         ///< items: callee, then the arguments
  Unary,        ///< ops[0] items[0]
  Not,          ///< not items[0]
  Binary,       ///< a chain folded from the left: items[0] ops[0] items[1] ops[1] ...
  Compare,      ///< items[0] ops[0] items[1] ops[1] ...
  And,          ///< items
  Or,           ///< items
  Conditional,  ///< items: condition, then, else
  Lambda,       ///< function
  Named,        ///< text := items[0], or the pattern `items[0] as text`
  ListComp,     ///< items[0] for clauses; generator expressions too
  SetComp,      ///< items[0] for clauses
  DictComp,     ///< the Pair items[0] for clauses
  Await,        ///< items[0]
  Yield,        ///< optional items[0]
  YieldFrom,    ///< items[0]
};

struct Expr;
struct Stmt;
using Block = std::vector<const Stmt*>;

/// `for target in iterable if conditions...` of a comprehension.
struct Clause {
  const Expr* target = nullptr;
  const Expr* iterable = nullptr;
  std::vector<const Expr*> conditions;
};

struct Parameter {
  enum class Kind : uint8_t { Positional, KeywordOnly, Rest, Keywords };
  std::string name;
  Place place;
  Kind kind = Kind::Positional;
  const Expr* annotation = nullptr;
  const Expr* default_value = nullptr;
};

/// A `def` or a `lambda`.
struct Function {
  std::string name;
  Place place;
  std::vector<Parameter> parameters;
  Block body;
  const Expr* result = nullptr;  ///< of a lambda
  bool is_generator = false;
};

struct Expr {
  ExprKind kind = ExprKind::None;
  Place place;
  std::string text;
  std::vector<const Expr*> items;
  std::vector<Operator> ops;
  std::vector<Clause> clauses;
  const Function* function = nullptr;
};

enum class StmtKind : uint8_t {
  Expr,       ///< value
  Assign,     ///< items = value
  Augmented,  ///< target op= value
  Annotated,  ///< target: items[0] = optional value
  If,         ///< arms (value, body), otherwise
  While,      ///< value, body, otherwise
  For,        ///< target, value, body, otherwise
  With,       ///< arms (value, target), body
  Try,        ///< body, arms (value, name, body), otherwise, finally
  Match,      ///< value, arms (target is the pattern, value the guard, body)
  Def,        ///< function, decorators
  Class,      ///< name, items (the bases), body, decorators
  Return,     ///< optional value
  Raise,      ///< optional value
  Assert,     ///< value, optional items[0]
  Delete,     ///< items
  Import,     ///< aliases
  From,       ///< from (level dots) name import aliases
  Global,     ///< aliases
  Nonlocal,   ///< aliases
  Pass,
  Break,
  Continue,
};

struct Arm {
  Place place;
  const Expr* value = nullptr;
  const Expr* target = nullptr;
  std::string name;
  Block body;
};

struct Alias {
  std::string name;
  std::string as;  ///< empty without `as`
  Place place;
};

struct Stmt {
  StmtKind kind = StmtKind::Pass;
  Place place;
  Operator op = Operator::Add;
  int level = 0;
  std::string name;
  const Expr* target = nullptr;
  const Expr* value = nullptr;
  const Function* function = nullptr;
  std::vector<const Expr*> items;
  std::vector<const Expr*> decorators;
  std::vector<Arm> arms;
  std::vector<Alias> aliases;
  Block body;
  Block otherwise;
  Block finally;
};

struct Tree {
  std::shared_ptr<const SourceFile> file;
  Block body;
  std::deque<Expr> exprs;
  std::deque<Stmt> stmts;
  std::deque<Function> functions;

  Span span(Place place) const { return {file, place.line, place.column, place.length}; }
};

}  // namespace tilec::script::ast
