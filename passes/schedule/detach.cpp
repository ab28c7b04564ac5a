#include "passes/schedule/detach.h"

#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/arith/linear_form.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Partners are found by trying every block.
constexpr int64_t kMostBlocksTried = int64_t{1} << 16;

bool is_zeroed_before(const Stmt& loop, const Buffer& accumulator, const Stmt& kernel) {
  bool is_zeroed = false;
  for_each<Seq>(kernel, [&](const Seq& block, const Object&) {
    const auto place = std::ranges::find(block.seq, loop.get(), &Stmt::get);
    if (place == block.seq.end()) return;
    const auto last = std::find_if(std::make_reverse_iterator(place), block.seq.rend(),
                                   [&](const Stmt& item) { return touches_storage(item, accumulator); });
    const Fill* fill = last != block.seq.rend() ? last->as<Fill>() : nullptr;
    is_zeroed = fill != nullptr && fill->dst->buffer.same_as(accumulator) && is_whole(fill->dst) &&
                scalar_of(fill->value) && scalar_of(fill->value)->bits == 0;
  });
  return is_zeroed;
}

/// The largest expressions in `root` that the block's place in the grid decides, and nothing else.
Exprs parts_by_block(const Stmt& root, const Launch& launch) {
  const auto is_block_var = [&](const Object& node) {
    return std::ranges::count(launch.block_vars, node.get(), &Var::get) > 0;
  };
  const auto is_by_block = [&](const Expr& value) {
    return is_arithmetic(value) && !contains(value, [&](const Object& node) {
             return node.kind() == NodeKind::VarNode && !is_block_var(node);
           });
  };
  Substitution values;
  for_each<Let>(root, [&](const Let& let, const Object&) {
    if (const Expr value = substitute(let.value, values); is_by_block(value)) values[let.var.get()] = value;
  });
  Exprs parts;
  walk(root, [&](const Object& node) {
    if (node.kind() == NodeKind::Assume || (node.as<Let>() != nullptr && values.contains(node.as<Let>()->var.get())))
      return false;
    const Expr value = is_expr(node.kind()) ? substitute(Expr(node.get()), values) : Expr();
    if (!value || !is_by_block(value)) return true;
    if (contains(value, is_block_var)) parts.push_back(value);
    return false;
  });
  return parts;
}

}  // namespace

std::vector<const Gemm*> gemms_of(const Stmt& loop) {
  std::vector<const Gemm*> gemms;
  for_each<Gemm>(loop, [&](const Gemm& gemm, const Object&) { gemms.push_back(&gemm); });
  return gemms;
}

std::vector<Buffer> accumulators_of(const Stmt& loop) {
  std::vector<Buffer> accumulators;
  for (const Gemm* gemm : gemms_of(loop)) {
    if (std::ranges::count(accumulators, gemm->c->buffer.get(), &Buffer::get) == 0)
      accumulators.push_back(gemm->c->buffer);
  }
  return accumulators;
}

bool clears_at_start(const Stmt& loop, const Buffer& accumulator) {
  const For& serial = *loop.as<For>();
  const std::vector<const Gemm*> gemms = gemms_of(loop);
  const Gemm& first =
      **std::ranges::find(gemms, accumulator.get(), [](const Gemm* gemm) { return gemm->c->buffer.get(); });
  return evaluate(substitute(first.clear_accum, serial.var, serial.min), {}, {}) == 1;
}

std::string obstacle_to_detaching(const Stmt& loop, const Launch& launch, const std::vector<Ring>& fed) {
  const Foresight beside(launch);
  const auto uses = [](const Object& root, const Buffer& buffer) {
    return std::ranges::count(accesses_of(root), buffer->data.get(), &Access::storage);
  };
  for (const Gemm* gemm : gemms_of(loop)) {
    for (const Region& operand : {gemm->a, gemm->b}) {
      const Buffer& tile = operand->buffer;
      const auto ring = std::ranges::find(fed, tile.get(), [](const Ring& known) { return known.tile.get(); });
      if (ring == fed.end() || !mentions(loop, ring->loads.front().original) ||
          uses(loop, tile) != uses(launch.body, tile))
        return fmt::format("'{}' is not only loaded by the producer for this loop", tile->name);
    }
    const auto is_known = [&](const Expr& value) { return beside.knows(value); };
    if (!std::ranges::all_of(gemm->a->mins, is_known) || !std::ranges::all_of(gemm->b->mins, is_known) ||
        !is_known(gemm->clear_accum))
      return "a gemm depends on what the kernel computes";
  }
  for (const Stmt& item : statements_of(loop.as<For>()->body)) {
    if (item.kind() != NodeKind::Gemm && item.kind() != NodeKind::Copy && item.kind() != NodeKind::Alloc &&
        !beside.can_repeat(item))
      return "it depends on what the kernel computes";
    const auto is_fed = [&](const Ring& ring) { return ring.loads.front().original.same_as(item); };
    if (item.kind() == NodeKind::Copy && std::ranges::none_of(fed, is_fed))
      return "the producer does not issue all its loads";
  }
  for (const Buffer& accumulator : accumulators_of(loop)) {
    const auto is_alias = [&](const Gemm* gemm) {
      return gemm->c->buffer->data.same_as(accumulator->data) && !gemm->c->buffer.same_as(accumulator);
    };
    if (std::ranges::any_of(gemms_of(loop), is_alias) ||
        (!clears_at_start(loop, accumulator) && !is_zeroed_before(loop, accumulator, launch.body)))
      return fmt::format("'{}' does not start from zero", accumulator->name);
  }
  return {};
}

int64_t distance_to_partner(const Schedule& schedule, const Launch& launch) {
  int64_t blocks = 1;
  for (const Expr& extent : launch.grid)
    blocks = std::min(blocks * constant_of(extent).value_or(kMostBlocksTried + 1), kMostBlocksTried + 1);
  if (blocks > kMostBlocksTried) return 0;

  std::vector<const Gemm*> gemms;
  for (const Stmt& loop : schedule.detached) std::ranges::copy(gemms_of(loop), std::back_inserter(gemms));
  const Stmt common = Foresight(launch).slice(launch.body, [&](const Stmt& item) -> Stmt {
    if (const auto* gemm = item.as<Gemm>(); std::ranges::count(gemms, gemm) > 0)
      return Fill{gemm->a, gemm->clear_accum};  // only to name what must be the same in both
    const auto* copy = item.as<Copy>();
    const auto is_read_by = [&](const Gemm* gemm) { return gemm->b->buffer.same_as(copy->dst->buffer); };
    return copy != nullptr && std::ranges::any_of(gemms, is_read_by) ? item : Stmt();
  });
  const Exprs parts = parts_by_block(common, launch);
  const auto value_in = [&](int64_t block, const Expr& part) {
    std::vector<int64_t> place;
    for (const int64_t extent : constant_extents(launch.grid))
      place.push_back(std::exchange(block, block / extent) % extent);
    return evaluate(part, launch.block_vars, place);
  };
  for (int64_t distance = 1; 2 * distance <= blocks; ++distance) {
    bool agree = blocks % (2 * distance) == 0;
    for (int64_t pair = 0; agree && 2 * pair < blocks; ++pair) {
      const int64_t first = pair / distance * 2 * distance + pair % distance;
      agree = std::ranges::all_of(parts, [&](const Expr& part) {
        const std::optional<int64_t> value = value_in(first, part);
        return value && value == value_in(first + distance, part);
      });
    }
    if (agree) return distance;
  }
  return 0;
}

Copy half_of_load(const Copy& load, const Buffer& half, const Expr& rank) {
  RegionNode src = *load.src;
  size_t axis = 0;
  for (size_t spanned = 0; spanned < half->shape.size(); ++spanned, ++axis) {
    while (constant_of(src.extents[axis]) == 1) ++axis;
    if (same_expr(src.extents[axis], half->shape[spanned])) continue;
    src.extents[axis] = half->shape[spanned];
    src.mins[axis] = src.mins[axis] + rank * half->shape[spanned];
  }
  Copy result = load;
  result.src = Region(std::move(src), load.src.span());
  result.dst = whole(half);
  result.loop_layout.reset();
  return result;
}

}  // namespace tilec
