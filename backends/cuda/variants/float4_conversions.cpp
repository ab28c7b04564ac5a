// Blackwell converts two float4 values at a time, from float32 and to float16.

#include "backends/cuda/variants/variants.h"
#include "src/dispatch/tile_op.h"
#include "src/packed/lanes.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

using enum DType;

bool is_rounding(const Object& node) { return node.kind() == NodeKind::Cast && dtype_of(node) == Float4E2M1; }

bool is_widening(const Object& node) {
  const auto* conversion = node.as<Cast>();
  return conversion != nullptr && conversion->value.dtype() == Float4E2M1 && whole_of_split(conversion->value);
}

Object with_instructions(const Object& node);

Expr rounded_pair(const Expr& low, const Expr& high) {
  const auto operand = [](const Expr& rounding) {
    return rounding ? cast(Float32, downcast<Expr>(with_instructions(rounding.as<Cast>()->value))) : Expr(0.0);
  };
  return call("pack_float4_e2m1fn", {operand(low), operand(high)});
}

Expr widened(const Expr& element) {
  const Expr whole = whole_of_split(element);
  const Expr& lane = element.as<ExtractLane>()->lane;
  const Expr both = bytes_of(whole.dtype()) == 1 ? reinterpret(UInt8, whole) : split(whole, UInt8, floordiv(lane, 2));
  return split(call("unpack_float4_e2m1fn", {both}), Float16, floormod(lane, 2));
}

Object with_instructions(const Object& node) {
  const Exprs parts = is_expr(node.kind()) ? parts_of_join(downcast<Expr>(node)) : Exprs();
  if (!parts.empty() && std::ranges::all_of(parts, is_rounding)) {
    Exprs bytes;
    for (size_t n = 0; n < parts.size(); n += 2) bytes.push_back(rounded_pair(parts[n], parts[n + 1]));
    return reinterpret(dtype_of(node), make_vector(bytes));
  }
  if (is_rounding(node)) return split(rounded_pair(downcast<Expr>(node), {}), Float4E2M1, 0);
  const Object result = map_child_objects(node, with_instructions);
  return is_widening(result) ? cast(dtype_of(node), widened(result.as<Cast>()->value), node.span()) : result;
}

Verdict converts_float4(const Stmt& op, const Site& site) {
  const bool converts = contains(op, [](const Object& node) { return is_rounding(node) || is_widening(node); });
  return converts && site.target().has("float4 conversions") ? Verdict::yes() : Verdict::no("");
}

}  // namespace

void add_float4_conversions(Dispatcher& table) {
  table.add({.primitive = "unpack",
             .target_kind = "cuda",
             .name = "cuda.float4",
             .priority = 20,
             .when = {{"converts-float4", converts_float4}},
             .lower = [](const Stmt& op, const Site& /*site*/) { return downcast<Stmt>(with_instructions(op)); }});
}

}  // namespace tilec::cuda
