#include "src/analysis/dependences.h"

#include "src/analysis/accesses.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr Interval kNever{1, 0};
/// Offsets and factors beyond this are not reasoned about, so that no sum here overflows.
constexpr int64_t kLargest = int64_t{1} << 30;
constexpr int64_t kMostNodes = 256;

int64_t floor_divide(int64_t a, int64_t b) { return a / b - (a % b < 0 ? 1 : 0); }

bool is_small(const Expr& expr) {
  int64_t nodes = 0;
  walk(expr, [&](const Object&) { return ++nodes < kMostNodes; });
  return nodes < kMostNodes;
}

/// Whether the two are `x % m` and `(x + c) % m` for a `c` that `m` does not divide, as the slots of a ring are.
bool are_other_slots(const LinearForm& a, const LinearForm& b) {
  const Expr first = a.lone_atom();
  const Expr second = b.lone_atom();
  const auto* x = first ? first.as<Binary>() : nullptr;
  const auto* y = second ? second.as<Binary>() : nullptr;
  if (x == nullptr || y == nullptr || x->op != BinaryOp::FloorMod || y->op != x->op) return false;
  const int64_t slots = constant_of(x->b).value_or(0);
  LinearForm apart = LinearForm::of(x->a);
  apart.add(LinearForm::of(y->a), -1);
  return slots > 0 && constant_of(y->b) == slots && apart.terms.empty() && apart.constant % slots != 0;
}

}  // namespace

Dependences::Dependences(const Stmt& block, Var counter, const Uniformity& uniformity)
    : counter_(std::move(counter)), uniformity_(uniformity) {
  walk(block, [&](const Object& node) {
    if (const auto* let = node.as<Let>()) {
      const Expr value = written_out(let->value);
      const auto [entry, is_new] = values_.try_emplace(let->var.get(), value);
      if (!is_new || !is_arithmetic(value) || !is_small(value)) entry->second = {};
    }
    if (const auto* atomic = node.as<Atomic>(); atomic != nullptr && atomic->result) values_[atomic->result.get()] = {};
    return is_stmt(node.kind());
  });
}

Expr Dependences::written_out(const Expr& index) const {
  return rewrite_bottom_up<VarNode>(index, [&](const VarNode&, const Expr& var) {
    const auto found = values_.find(var.get());
    return found != values_.end() && found->second ? found->second : var;
  });
}

std::optional<Dependences::Stretch> Dependences::stretch_of(const Expr& start, const Expr& length,
                                                            const Ranges& inner) const {
  if (!is_index_type(start.dtype()) || !constant_of(length) || *constant_of(length) > kLargest) return std::nullopt;
  const LinearForm whole = LinearForm::of(written_out(start));
  if (whole.constant > kLargest || whole.constant < -kLargest) return std::nullopt;
  Stretch stretch{{.dtype = whole.dtype, .constant = whole.constant}, *constant_of(length)};
  for (const auto& [atom, factor] : whole.terms) {
    if (factor > kLargest || factor < -kLargest) return std::nullopt;
    if (const auto range = inner.find(atom.get()); range != inner.end()) {
      const Interval reach = range->second * Interval::point(factor);
      if (!reach.within({-kLargest, kLargest})) return std::nullopt;
      stretch.start.constant += reach.lo;
      stretch.length += reach.hi - reach.lo;
      continue;
    }
    const bool varies = contains(atom, [&](const Object& node) { return inner.contains(node.get()); });
    if (varies || !is_arithmetic(atom) || !uniformity_.is_uniform(atom)) return std::nullopt;
    stretch.start.add(atom, factor);
  }
  return stretch;
}

Dependences::Touches Dependences::touches_of(const Stmt& stmt) const {
  Ranges inner;
  const auto count = [&](const Var& var, const Expr& min, const Expr& extent) {
    const bool is_constant = constant_of(min) && constant_of(extent);
    const Interval range =
        is_constant ? Interval::point(*constant_of(min)) + Interval{0, std::max<int64_t>(*constant_of(extent), 1) - 1}
                    : Interval();
    const auto [entry, is_new] = inner.try_emplace(var.get(), range);
    entry->second = entry->second.join(range);
  };
  walk(stmt, [&](const Object& node) {
    if (const auto* serial = node.as<For>()) count(serial->var, serial->min, serial->extent);
    if (const auto* let = node.as<Let>()) inner[let->var.get()] = {};
    if (const auto* parallel = node.as<Parallel>()) {
      for (size_t axis = 0; axis < parallel->vars.size(); ++axis)
        count(parallel->vars[axis], 0, parallel->extents[axis]);
    }
    return is_stmt(node.kind());
  });
  Touches touches;
  for (const Access& access : accesses_of(stmt)) {
    Touch& touch = touches.emplace_back(Touch{access.buffer, access.writes});
    if (access.buffer->scope >= Scope::Local || access.site.kind() == NodeKind::Address) continue;
    // Under strides of the user's, two places may be one element.
    if (!access.buffer->strides.empty()) continue;
    const auto* region = access.site.as<RegionNode>();
    for (size_t axis = 0; axis < access.indices().size(); ++axis)
      touch.axes.push_back(stretch_of(access.indices()[axis], region != nullptr ? region->extents[axis] : 1, inner));
  }
  return touches;
}

Interval Dependences::meeting_distances(const Stretch& earlier, const Stretch& later, Interval distances) const {
  const bool is_one_iteration = distances.lo == 0 && distances.hi == 0;
  if (is_one_iteration && earlier.length == 1 && later.length == 1 && are_other_slots(earlier.start, later.start))
    return kNever;
  if (earlier.start.dtype != later.start.dtype) return distances;
  LinearForm apart = later.start;
  apart.add(earlier.start, -1);
  if (!apart.terms.empty()) return distances;

  int64_t stride = 0;
  const auto changes = [&](const Object& node) { return node.same_as(counter_) || values_.contains(node.get()); };
  for (const auto& [atom, factor] : later.start.terms) {
    if (atom.same_as(counter_)) {
      stride = factor;
    } else if (!is_one_iteration && contains(atom, changes)) {
      return distances;
    }
  }
  // They overlap where the stride times the distance lies in this range.
  Interval shifts{1 - later.length - apart.constant, earlier.length - 1 - apart.constant};
  if (stride == 0) return shifts.lo <= 0 && shifts.hi >= 0 ? distances : kNever;
  if (stride < 0) shifts = {-shifts.hi, -shifts.lo};
  return distances.meet({-floor_divide(-shifts.lo, std::abs(stride)), floor_divide(shifts.hi, std::abs(stride))});
}

bool Dependences::may_meet(const Touches& earlier, const Touches& later, Interval distances) const {
  const auto meet = [&](const Touch& a, const Touch& b) {
    if ((!a.writes && !b.writes) || !a.buffer->data.same_as(b.buffer->data)) return false;
    Interval left = distances;
    const size_t axes = a.buffer.same_as(b.buffer) ? std::min(a.axes.size(), b.axes.size()) : 0;
    for (size_t axis = 0; axis < axes && left.lo <= left.hi; ++axis) {
      if (a.axes[axis] && b.axes[axis]) left = meeting_distances(*a.axes[axis], *b.axes[axis], left);
    }
    return left.lo <= left.hi;
  };
  return std::ranges::any_of(
      earlier, [&](const Touch& a) { return std::ranges::any_of(later, [&](const Touch& b) { return meet(a, b); }); });
}

}  // namespace tilec
