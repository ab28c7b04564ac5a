#include "passes/layout/layout_exprs.h"

#include "tilec/ir/operators.h"

namespace tilec {

Exprs digit_values(const std::vector<Digit>& digits, const Expr& number) {
  Exprs values;
  int64_t weight = 1;
  for (const Digit& digit : digits) {
    values.push_back(floormod(floordiv(number, weight), digit.radix));
    weight *= digit.radix;
  }
  return values;
}

Exprs element_in(const FragmentLayout& layout, const Expr& thread, const Expr& reg) {
  Exprs element(layout.rank(), Expr(0));
  const auto add = [&](const std::vector<Digit>& digits, const Expr& number) {
    const Exprs values = digit_values(digits, number);
    for (size_t i = digits.size(); i-- > 0;) {
      if (digits[i].axis == Digit::kReplica) continue;
      element[digits[i].axis] = element[digits[i].axis] + values[i] * digits[i].stride;
    }
  };
  add(layout.threads(), thread - layout.first_thread());
  add(layout.registers(), reg);
  return element;
}

Expr register_for(const FragmentLayout& layout, const Exprs& element) {
  Expr reg = 0;
  int64_t weight = 1;
  for (const Digit& digit : layout.registers()) {
    reg = floormod(floordiv(cast(DType::Int32, element[digit.axis]), digit.stride), digit.radix) * weight + reg;
    weight *= digit.radix;
  }
  return reg;
}

Expr holder_for(const FragmentLayout& layout, const Exprs& element, const Expr& thread) {
  const Exprs own = digit_values(layout.threads(), thread - layout.first_thread());
  Expr holder = 0;
  for (size_t i = own.size(); i-- > 0;) {
    const auto [axis, radix, stride] = layout.threads()[i];
    holder = holder * radix + (axis == Digit::kReplica ? own[i] : floormod(floordiv(element[axis], stride), radix));
  }
  return holder + layout.first_thread();
}

Expr is_real(const FragmentLayout& layout, const Exprs& element) {
  Expr real = make_bool(true);
  for (int axis = 0; axis < layout.rank(); ++axis) {
    const int64_t extent = layout.shape()[axis];
    if (layout.padded_extent(axis) > extent) real = logical_and(real, element[axis] < extent);
  }
  return real;
}

Expr takes_part(const FragmentLayout& layout, const Expr& thread) {
  return logical_and(thread >= layout.first_thread(), thread < layout.first_thread() + layout.thread_count());
}

Expr is_first_replica(const FragmentLayout& layout, const Expr& thread) {
  const Exprs values = digit_values(layout.threads(), thread - layout.first_thread());
  Expr first = make_bool(true);
  for (size_t i = 0; i < values.size(); ++i) {
    if (layout.threads()[i].axis == Digit::kReplica) first = logical_and(first, equal(values[i], 0));
  }
  return first;
}

Expr offset_in(const SharedLayout& layout, const std::vector<int64_t>& shape, const Exprs& index) {
  const size_t rank = shape.size();
  const auto at = [&](size_t axis) { return cast(DType::Int32, index[axis]); };
  Expr outer = 0;
  for (size_t axis = 0; axis < (layout.is_row_major() ? rank : rank - 2); ++axis)
    outer = outer * shape[axis] + at(axis);
  if (layout.is_row_major()) return outer;

  const int64_t rows = shape[rank - 2];
  const Expr row = at(rank - 2);
  const Expr column = at(rank - 1);
  const Expr chunk =
      floordiv(floormod(column, layout.panel), layout.chunk) ^ floormod(floordiv(row, layout.period), layout.phases);
  return outer * (rows * shape[rank - 1]) + (floordiv(column, layout.panel) * rows + row) * layout.panel +
         chunk * layout.chunk + floormod(column, layout.chunk);
}

}  // namespace tilec
