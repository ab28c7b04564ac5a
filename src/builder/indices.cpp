// Indices, slices and scalar helpers of the builder.

#include <cmath>
#include <unordered_map>

#include "src/builder/state.h"
#include "src/ir/print_expr.h"
#include "src/support/float_format.h"
#include "tilec/ir/printer.h"
#include "tilec/ir/structural.h"

namespace tilec::T {
namespace {

/// A sum of multiples of opaque terms. Arithmetic wraps, as it does in a kernel.
class LinearSum {
 public:
  explicit LinearSum(const LetValues& lets) : lets_(lets) {}

  void add(const Expr& value, uint64_t factor) {
    if (const auto known = constant_of(value)) {
      constant_ += factor * *known;
    } else if (budget_-- <= 0 || !add_parts(value, factor)) {
      const auto same = [&](const auto& term) { return structural_equal(term.first, value); };
      auto term = std::ranges::find_if(terms_, same);
      if (term == terms_.end()) term = terms_.emplace(term, value, 0);
      term->second += factor;
    }
  }

  std::optional<int64_t> constant() const {
    const bool cancels = std::ranges::all_of(terms_, [](const auto& term) { return term.second == 0; });
    return cancels ? std::optional(static_cast<int64_t>(constant_)) : std::nullopt;
  }

 private:
  bool add_parts(const Expr& value, uint64_t factor) {
    const auto bound = lets_.find(value.get());
    const auto* cast = value.as<Cast>();
    const auto* binary = value.as<Binary>();
    if (bound != lets_.end()) {
      add(bound->second, factor);
    } else if (cast != nullptr && cast->dtype == DType::Int64 && cast->value.dtype() == DType::Int32) {
      add(cast->value, factor);
    } else if (binary != nullptr && (binary->op == BinaryOp::Add || binary->op == BinaryOp::Sub)) {
      add(binary->a, factor);
      add(binary->b, binary->op == BinaryOp::Add ? factor : -factor);
    } else if (binary != nullptr && binary->op == BinaryOp::Mul && constant_of(binary->b)) {
      add(binary->a, factor * *constant_of(binary->b));
    } else if (binary != nullptr && binary->op == BinaryOp::Mul && constant_of(binary->a)) {
      add(binary->b, factor * *constant_of(binary->a));
    } else {
      return false;
    }
    return true;
  }

  const LetValues& lets_;
  std::vector<std::pair<Expr, uint64_t>> terms_;
  uint64_t constant_ = 0;
  int budget_ = 500;
};

/// The same int32 arithmetic in 64 bits, where it cannot wrap, through the names that stand for parts of it.
class Widener {
 public:
  explicit Widener(const LetValues& lets) : lets_(lets) {}

  Expr widen(const Expr& value) {
    if (const auto known = done_.find(value.get()); known != done_.end()) return known->second;
    const auto bound = lets_.find(value.get());
    const auto* step = value.as<Binary>();
    const auto* choice = value.as<Select>();
    Expr wide;
    if (value.dtype() == DType::Int32 && bound != lets_.end()) {
      wide = widen(bound->second);
    } else if (value.dtype() == DType::Int32 && step != nullptr) {
      wide = binary(step->op, widen(step->a), widen(step->b), value.span());
    } else if (value.dtype() == DType::Int32 && choice != nullptr) {
      wide = if_then_else(choice->condition, widen(choice->true_value), widen(choice->false_value), value.span());
    } else if (value.dtype() == DType::Int64 && step != nullptr) {
      wide = binary(step->op, widen_operand(step->a), widen_operand(step->b), value.span());
    } else {
      wide = cast(DType::Int64, value, value.span());
    }
    return done_[value.get()] = wide;
  }

 private:
  Expr widen_operand(const Expr& value) {
    const auto* promoted = value.as<Cast>();
    return widen(promoted != nullptr && promoted->value.dtype() == DType::Int32 ? promoted->value : value);
  }

  const LetValues& lets_;
  std::unordered_map<const Node*, Expr> done_;
};

Expr checked_index(const Buffer& buffer, size_t axis, const Expr& index, const Knowledge& known, const Span& span) {
  if (index.dtype() == DType::Bool) return cast(DType::Int32, index, span);
  const Expr& size = buffer->shape[axis];
  const bool is_long_axis = bits_of(size.dtype()) == 64 && constant_of(size).value_or(INT64_MAX) > INT32_MAX;
  if (is_long_axis && is_signed_int(index.dtype())) return Widener(known.lets).widen(index);
  if (is_int(index.dtype())) return index;
  throw error(span, "index {} of '{}' is {}, not an integer", axis + 1, buffer->name, name_of(index.dtype()));
}

/// An index that would still be negative is left as it is, so that resolving it again changes nothing.
Expr counted_from_end(const Expr& index, const Expr& size, const Knowledge& known) {
  if (!known.proves_below(index, 0)) return index;
  const Expr resolved = size + index;
  return known.proves_below(resolved, 0) ? index : resolved;
}

/// The start and the extent.
std::pair<Expr, Expr> resolve_slice(Expr start, Expr stop, const Expr& size, const Knowledge& known) {
  // A window of fixed length moves as a whole. One that may reach past 0 hangs over the edge, as a halo does.
  if (const Expr length = stop ? difference(stop, start, known.lets) : Expr();
      constant_of(length) > 0 && !constant_of(start))
    return {known.proves_below(stop, 1) ? counted_from_end(start, size, known) : start, length};
  const auto resolve = [&](const Expr& bound) {
    const bool passes_start = constant_of(bound).value_or(0) < 0 && constant_of(size + bound).value_or(0) < 0;
    return passes_start ? Expr(0) : counted_from_end(bound, size, known);
  };
  start = resolve(start);
  stop = stop ? resolve(stop) : size;
  return {start, difference(stop, start, known.lets)};
}

Tile make_tile(const Buffer& buffer, const std::vector<Index>& indices, const Knowledge& known, const Span& span) {
  if (indices.size() != buffer->shape.size()) {
    throw error(span, "'{}' has shape {} and takes {} {}, not {}", buffer->name, show_shape(buffer->shape),
                buffer->shape.size(), buffer->shape.size() == 1 ? "index" : "indices", indices.size());
  }
  RegionNode part{buffer};
  Tile::Kind kind = Tile::Kind::Point;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Index& index = indices[axis];
    Expr start = index.start ? checked_index(buffer, axis, index.start, known, span) : Expr(0);
    Expr extent = 1;
    if (index.is_slice) {
      kind = Tile::Kind::Sliced;
      const Expr stop = index.stop ? checked_index(buffer, axis, index.stop, known, span) : Expr();
      std::tie(start, extent) = resolve_slice(start, stop, buffer->shape[axis], known);
    } else {
      start = counted_from_end(start, buffer->shape[axis], known);
    }
    if (constant_of(extent).value_or(0) < 0) {
      throw error(span, "slice {} of '{}' stops before it starts", axis + 1, buffer->name);
    }
    part.mins.push_back(start);
    part.extents.push_back(extent);
  }
  return {Region(std::move(part), span), kind};
}

}  // namespace

Expr difference(const Expr& a, const Expr& b, const LetValues& lets) {
  LinearSum sum(lets);
  sum.add(a, 1);
  sum.add(b, -1);
  const auto known = sum.constant();
  return known ? Expr(*known) : a - b;
}

std::string show_shape(const Exprs& extents) {
  std::vector<std::string> items;
  for (const Expr& extent : extents) items.push_back(to_script(extent));
  return fmt::format("({}{})", join_arguments(items), items.size() == 1 ? "," : "");
}

Expr product(const Exprs& extents) {
  Expr total = make_int(DType::Int64, 1);
  for (const Expr& extent : extents) total = total * extent;
  return constant_of(total) ? Expr(*constant_of(total)) : total;
}

bool is_one(const Expr& extent) { return constant_of(extent) == 1; }

Exprs without_ones(Exprs extents) {
  std::erase_if(extents, is_one);
  return extents;
}

Exprs element_of(const Region& region, const Exprs& position) {
  Exprs indices = region->mins;
  size_t next = 0;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    if (!is_one(region->extents[axis])) indices[axis] = indices[axis] + position[next++];
  }
  return indices;
}

Expr is_inside(const Buffer& buffer, const Exprs& indices) {
  Expr inside = make_bool(true);
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    inside = logical_and(logical_and(inside, indices[axis] >= 0), indices[axis] < buffer->shape[axis]);
  }
  return inside;
}

Expr guard_of(const Region& region, const Exprs& indices) {
  Expr inside = make_bool(true);
  if (region->buffer->scope == Scope::Global) return inside;
  for (size_t axis = 0; axis < indices.size(); ++axis) {
    const Expr& size = region->buffer->shape[axis];
    const Expr& min = region->mins[axis];
    if (constant_of(logical_and(min >= 0, min + region->extents[axis] <= size)) == 1) continue;
    inside = logical_and(logical_and(inside, indices[axis] >= 0), indices[axis] < size);
  }
  return inside;
}

void check_layout_shape(const FragmentLayout& layout, const Exprs& extents, std::string_view owner, const Span& span) {
  if (std::ranges::equal(layout.shape(), extents, [](int64_t a, const Expr& b) { return constant_of(b) == a; })) return;
  throw error(span, "{} has shape {}, but its layout has shape {}", owner, show_shape(extents),
              show_shape(Exprs(layout.shape().begin(), layout.shape().end())));
}

Tile at(const Buffer& buffer, const std::vector<Index>& indices) { return make_tile(buffer, indices, {}, {}); }

Tile Builder::slice(const Buffer& buffer, const std::vector<Index>& indices) const {
  return make_tile(buffer, indices, state_->known, span());
}

Expr math(std::string_view op, Exprs args, const Span& span) {
  DType dtype = args.empty() ? DType::Void : args[0].dtype();
  for (const Expr& arg : args) dtype = promote(dtype, arg.dtype());
  const int lanes = lane_count(dtype);
  if (!is_float(lane_type(dtype)) && args.size() == 1) {
    if (op == "floor" || op == "ceil" || op == "trunc" || op == "round" || op == "round_away") return args[0];
    if (op == "isnan" || op == "isinf" || op == "isfinite")
      return cast(vector_of(DType::Bool, lanes), make_bool(op == "isfinite"));
  }
  if (!is_float(lane_type(dtype)) && op != "abs" && op != "popcount" && op != "clz")
    dtype = vector_of(DType::Float32, lanes);
  for (Expr& arg : args) arg = cast(dtype, arg, span);
  return call(op, std::move(args), DType::Void, span);
}

Expr infinity(DType dtype) {
  if (!has_infinity(dtype)) {
    throw error({}, "{} has no infinity", name_of(dtype)).help("use T.max_value or T.min_value");
  }
  return FloatImm{dtype, HUGE_VAL};
}

Expr combine(Combiner op, const Expr& a, const Expr& b) {
  using enum BinaryOp;
  constexpr BinaryOp kOps[] = {Add, Max, Min, BitAnd, BitOr, BitXor};
  return binary(kOps[static_cast<size_t>(op)], a, b);
}

Expr identity_of(Combiner op, DType dtype) {
  if (op == Combiner::Max)
    return has_infinity(dtype) ? Expr(FloatImm{dtype, -HUGE_VAL}) : constant(lowest_value(dtype));
  if (op == Combiner::Min) return has_infinity(dtype) ? infinity(dtype) : constant(highest_value(dtype));
  return make_int(dtype, op == Combiner::BitAnd ? -1 : 0);
}

Exprs coordinates_of(Expr position, const Exprs& shape) {
  Exprs coordinates(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    coordinates[axis] = floormod(position, shape[axis]);
    position = floordiv(position, shape[axis]);
  }
  return coordinates;
}

}  // namespace tilec::T
