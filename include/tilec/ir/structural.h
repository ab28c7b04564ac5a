#pragma once

#include <optional>
#include <string>

#include "tilec/ir/object.h"

// Comparison up to the names of bound variables, spans aside. All NaNs are equal. With `map_free_vars`, free variables
// may correspond one to one too; otherwise each equals only itself. Neither recurses, and shared subexpressions are
// compared once.

namespace tilec {

bool structural_equal(const Object& a, const Object& b, bool map_free_vars = false);

/// Equal trees have equal hashes, in every process.
uint64_t structural_hash(const Object& root, bool map_free_vars = false);

/// The way from a root to one place in it.
struct AccessPath {
  /// Such as `<root>.body.seq[2].value`. An item that one side lacks is written `[<missing:2>]`.
  std::string text;
  /// The innermost node on the way.
  Object node;
};

struct Mismatch {
  AccessPath lhs;
  AccessPath rhs;
};

/// Where the trees first differ, in field order, or nothing if they are equal.
std::optional<Mismatch> get_first_structural_mismatch(const Object& a, const Object& b, bool map_free_vars = false);

/// Throws a Diagnostic unless the trees are equal. It gives both paths, and both scripts with the place underlined.
void assert_structural_equal(const Object& a, const Object& b, bool map_free_vars = false);

}  // namespace tilec
