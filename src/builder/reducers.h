#pragma once

#include "tilec/ir/stmt.h"
#include "tilec/support/function_ref.h"

// A reducer is given a value, updated, finalized, and only then read.

namespace tilec::T {

/// Throws if `so_far`, which leads up to `finalizing`, reads the reducer after an update.
void refuse_partial_reads(const Stmt& so_far, const Buffer& reducer, const Span& finalizing);
/// Throws for an update of a reducer that has no value yet, or that is still open at the end of `body`.
void check_reducers(const Stmt& body, FunctionRef<bool(const Buffer&)> is_open);

}  // namespace tilec::T
