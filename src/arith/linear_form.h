#pragma once

#include <vector>

#include "tilec/ir/expr.h"

namespace tilec {

/// Whether two expressions without binders are the same tree over the same variables and buffers.
bool same_expr(const Expr& a, const Expr& b);

/// The types whose sums are rearranged. They wrap, so adding and scaling in any order gives the same bits.
constexpr bool is_index_type(DType dtype) { return dtype == DType::Int32 || dtype == DType::Int64; }

/// constant + factor * atom + ..., where no atom is itself a sum or a multiple. Terms keep the order of their arrival.
struct LinearForm {
  struct Term {
    Expr atom;
    int64_t factor;
  };

  DType dtype = DType::Int32;
  int64_t constant = 0;
  std::vector<Term> terms;

  /// Takes apart the sums, differences and constant multiples of an expression of an index type.
  static LinearForm of(const Expr& expr);

  void add(const Expr& atom, int64_t factor);
  void add(const LinearForm& other, int64_t factor = 1);

  /// The atom, if the form is nothing else; otherwise null.
  Expr lone_atom() const;
  Expr to_expr() const;
};

}  // namespace tilec
