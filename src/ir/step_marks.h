#pragma once

#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec {

/// The call of a statement that is a `pipeline_step`, else null.
inline const Call* as_step_mark(const Object& stmt) {
  return stmt.as<Evaluate>() != nullptr ? as_call(stmt.as<Evaluate>()->value, "pipeline_step") : nullptr;
}

template <class Handle>
Handle without_step_marks(const Handle& root) {
  return rewrite_bottom_up<Evaluate>(
      root, [](const Evaluate&, const Stmt& stmt) { return as_step_mark(stmt) != nullptr ? seq({}) : stmt; });
}

}  // namespace tilec
