#include "tilec/ir/rewrite.h"

#include "src/ir/reflection.h"

namespace tilec {

void for_each_child(const Object& node, FunctionRef<void(const Object&)> visitor) {
  if (node.kind() <= NodeKind::VarNode || node.kind() == NodeKind::BufferNode) return;
  for (const Field& field : node_type(node.kind()).fields) {
    const size_t size = field.size(*node.get());
    for (size_t i = 0; i < size; ++i) {
      if (const Object& child = field.child(*node.get(), i)) visitor(child);
    }
  }
}

Object map_child_objects(const Object& node, FunctionRef<Object(const Object&)> mapper) {
  if (node.kind() <= NodeKind::VarNode || node.kind() == NodeKind::BufferNode) return node;
  const NodeType& type = node_type(node.kind());
  std::unique_ptr<Node> draft;
  for (const Field& field : type.fields) {
    const size_t size = field.size(*node.get());
    std::vector<Object> changed;  // stays empty until a child differs
    for (size_t i = 0; i < size; ++i) {
      const Object& child = field.child(*node.get(), i);
      Object mapped = child ? mapper(child) : child;
      if (changed.empty() && mapped.same_as(child)) continue;
      while (changed.size() < i) changed.push_back(field.child(*node.get(), changed.size()));
      changed.push_back(std::move(mapped));
    }
    if (changed.empty()) continue;
    if (!draft) draft = type.draft(node.get());
    field.set_children(*draft, changed);
  }
  if (!draft) return node;
  Object rebuilt = finish(std::move(draft));
  if (const auto* sequence = rebuilt.as<Seq>()) return seq(sequence->seq);
  return rebuilt;
}

Stmt map_child_stmts(const Stmt& stmt, FunctionRef<Stmt(const Stmt&)> mapper) {
  return map_children(stmt, [&](const Object& child) -> Object {
    return is_stmt(child.kind()) ? Object(mapper(Stmt(child.get()))) : child;
  });
}

void walk(const Object& root, FunctionRef<bool(const Object&)> visitor) {
  if (root && visitor(root)) for_each_child(root, [&](const Object& child) { walk(child, visitor); });
}

bool contains(const Object& root, FunctionRef<bool(const Object&)> matches) {
  bool found = false;
  walk(root, [&](const Object& node) {
    found = found || matches(node);
    return !found;
  });
  return found;
}

bool mentions(const Object& root, const Object& node) {
  return contains(root, [&](const Object& candidate) { return candidate.same_as(node); });
}

Object rewrite_objects(const Object& root, FunctionRef<Object(const Object&)> rule) {
  if (!root) return root;
  return rule(map_child_objects(root, [&](const Object& child) { return rewrite_objects(child, rule); }));
}

Stmt with_default_span(const Stmt& root, const Span& span) {
  const Span& inherited = root.span() ? root.span() : span;
  Stmt filled = map_child_stmts(root, [&](const Stmt& child) { return with_default_span(child, inherited); });
  if (filled.span() || !span) return filled;
  std::unique_ptr<Node> draft = node_type(filled.kind()).draft(filled.get());
  draft->span = span;
  return Stmt(finish(std::move(draft)).get());
}

}  // namespace tilec
