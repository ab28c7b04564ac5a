#include <bit>

#include "passes/build.h"
#include "passes/layout/layout_exprs.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"

namespace tilec {
namespace {

/// Threads whose numbers differ by multiples of `weight` below `weight * radix` hold parts of the same line.
struct Partners {
  int64_t weight;
  int64_t radix;
};

/// Reduces each thread's own registers, then among lanes by shuffles, then among the rest through shared memory.
/// Every holder of a result combines the same values in the same order, so replicas agree bit for bit.
class FragmentReduction {
 public:
  FragmentReduction(const Reduce& reduce, const Site& site, bool may_shuffle)
      : reduce_(reduce), site_(site), source_(*reduce.src->buffer->layout), result_(*reduce.dst->buffer->layout) {
    const DType dtype = reduce.dst->buffer->dtype;
    partial_ = temporary("partial", {result_.register_count()},
                         is_float(dtype) ? promote(dtype, DType::Float32) : dtype, Scope::Local);
    int64_t weight = 1;
    for (const Digit& digit : source_.threads()) {
      if (digit.axis == reduce.dim) split_partners({weight, digit.radix}, may_shuffle);
      weight *= digit.radix;
    }
  }

  Stmt reduce_registers() const {
    const Buffer values = site_.registers(reduce_.src->buffer);
    const Stmt accumulate = unrolled("r", source_.register_count(), [&](const Expr& r) {
      Expr value = cast(reduce_.dst->buffer->dtype, load(values, {r}));
      if (reduce_.absolute) value = call("abs", {value});
      return only_if(is_real(source_, element_in(source_, site_.thread, r)), combine_into(result_of(r), value));
    });
    return seq({for_each_result([&](const Expr& r) { return store(partial_, {r}, identity()); }), accumulate});
  }

  Stmt in_other_way(FunctionRef<Stmt(const WarpReduction&)> within_warp) const {
    const auto result = [&](const Expr& r) { return result_of(r); };
    return within_warp({partial_, shuffle_masks_, result});
  }

  Stmt shuffles() const {
    Stmts steps;
    for (const int64_t mask : shuffle_masks_) {
      steps.push_back(for_each_result([&](const Expr& r) {
        return combine_into(r, call("shfl_xor", {load(partial_, {r}), mask, site_.target().warp_size}));
      }));
    }
    return seq(steps);
  }

  Stmt all_lanes_at_once(Expr (*over_warp)(Combiner, const Expr&)) const {
    return for_each_result(
        [&](const Expr& r) { return store(partial_, {r}, over_warp(reduce_.op, load(partial_, {r}))); });
  }

  Stmt lower(const Stmts& within_warp) const {
    if (distant_.empty()) return seq({Alloc{partial_}, step(seq({seq(within_warp), write_result()}))});

    int64_t partners = 1;
    for (const Partners& digit : distant_) partners *= digit.radix;
    std::vector<int64_t> shape{partners};
    for (int axis = 0; axis < result_.rank(); ++axis) shape.push_back(result_.padded_extent(axis));
    const Buffer scratch = temporary("partials", shape, partial_->dtype, Scope::SharedDynamic);
    return seq({Alloc{partial_}, Alloc{scratch}, step(seq({seq(within_warp), publish(scratch)})),
                step(seq({gather(scratch, partners), write_result()}))});
  }

 private:
  void split_partners(Partners digit, bool may_shuffle) {
    const auto is_lane_bit = [&] {
      return std::has_single_bit(static_cast<uint64_t>(digit.weight)) && digit.weight < site_.target().warp_size;
    };
    for (; may_shuffle && digit.radix % 2 == 0 && is_lane_bit(); digit = {digit.weight * 2, digit.radix / 2}) {
      shuffle_masks_.push_back(digit.weight);
    }
    if (digit.radix > 1) distant_.push_back(digit);
  }

  Stmt step(const Stmt& body) const {
    const bool is_whole_group = source_.thread_count() == site_.thread_count;
    return Unordered{is_whole_group ? body : only_if(takes_part(source_, site_.thread), body)};
  }

  Stmt for_each_result(FunctionRef<Stmt(const Expr&)> body) const {
    return unrolled("r", result_.register_count(), body);
  }

  Stmt combine_into(const Expr& r, const Expr& value) const {
    return store(partial_, {r}, binary(binary_op_of(reduce_.op), load(partial_, {r}), value));
  }

  Expr identity() const { return constant(identity_of(reduce_.op, partial_->dtype)); }

  Expr result_of(const Expr& r) const {
    Exprs line = element_in(source_, source_.first_thread(), r);
    line.erase(line.begin() + reduce_.dim);
    return register_for(result_, line);
  }

  Exprs slot(const Expr& partner, const Expr& r) const {
    Exprs index = element_in(result_, site_.thread, r);
    index.insert(index.begin(), partner);
    return index;
  }

  Stmt publish(const Buffer& scratch) const {
    const Expr thread = site_.thread - source_.first_thread();
    Expr partner = 0;
    for (const Partners& digit : distant_)
      partner = partner * digit.radix + floormod(floordiv(thread, digit.weight), digit.radix);
    int64_t shuffled = 0;
    for (const int64_t mask : shuffle_masks_) shuffled |= mask;
    const Expr speaks = logical_and(is_first_replica(source_, site_.thread), equal(thread & shuffled, 0));
    return only_if(
        speaks, for_each_result([&](const Expr& r) { return store(scratch, slot(partner, r), load(partial_, {r})); }));
  }

  Stmt gather(const Buffer& scratch, int64_t partners) const {
    return for_each_result([&](const Expr& r) {
      const Stmt others = loop("p", partners - 1, partners <= 16 ? LoopKind::Unrolled : LoopKind::Serial,
                               [&](const Expr& p) { return combine_into(r, load(scratch, slot(p + 1, r))); });
      return seq({store(partial_, {r}, load(scratch, slot(0, r))), others});
    });
  }

  Stmt write_result() const {
    const Buffer result = site_.registers(reduce_.dst->buffer);
    return for_each_result([&](const Expr& r) {
      const Expr value = load(partial_, {r});
      return store(result, {r}, reduce_.clear ? value : binary(binary_op_of(reduce_.op), load(result, {r}), value));
    });
  }

  const Reduce& reduce_;
  const Site& site_;
  const FragmentLayout& source_;
  const FragmentLayout& result_;
  Buffer partial_;
  std::vector<int64_t> shuffle_masks_;
  std::vector<Partners> distant_;
};

Verdict has_layouts(const Reduce& reduce, const Site& /*site*/) {
  if (reduce.src->buffer->layout && reduce.dst->buffer->layout) return Verdict::yes();
  return Verdict::no("the operands are not fragments with layouts");
}

Verdict fills_whole_warps(const Reduce& reduce, const Site& site) {
  const FragmentLayout& layout = *reduce.src->buffer->layout;
  const int64_t warp = site.target().warp_size;
  if (layout.first_thread() % warp == 0 && layout.thread_count() % warp == 0) return Verdict::yes();
  return Verdict::no("the threads do not fill whole warps");
}

template <bool MayShuffle>
Stmt lower(const Reduce& reduce, const Site& site) {
  const FragmentReduction reduction(reduce, site, MayShuffle);
  return reduction.lower({reduction.reduce_registers(), reduction.shuffles()});
}

}  // namespace

Stmt reduce_fragment(const Reduce& reduce, const Site& site, Expr (*over_warp)(Combiner, const Expr& value)) {
  const FragmentReduction reduction(reduce, site, /*may_shuffle=*/true);
  return reduction.lower({reduction.reduce_registers(), reduction.all_lanes_at_once(over_warp)});
}

Stmt reduce_fragment(const Reduce& reduce, const Site& site, FunctionRef<Stmt(const WarpReduction&)> within_warp) {
  const FragmentReduction reduction(reduce, site, /*may_shuffle=*/true);
  return reduction.lower({reduction.in_other_way(within_warp)});
}

void add_fragment_reduce_variants(Dispatcher& table) {
  const Predicate laid_out = predicate("fragments", has_layouts);
  table.add({.primitive = "reduce",
             .name = "shuffle",
             .priority = 10,
             .when = {laid_out, predicate("whole-warps", fills_whole_warps)},
             .lower = lowering(lower<true>)});
  table.add(
      {.primitive = "reduce", .name = "shared", .priority = 5, .when = {laid_out}, .lower = lowering(lower<false>)});
}

}  // namespace tilec
