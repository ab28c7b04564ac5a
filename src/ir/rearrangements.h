#pragma once

#include "tilec/ir/rewrite.h"

// The tile ops that only move elements to other indices: Transpose and Im2col.

namespace tilec {

constexpr bool is_rearrangement(NodeKind kind) { return kind == NodeKind::Transpose || kind == NodeKind::Im2col; }

/// Where it reads and where it writes.
std::pair<Region, Region> sides_of_rearrangement(const Object& op);

/// The same as a parallel loop.
Stmt as_element_loop(const Stmt& rearrangement);

template <class Handle>
Handle without_rearrangements(const Handle& root) {
  const auto expand = [](const Object& node) {
    return is_rearrangement(node.kind()) ? as_element_loop(Stmt(node.get())) : node;
  };
  return Handle(rewrite_objects(root, expand).get());
}

}  // namespace tilec
