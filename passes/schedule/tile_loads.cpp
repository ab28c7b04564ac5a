#include "passes/schedule/tile_loads.h"

#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/analysis/liveness.h"
#include "src/arith/linear_form.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostTripsHeld = 16;

bool outlives_statement(const Object& node, const Buffer& tile) {
  const auto* copy = node.as<Copy>();
  const auto* gemm = node.as<Gemm>();
  const auto* applied = node.as<Call>();
  const bool is_asynchronous = (copy != nullptr && copy->async) || (gemm != nullptr && gemm->async) ||
                               (applied != nullptr && applied->op->effect == Effect::Issue);
  return is_asynchronous && touches_storage(node, tile);
}

Buffer fragment_with(const std::string& name, DType dtype, const FragmentLayout& layout, const Span& span) {
  BufferNode fields = *temporary(name + "_next", layout.shape(), dtype, Scope::Fragment);
  fields.layout = layout;
  return Buffer(std::move(fields), span);
}

/// Moves the reads of tensors that every iteration of a parallel loop makes into loops of their own.
class ReadHoister {
 public:
  ReadHoister(const Stmt& op, const Parallel& loop, const Foresight& ahead) : op_(op), loop_(loop), ahead_(ahead) {}

  std::vector<Ring> rings;

  Stmt hoist() {
    Stmts items = statements_of(loop_.body);
    for (Stmt& item : items) {
      if (item.kind() != NodeKind::Store && item.kind() != NodeKind::Let && item.kind() != NodeKind::Atomic) break;
      item = within(item);
      if (const auto* let = item.as<Let>()) inner_.push_back(let->var);
      if (const auto* atomic = item.as<Atomic>(); atomic != nullptr && atomic->result) inner_.push_back(atomic->result);
    }
    Parallel rest = loop_;
    rest.body = seq(items);
    return with_default_span(rest, op_.span());
  }

 private:
  template <class Handle>
  Handle within(const Handle& node) {
    return map_children(node, [&](const Object& child) -> Object {
      return is_expr(child.kind()) ? Object(visit(Expr(child.get()))) : child;
    });
  }

  Expr visit(const Expr& value) {
    const auto* choice = value.as<Select>();
    const bool is_masked = choice != nullptr && scalar_of(choice->false_value);
    const auto* read = (is_masked ? choice->true_value : value).as<Load>();
    if (read != nullptr && read->buffer->scope == Scope::Global && ahead_.knows(value) &&
        std::ranges::none_of(inner_, [&](const Var& var) { return mentions(value, var); }))
      return fetch(value, read->buffer);
    if (choice != nullptr)
      return {Select{visit(choice->condition), choice->true_value, choice->false_value}, value.span()};
    const auto* operation = value.as<Binary>();
    const bool may_stop_early =
        operation != nullptr && (operation->op == BinaryOp::And || operation->op == BinaryOp::Or);
    return may_stop_early ? value : within(value);
  }

  /// A register serves all the iterations of a thread that differ only in variables which `value` does not use.
  Expr fetch(const Expr& value, const Buffer& tensor) {
    Parallel fetching;
    std::vector<Projection> kept;
    for (size_t axis = 0; axis < loop_.vars.size(); ++axis) {
      if (!mentions(value, loop_.vars[axis])) continue;
      kept.push_back({.axis = static_cast<int>(axis)});
      fetching.vars.push_back(loop_.vars[axis]);
      fetching.extents.push_back(loop_.extents[axis]);
    }
    Exprs used(fetching.vars.begin(), fetching.vars.end());
    if (kept.empty()) {  // the same for all of the parallel loop
      if (!ahead_.follows_iteration(value)) return value;
      used.emplace_back(0);
      fetching.vars.emplace_back("only");
      fetching.extents.emplace_back(1);
      kept.emplace_back();
    }
    fetching.loop_layout = project(*loop_.loop_layout, kept, constant_extents(fetching.extents));
    const Buffer held = fragment_with(tensor->name, value.dtype(), *fetching.loop_layout, op_.span());
    fetching.body = store(held, {fetching.vars.begin(), fetching.vars.end()}, value);
    rings.push_back({held, Carrier::Registers, {{op_, with_default_span(fetching, op_.span())}}});
    return load(held, used);
  }

  const Stmt& op_;
  const Parallel& loop_;
  const Foresight& ahead_;
  Vars inner_;
};

/// The same for a short loop of single threads, whose reads go to an array.
std::vector<Ring> split_thread_loop(const Stmt& op, const Foresight& ahead) {
  For rest = *op.as<For>();
  const int64_t trips = constant_of(rest.extent).value_or(0);
  if (constant_of(rest.min) != 0 || trips < 1 || trips > kMostTripsHeld || jumps_out(rest.body)) return {};
  rest.kind = LoopKind::Unrolled;
  std::vector<Ring> rings;
  Stmts definitions;
  Stmts items = statements_of(rest.body);
  for (Stmt& item : items) {
    const auto* write = item.as<Store>();
    if (ahead.can_repeat(item)) definitions.push_back(item);
    const auto is_lazy = [](const Object& node) {
      return node.kind() == NodeKind::Select || node.get()->dtype == DType::Bool;
    };
    if (write == nullptr || contains(write->value, is_lazy)) continue;
    const Expr value = write->value;
    walk(value, [&](const Object& node) {
      const auto* read = node.as<Load>();
      if (read == nullptr || read->buffer->scope != Scope::Global || !ahead.knows(node)) return true;
      const Buffer held = temporary(read->buffer->name + "_next", {trips}, read->buffer->dtype, Scope::Local);
      For fetch = rest;
      fetch.body = seq({seq(definitions), store(held, {rest.var}, Expr(node.get()))});
      rings.push_back({held, Carrier::Registers, {{op, with_default_span(fetch, op.span())}}});
      item = substitute(item, node, load(held, {rest.var}));
      return false;
    });
  }
  rest.body = seq(items);
  if (!rings.empty()) rings.back().loads[0].rest = Stmt(std::move(rest), op.span());
  return rings;
}

std::vector<Ring> split_copy(const Stmt& op, const Foresight& ahead) {
  const Copy& copy = *op.as<Copy>();
  const Buffer& tensor = copy.src->buffer;
  if (tensor->scope != Scope::Global || copy.async || !copy.dispatch.empty() || !ahead.knows(copy.src)) return {};
  const Buffer held = fragment_with(copy.dst->buffer->name, tensor->dtype, *copy.loop_layout, op.span());
  Copy in = copy;
  Copy out = copy;
  in.dst = out.src = whole(held);
  return {{held, Carrier::Registers, {{op, Stmt(in, op.span()), Stmt(out, op.span())}}}};
}

}  // namespace

std::optional<Gather> as_gather(const Parallel& loop) {
  const auto* write = loop.body.as<Store>();
  if (write == nullptr || !is_shared(write->buffer->scope) || write->indices.size() < loop.vars.size())
    return std::nullopt;
  const Buffer& dst = write->buffer;
  const auto rank = std::ssize(loop.vars);
  const Exprs slot(write->indices.begin(), write->indices.end() - rank);
  const auto is_fixed = [&](const Expr& index) {
    return is_arithmetic(index) &&
           std::ranges::none_of(loop.vars, [&](const Var& var) { return mentions(index, var); });
  };
  if (!std::equal(loop.vars.begin(), loop.vars.end(), write->indices.end() - rank, same_expr) ||
      !std::equal(loop.extents.begin(), loop.extents.end(), dst->shape.end() - rank, same_expr) ||
      !std::ranges::all_of(slot, is_fixed))
    return std::nullopt;
  const auto* choice = write->value.as<Select>();
  const auto* read = (choice != nullptr ? choice->true_value : write->value).as<Load>();
  if (read == nullptr || read->buffer->scope != Scope::Global) return std::nullopt;
  if (choice == nullptr) return Gather{dst, slot, *read, make_bool(true)};
  const std::optional<Scalar> otherwise = scalar_of(choice->false_value);
  return otherwise && otherwise->bits == 0 ? std::optional(Gather{dst, slot, *read, choice->condition}) : std::nullopt;
}

Buffer filled_by(const Stmt& stmt) {
  if (const auto* loop = stmt.as<Parallel>()) return as_gather(*loop).value_or(Gather()).dst;
  const auto* copy = stmt.as<Copy>();
  const bool fills = copy != nullptr && !copy->async && copy->src->buffer->scope == Scope::Global &&
                     is_shared(copy->dst->buffer->scope);
  return fills ? copy->dst->buffer : Buffer();
}

size_t lease_length(const Stmts& items, size_t load, const Buffer& tile) {
  size_t length = 0;
  for (size_t i = load + 1; i < items.size(); ++i) {
    for (const Access& access : accesses_of(items[i])) {
      if (access.storage() == tile->data.get() && access.writes) return length;
    }
    if (reads_storage(items[i], tile)) length = i - load;
  }
  return length;
}

std::string obstacle_to_slot(const Stmts& items, size_t load, const Stmt& kernel) {
  const Buffer tile = filled_by(items[load]);
  if (!overwritten_by(items[load]).same_as(tile)) return fmt::format("it fills only part of '{}'", tile->name);
  const auto is_view = [&](const Object& node) {
    return node.as<View>() != nullptr && node.as<View>()->buffer->data.same_as(tile->data);
  };
  if (contains(kernel, is_view)) return fmt::format("'{}' has a view", tile->name);
  const size_t last = load + lease_length(items, load, tile);
  for (size_t i = load + 1; i <= last; ++i) {
    if (contains(items[i], [&](const Object& node) { return outlives_statement(node, tile); }))
      return fmt::format("an asynchronous operation reads '{}'", tile->name);
    const auto goes_on_elsewhere = [](const Object& node) {
      return node.as<Jump>() != nullptr && node.as<Jump>()->kind != JumpKind::Return;
    };
    if (jumps_out(items[i]) && contains(items[i], goes_on_elsewhere))
      return fmt::format("a break or continue stands before the last reader of '{}'", tile->name);
  }
  if (last == load || is_live_after(items[last], tile, kernel))
    return fmt::format("'{}' is changed in place, or read outside the block of this load", tile->name);
  return {};
}

std::vector<Ring> split_through_registers(const Stmt& op, const Foresight& ahead) {
  if (op.kind() == NodeKind::For) return split_thread_loop(op, ahead);
  const std::optional<Parallel> loop = as_parallel(op);
  if (!loop || !loop->loop_layout) return {};
  if (op.kind() == NodeKind::Copy) return split_copy(op, ahead);
  if (op.kind() != NodeKind::Parallel) return {};
  ReadHoister hoister(op, *loop, ahead);
  const Stmt rest = hoister.hoist();
  if (!hoister.rings.empty()) hoister.rings.back().loads[0].rest = rest;
  return std::move(hoister.rings);
}

}  // namespace tilec
