#pragma once

#include "src/arith/facts.h"
#include "tilec/ir/stmt.h"

namespace tilec {

/// What the Simplify pass does, to one statement that stands where `facts` hold. `facts` is left as it was.
Stmt simplify_statement(const Stmt& stmt, Facts& facts);

}  // namespace tilec
