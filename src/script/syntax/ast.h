#pragma once

#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>

#include "tilec/support/span.h"

/// The syntax tree of a Python file. Nodes are small and lie in the arena of their Tree, as does any text that is not
/// a part of the file.
namespace tilec::script::ast {

/// A fixed list in an arena, which keeps its length just before its items.
template <class Item>
class List {
 public:
  List() = default;
  List(std::span<const Item> items, std::pmr::memory_resource& arena) {
    static_assert(std::is_trivially_destructible_v<Item> && alignof(Item) <= alignof(size_t));
    if (items.empty()) return;
    header_ = new (arena.allocate(sizeof(size_t) + items.size_bytes(), alignof(size_t))) size_t(items.size());
    std::uninitialized_copy(items.begin(), items.end(), reinterpret_cast<Item*>(header_ + 1));
  }

  size_t size() const { return header_ != nullptr ? *header_ : 0; }
  bool empty() const { return header_ == nullptr; }
  const Item* begin() const { return header_ != nullptr ? reinterpret_cast<const Item*>(header_ + 1) : nullptr; }
  const Item* end() const { return begin() + size(); }
  const Item& operator[](size_t index) const { return begin()[index]; }
  std::span<const Item> from(size_t first) const { return {begin() + first, end()}; }

 private:
  size_t* header_ = nullptr;
};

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
  Foreign,    ///< a literal that the evaluator has no value for; text says what it is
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
  ListComp,     ///< items[0] for clauses
  Generator,    ///< items[0] for clauses
  SetComp,      ///< items[0] for clauses
  DictComp,     ///< the Pair items[0] for clauses
  Await,        ///< items[0]
  Yield,        ///< optional items[0]
  YieldFrom,    ///< items[0]
};

struct Expr;
struct Stmt;
using Block = List<const Stmt*>;
using Exprs = List<const Expr*>;

/// `for target in iterable if conditions...` of a comprehension.
struct Clause {
  const Expr* target = nullptr;
  const Expr* iterable = nullptr;
  Exprs conditions;
};

struct Parameter {
  enum class Kind : uint8_t { PositionalOnly, Positional, KeywordOnly, Rest, Keywords };
  std::string_view name;
  Place place;
  Kind kind = Kind::Positional;
  const Expr* annotation = nullptr;
  const Expr* default_value = nullptr;
};

/// A `def` or a `lambda`.
struct Function {
  std::string_view name;
  Place place;
  List<Parameter> parameters;
  Block body;
  const Expr* result = nullptr;  ///< of a lambda
  /// The names that belong to each call: the parameters and whatever the body binds. Sorted.
  List<std::string_view> locals;
  /// The names that it declares `global`.
  List<std::string_view> globals;
  bool is_generator = false;
  bool is_async = false;
};

struct Expr {
  ExprKind kind = ExprKind::None;
  Place place;
  std::string_view text;
  Exprs items;
  List<Operator> ops;
  List<Clause> clauses;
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
  Raise,      ///< optional value, and its cause as items[0]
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
  std::string_view name;
  Block body;
};

struct Alias {
  std::string_view name;
  std::string_view as;  ///< empty without `as`
  Place place;
};

struct Stmt {
  StmtKind kind = StmtKind::Pass;
  Operator op = Operator::Add;
  bool yields = false;  ///< whether it holds a `yield` of the enclosing function
  uint8_t level = 0;
  Place place;
  std::string_view name;
  const Expr* target = nullptr;
  const Expr* value = nullptr;
  const Function* function = nullptr;
  Exprs items;
  Exprs decorators;
  List<Arm> arms;
  List<Alias> aliases;
  Block body;
  Block otherwise;
  Block finally;
};

struct Tree {
  std::shared_ptr<const SourceFile> file;
  Block body;
  std::pmr::monotonic_buffer_resource arena;

  Span span(Place place) const { return {file, place.line, place.column, place.length}; }

  template <class Node>
  Node* add(const Node& node) {
    return new (arena.allocate(sizeof(Node), alignof(Node))) Node(node);
  }
  template <class Item>
  List<Item> list(const std::vector<Item>& items) {
    return {items, arena};
  }
  Exprs list(std::initializer_list<const Expr*> items) { return {std::span(items.begin(), items.end()), arena}; }
  std::string_view keep(std::string_view text) {
    char* kept = static_cast<char*>(arena.allocate(text.size() + 1, 1));
    return {kept, text.copy(kept, text.size())};
  }
};

}  // namespace tilec::script::ast
