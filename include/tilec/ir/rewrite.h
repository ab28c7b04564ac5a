#pragma once

#include <unordered_map>

#include "tilec/ir/module.h"
#include "tilec/support/function_ref.h"

// Walking and rebuilding trees. A Buffer is a leaf here. A rebuilt node keeps its span, an untouched subtree keeps
// its pointer, and a rebuilt Seq is flattened again.

namespace tilec {

/// Calls `visitor` on each child that is not null, in field order, binders included.
void for_each_child(const Object& node, FunctionRef<void(const Object&)> visitor);

/// The node with each child that is not null replaced by what `mapper` gives for it, in field order.
Object map_child_objects(const Object& node, FunctionRef<Object(const Object&)> mapper);

template <class Handle>
Handle map_children(const Handle& node, FunctionRef<Object(const Object&)> mapper) {
  return Handle(map_child_objects(node, mapper).get());
}

/// As map_children, for the children that are statements; the others are kept.
Stmt map_child_stmts(const Stmt& stmt, FunctionRef<Stmt(const Stmt&)> mapper);

/// Calls `visitor` on every node, parents first. It returns whether to go on into that node's children.
void walk(const Object& root, FunctionRef<bool(const Object&)> visitor);

/// Calls `visitor(fields, node)` on every node of type `N`, parents first.
template <class N, class Visitor>
void for_each(const Object& root, const Visitor& visitor) {
  walk(root, [&](const Object& node) {
    if (const N* fields = node.as<N>()) visitor(*fields, node);
    return !is_stmt(N::kKind) || !is_expr(node.kind());
  });
}

bool contains(const Object& root, FunctionRef<bool(const Object&)> matches);
/// Whether `node` itself, a variable or a buffer for instance, occurs in `root`.
bool mentions(const Object& root, const Object& node);

/// Applies `rule` to every node, children first.
Object rewrite_objects(const Object& root, FunctionRef<Object(const Object&)> rule);

/// Replaces every node of type `N`, children first, by `rule(fields, unchanged)`.
template <class N, class Handle, class Rule>
Handle rewrite_bottom_up(const Handle& root, const Rule& rule) {
  using Match = std::conditional_t<is_expr(N::kKind), Expr, std::conditional_t<is_stmt(N::kKind), Stmt, Ref<N>>>;
  const auto apply = [&](const Object& node) -> Object {
    const N* fields = node.as<N>();
    return fields != nullptr ? Object(rule(*fields, Match(node.get()))) : node;
  };
  return Handle(rewrite_objects(root, apply).get());
}

/// Nodes, usually variables or buffers, and what is to stand in their places.
using Substitution = std::unordered_map<const Node*, Object>;

template <class Handle>
Handle substitute(const Handle& root, const Substitution& replacements) {
  const auto replace = [&](const Object& node) {
    const auto found = replacements.find(node.get());
    return found != replacements.end() ? found->second : node;
  };
  return replacements.empty() ? root : Handle(rewrite_objects(root, replace).get());
}

template <class Handle>
Handle substitute(const Handle& root, const Object& from, const Object& to) {
  return substitute(root, Substitution{{from.get(), to}});
}

/// Gives `span` to every statement in `root` that has none.
Stmt with_default_span(const Stmt& root, const Span& span);

}  // namespace tilec
