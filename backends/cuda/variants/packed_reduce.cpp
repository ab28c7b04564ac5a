// The largest or the smallest of 16-bit floats is one of them, so it can be found two at a time with no rounding.

#include "backends/cuda/variants/variants.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"

namespace tilec::cuda {
namespace {

Verdict seeks_extreme_half(const Reduce& reduce, const Site& /*site*/) {
  const DType from = reduce.src->buffer->dtype;
  const DType to = reduce.dst->buffer->dtype;
  const bool suits = (reduce.op == Combiner::Max || reduce.op == Combiner::Min) && is_float(from) &&
                     bits_of(from) == 16 && (to == from || to == DType::Float32);
  return suits && reduce.src->buffer->layout && reduce.dst->buffer->layout ? Verdict::yes() : Verdict::no({});
}

Verdict holds_pairs(const Reduce& reduce, const Site& /*site*/) {
  const FragmentLayout& layout = *reduce.src->buffer->layout;
  if (layout.first_thread() % kWarpSize != 0 || layout.thread_count() % kWarpSize != 0)
    return Verdict::no("the threads do not fill whole warps");
  for (int axis = 0; axis < layout.rank(); ++axis) {
    if (layout.padded_extent(axis) != layout.shape()[axis]) return Verdict::no("the fragment is padded");
  }
  if (!layout.registers().empty() && layout.registers().front().radix % 2 == 0) return Verdict::yes();
  return Verdict::no("a thread's elements do not come in pairs");
}

class PackedReduction {
 public:
  PackedReduction(const Reduce& reduce, const Site& site, const WarpReduction& warp)
      : reduce_(reduce),
        warp_(warp),
        half_(reduce.src->buffer->dtype),
        values_(site.registers(reduce.src->buffer)),
        results_(*constant_of(warp.partial->shape[0])),
        pairs_(temporary("pairs", {results_}, DType::UInt32, Scope::Local)) {}

  Stmt lower() const { return seq({Alloc{pairs_}, within_thread(), among_lanes()}); }

 private:
  Expr combined(const Expr& a, const Expr& b) const {
    return call(fmt::format("{}_{}x2", reduce_.op == Combiner::Max ? "max" : "min", name_of(half_)), {a, b});
  }

  Expr half_of(const Expr& word, int64_t half) const {
    return cast(DType::Float32, reinterpret(half_, cast(DType::UInt16, word >> make_int(DType::UInt32, 16 * half))));
  }

  /// A word of the source is two elements of one line, or one of each of two lines. `pairs_` is indexed by the first.
  Stmt within_thread() const {
    const int64_t count = *constant_of(values_->shape[0]) / 2;
    const Buffer words({.name = values_->name + "_pairs",
                        .data = values_->data,
                        .dtype = DType::UInt32,
                        .shape = {count},
                        .scope = Scope::Local});
    const auto identity = static_cast<int64_t>(identity_of(reduce_.op, half_).bits * 0x10001);
    const Stmt start =
        unrolled("r", results_, [&](const Expr& r) { return store(pairs_, {r}, make_int(DType::UInt32, identity)); });
    const Stmt gather = unrolled("w", count, [&](const Expr& w) {
      const Expr word = load(words, {w}) & make_int(DType::UInt32, reduce_.absolute ? 0x7FFF7FFF : UINT32_MAX);
      const Expr r = warp_.result_of(w * 2);
      return store(pairs_, {r}, combined(load(pairs_, {r}), word));
    });
    const BinaryOp op = binary_op_of(reduce_.op);
    const Stmt clear = unrolled("r", results_, [&](const Expr& r) {
      return store(warp_.partial, {r}, constant(identity_of(reduce_.op, DType::Float32)));
    });
    // Each line's word is taken apart once, at the first of the source's words that it has.
    Stmts split;
    std::vector<bool> is_split(results_);
    for (int64_t w = 0; w < count; ++w) {
      const int64_t first = *constant_of(warp_.result_of(2 * w));
      const int64_t second = *constant_of(warp_.result_of(2 * w + 1));
      if (is_split[first]) continue;
      is_split[first] = true;
      const Expr word = load(pairs_, {first});
      split.push_back(store(warp_.partial, {first}, half_of(word, 0)));
      split.push_back(store(warp_.partial, {second}, binary(op, load(warp_.partial, {second}), half_of(word, 1))));
    }
    return seq({View{words}, start, gather, clear, seq(split)});
  }

  /// One shuffle moves two results.
  Stmt among_lanes() const {
    if (warp_.lane_bits.empty()) return {};
    return unrolled("r", (results_ + 1) / 2, [&](const Expr& r) {
      const Expr low = r * 2;
      const Expr high = minimum(r * 2 + 1, results_ - 1);
      const Expr word = load(pairs_, {r});
      Stmts steps{store(
          pairs_, {r},
          call(fmt::format("pack_{}", name_of(half_)), {load(warp_.partial, {low}), load(warp_.partial, {high})}))};
      for (const int64_t bit : warp_.lane_bits)
        steps.push_back(store(pairs_, {r}, combined(word, call("shfl_xor", {word, bit, kWarpSize}))));
      return seq(
          {seq(steps), store(warp_.partial, {low}, half_of(word, 0)), store(warp_.partial, {high}, half_of(word, 1))});
    });
  }

  const Reduce& reduce_;
  const WarpReduction& warp_;
  DType half_;
  Buffer values_;
  int64_t results_;
  Buffer pairs_;
};

Stmt lower_packed(const Reduce& reduce, const Site& site) {
  return reduce_fragment(reduce, site,
                         [&](const WarpReduction& warp) { return PackedReduction(reduce, site, warp).lower(); });
}

}  // namespace

void add_packed_reduce(Dispatcher& table) {
  table.add({.primitive = "reduce",
             .target_kind = "cuda",
             .name = "cuda.packed",
             .priority = 15,
             .when = {predicate("halves", seeks_extreme_half), needs_feature("mma"), predicate("pairs", holds_pairs)},
             .lower = lowering(lower_packed)});
}

}  // namespace tilec::cuda
