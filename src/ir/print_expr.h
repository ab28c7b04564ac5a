#pragma once

#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "tilec/ir/module.h"

namespace tilec {

/// Bytes that stand around the marked node until lines are final. Strings escape them.
inline constexpr char kMarkStart = '\x01';
inline constexpr char kMarkEnd = '\x02';

std::string quote_string(std::string_view text);
/// `name` with whatever Python would not take in an identifier replaced.
std::string make_identifier(std::string_view name);
std::string join_arguments(const std::vector<std::string>& items);
std::string print_layout(const FragmentLayout& layout);

/// Prints expressions, regions and buffer types, and keeps the names of what is in scope. A name differs only from
/// the names visible where it is defined, so a change in one block renames nothing in another.
class ExprPrinter {
 public:
  explicit ExprPrinter(Object marked) : marked_(std::move(marked)) {}

  size_t open_scope() const { return defined_.size(); }
  void close_scope(size_t opened);
  /// Names a variable or a buffer until the scope closes.
  std::string define(const Object& node);
  /// Makes `var` print as `text` until the scope closes.
  void define_as(const Var& var, std::string text);
  bool is_defined(const Object& node) const { return names_.contains(node.get()); }

  std::string expr(const Expr& value);
  std::vector<std::string> exprs(const Exprs& values);
  std::string element(const Buffer& buffer, const Exprs& indices);
  std::string region(const Region& region);
  /// The start and stop of a range, as the reader takes them apart again. The start is empty if it goes unsaid.
  std::pair<std::string, std::string> bounds(const Expr& min, const Expr& extent, DType unsaid_type);
  /// The arguments that describe a buffer. The scope is left out if it is `implied`.
  std::vector<std::string> buffer_type(const Buffer& buffer, Scope implied, bool with_data);
  std::string attribute(const Object& value);
  std::string attributes(const Attrs& attrs);
  /// `text`, between marks if it is the first to show the marked node.
  std::string mark(const Object& node, std::string text);

 private:
  struct Definition {
    const Node* node;
    std::string name;
    std::string shadowed;
  };

  std::string name_of_use(const Object& node);
  std::string unused_name(const Object& node) const;
  std::string operand(const Expr& value, int weakest);
  std::string unmarked(const Expr& value);
  std::string chain(const Expr& value);
  std::string applied(const Call& call);

  Object marked_;
  std::unordered_map<const Node*, std::string> names_;
  std::unordered_set<std::string> taken_;
  std::vector<Definition> defined_;
};

}  // namespace tilec
