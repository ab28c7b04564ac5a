#pragma once

#include <vector>

#include "tilec/ir/stmt.h"

namespace tilec {

/// One place where a buffer is touched.
struct Access {
  Buffer buffer;
  bool reads = false;
  bool writes = false;
  bool is_atomic = false;
  /// The Load, Store, Atomic, Address or Region.
  Object site;
  /// The op that an Address is given to.
  const Op* op = nullptr;

  const Node* storage() const { return buffer->data.get(); }
  /// Those of an element, or the start of a region.
  const Exprs& indices() const;
};

/// Every access in a statement or expression, in the order in which they happen.
std::vector<Access> accesses_of(const Object& root);

bool reads_storage(const Object& root, const Buffer& buffer);
bool writes_storage(const Object& root, const Buffer& buffer);
bool touches_storage(const Object& root, const Buffer& buffer);

/// Whether one of the two writes a storage that the other touches.
bool conflict(const Object& a, const Object& b);

/// Whether the expression is arithmetic on variables and constants alone.
bool is_arithmetic(const Expr& expr);
/// Whether a Jump inside `body` can leave it.
bool jumps_out(const Stmt& body);

/// The extents, all of which must be constants.
std::vector<int64_t> constant_extents(const Exprs& extents);
bool all_constant(const Exprs& exprs);
/// Whether the region is all of its buffer.
bool is_whole(const Region& region);
/// The bytes of a dense buffer of constant shape.
int64_t bytes_of(const Buffer& buffer);
/// The declared strides, or those of dense row-major order.
Exprs strides_of(const Buffer& buffer);

}  // namespace tilec
