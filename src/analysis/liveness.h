#pragma once

#include "tilec/ir/stmt.h"

namespace tilec {

/// The buffer that a tile op sets every element of without reading it first, or null.
Buffer overwritten_by(const Stmt& op);

/// The same question of any statement that the threads `first` .. `first + count - 1` run. Where single threads store,
/// it tries each with each value of the loops around the store.
bool overwrites(const Stmt& stmt, const Buffer& buffer, const Var& thread, int64_t first, int64_t count);

/// Whether anything in `kernel` may read what a buffer holds just after one of its statements.
bool is_live_after(const Stmt& stmt, const Buffer& buffer, const Stmt& kernel);

/// The 32-bit registers that each of `threads` needs for a fragment or a local array.
int64_t registers_of(const Buffer& buffer, int64_t threads);

/// The most of those registers that hold live values at any one time.
int64_t live_registers(const Stmt& kernel, int64_t threads);

}  // namespace tilec
