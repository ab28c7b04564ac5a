#include "src/analysis/accesses.h"

#include "src/arith/linear_form.h"
#include "src/ir/rearrangements.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

void add_region(const Region& region, bool reads, bool writes, std::vector<Access>& found) {
  found.push_back({.buffer = region->buffer, .reads = reads, .writes = writes, .site = region});
}

void add_tile_op(const Object& node, std::vector<Access>& found) {
  if (const auto* copy = node.as<Copy>()) {
    add_region(copy->src, true, false, found);
    add_region(copy->dst, false, true, found);
  } else if (const auto* fill = node.as<Fill>()) {
    add_region(fill->dst, false, true, found);
  } else if (const auto* gemm = node.as<Gemm>()) {
    add_region(gemm->a, true, false, found);
    add_region(gemm->b, true, false, found);
    if (gemm->metadata) add_region(gemm->metadata, true, false, found);
    add_region(gemm->c, constant_of(gemm->clear_accum) != 1, true, found);
  } else if (const auto* reduce = node.as<Reduce>()) {
    add_region(reduce->src, true, false, found);
    add_region(reduce->dst, !reduce->clear, true, found);
  } else if (const auto* scan = node.as<Scan>()) {
    add_region(scan->src, true, false, found);
    add_region(scan->dst, false, true, found);
  } else if (const auto* atomic = node.as<TileAtomic>()) {
    add_region(atomic->src, true, false, found);
    add_region(atomic->dst, true, true, found);
    found.back().is_atomic = true;
  } else if (is_rearrangement(node.kind())) {
    const auto [src, dst] = sides_of_rearrangement(node);
    add_region(src, true, false, found);
    add_region(dst, false, true, found);
  }
}

void collect(const Object& node, const Op* op, ArgUse use, std::vector<Access>& found) {
  if (const auto* applied = node.as<Call>()) {
    for (size_t i = 0; i < applied->args.size(); ++i)
      collect(applied->args[i], applied->op, applied->op->use_of(i), found);
    return;
  }
  for_each_child(node, [&](const Object& child) { collect(child, nullptr, ArgUse::Value, found); });
  if (const auto* load = node.as<Load>()) {
    found.push_back({.buffer = load->buffer, .reads = true, .site = node});
  } else if (const auto* store = node.as<Store>()) {
    found.push_back({.buffer = store->buffer, .writes = true, .site = node});
  } else if (const auto* atomic = node.as<Atomic>()) {
    found.push_back({.buffer = atomic->buffer, .reads = true, .writes = true, .is_atomic = true, .site = node});
  } else if (const auto* address = node.as<Address>()) {
    // An address that is passed as a plain value may be used for anything. The others are mbarriers.
    const bool is_atomic = op == nullptr || op->effect == Effect::Signal ||
                           (op->effect == Effect::Issue && use == ArgUse::Updates && is_shared(address->buffer->scope));
    found.push_back({address->buffer, use != ArgUse::Writes, use != ArgUse::Reads, is_atomic, node, op});
  } else if (is_tile_op(node.kind())) {
    add_tile_op(node, found);
  }
}

bool has_access(const Object& root, const Buffer& buffer, bool reads, bool writes) {
  return std::ranges::any_of(accesses_of(root), [&](const Access& access) {
    return access.storage() == buffer->data.get() && ((reads && access.reads) || (writes && access.writes));
  });
}

}  // namespace

const Exprs& Access::indices() const {
  switch (site.kind()) {
    case NodeKind::Load: return site.as<Load>()->indices;
    case NodeKind::Store: return site.as<Store>()->indices;
    case NodeKind::Atomic: return site.as<Atomic>()->indices;
    case NodeKind::Address: return site.as<Address>()->indices;
    default: return site.as<RegionNode>()->mins;
  }
}

std::vector<Access> accesses_of(const Object& root) {
  std::vector<Access> found;
  if (root) collect(root, nullptr, ArgUse::Value, found);
  return found;
}

bool reads_storage(const Object& root, const Buffer& buffer) { return has_access(root, buffer, true, false); }
bool writes_storage(const Object& root, const Buffer& buffer) { return has_access(root, buffer, false, true); }
bool touches_storage(const Object& root, const Buffer& buffer) { return has_access(root, buffer, true, true); }

bool conflict(const Object& a, const Object& b) {
  const std::vector<Access> others = accesses_of(b);
  return std::ranges::any_of(accesses_of(a), [&](const Access& one) {
    return std::ranges::any_of(
        others, [&](const Access& other) { return one.storage() == other.storage() && (one.writes || other.writes); });
  });
}

bool is_arithmetic(const Expr& expr) {
  return !contains(expr, [](const Object& node) {
    const auto* applied = node.as<Call>();
    return node.kind() == NodeKind::BufferNode || (applied != nullptr && applied->op->effect != Effect::Pure);
  });
}

bool jumps_out(const Stmt& body) {
  bool found = false;
  walk(body, [&](const Object& node) {
    if (node.kind() == NodeKind::For || node.kind() == NodeKind::While) {
      for_each<Jump>(node, [&](const Jump& jump, const Object&) { found = found || jump.kind == JumpKind::Return; });
      return false;
    }
    found = found || node.kind() == NodeKind::Jump;
    return is_stmt(node.kind());
  });
  return found;
}

std::vector<int64_t> constant_extents(const Exprs& extents) {
  std::vector<int64_t> values;
  for (const Expr& extent : extents) {
    const auto value = constant_of(extent);
    if (!value) throw internal_error("an extent is not a constant");
    values.push_back(*value);
  }
  return values;
}

bool all_constant(const Exprs& exprs) {
  return std::ranges::all_of(exprs, [](const Expr& expr) { return constant_of(expr).has_value(); });
}

bool is_whole(const Region& region) {
  return std::ranges::all_of(region->mins, [](const Expr& min) { return constant_of(min) == 0; }) &&
         std::ranges::equal(region->extents, region->buffer->shape, same_expr);
}

int64_t bytes_of(const Buffer& buffer) {
  int64_t bytes = bytes_of(buffer->dtype);
  for (const int64_t extent : constant_extents(buffer->shape)) bytes *= extent;
  return bytes;
}

Exprs strides_of(const Buffer& buffer) {
  if (!buffer->strides.empty()) return buffer->strides;
  Exprs strides(buffer->shape.size());
  Expr stride = make_int(DType::Int64, 1);
  for (size_t axis = strides.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = stride * buffer->shape[axis];
  }
  return strides;
}

}  // namespace tilec
