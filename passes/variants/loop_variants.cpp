#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"
#include "src/ir/rearrangements.h"
#include "src/ir/sparsity.h"

namespace tilec {
namespace {

Stmt lower_elementwise(const Stmt& op, const Site& /*site*/) { return *as_parallel(op); }

template <class N>
Verdict is_synchronous(const N& op, const Site& /*site*/) {
  return op.async ? Verdict::no("a plain loop cannot run asynchronously") : Verdict::yes();
}

/// The row of B that element `k` of a row of A multiplies.
Expr depth_of(const Gemm& gemm, const Expr& row, const Expr& k) {
  if (!gemm.metadata) return k;
  const Buffer& words = gemm.metadata->buffer;
  const DType element = gemm.a->buffer->dtype;
  const Expr bit = k * metadata_bits(element);
  const Expr word = load(words, matrix_element(gemm.metadata, row, floordiv(bit, bits_of(words->dtype))));
  return dense_depth(element, k, cast(DType::Int32, word >> floormod(bit, bits_of(words->dtype))));
}

/// One rank-1 update after another, so that a thread reuses each operand across its accumulators.
Stmt lower_gemm(const Gemm& gemm, const Site& /*site*/) {
  const Buffer& c = gemm.c->buffer;
  const Exprs shape(gemm.c->extents.end() - 2, gemm.c->extents.end());
  const auto for_each_element = [&](FunctionRef<Expr(const Exprs&)> value) {
    Parallel parallel = parallel_loop(
        shape, [&](const Exprs& at) { return store(c, matrix_element(gemm.c, at[0], at[1]), value(at)); });
    parallel.loop_layout = c->layout;
    return parallel;
  };
  const DType wide = is_float(c->dtype) ? promote(c->dtype, DType::Float32) : c->dtype;
  const auto operand = [&](const Region& region, bool transposed, const Expr& row, const Expr& column) {
    return cast(wide, load(region->buffer,
                           transposed ? matrix_element(region, column, row) : matrix_element(region, row, column)));
  };
  const Expr& depth = gemm.a->extents[gemm.a->extents.size() - (gemm.transpose_a ? 2 : 1)];
  const Stmt clear = for_each_element([](const Exprs&) { return Expr(0); });
  const Stmt update = loop("k", depth, LoopKind::Serial, [&](const Expr& k) -> Stmt {
    return for_each_element([&](const Exprs& at) {
      const Expr product = operand(gemm.a, gemm.transpose_a, at[0], k) *
                           operand(gemm.b, gemm.transpose_b, depth_of(gemm, at[0], k), at[1]);
      return load(c, matrix_element(gemm.c, at[0], at[1])) + product;
    });
  });
  return seq({only_if(gemm.clear_accum, clear), update});
}

/// A loop over the lines of `region` along `dim`. `body` is given the position of a line, without that axis.
Parallel for_each_line(const Region& region, int64_t dim, FunctionRef<Stmt(const Exprs&)> body) {
  Exprs extents = region->extents;
  extents.erase(extents.begin() + dim);
  return parallel_loop(extents, body);
}

Exprs along_line(const Region& region, Exprs line, int64_t dim, const Expr& step) {
  line.insert(line.begin() + dim, step);
  for (size_t axis = 0; axis < line.size(); ++axis) line[axis] = region->mins[axis] + line[axis];
  return line;
}

Verdict is_in_memory(const Reduce& reduce, const Site& /*site*/) {
  return reduce.src->buffer->layout ? Verdict::no("the source is spread over threads") : Verdict::yes();
}

Stmt lower_reduce(const Reduce& reduce, const Site& /*site*/) {
  const Buffer& dst = reduce.dst->buffer;
  return for_each_line(reduce.src, reduce.dim, [&](const Exprs& line) {
    Exprs spanned;
    for (size_t axis = 0; axis < line.size(); ++axis) {
      const size_t source_axis = axis + (static_cast<int64_t>(axis) >= reduce.dim ? 1 : 0);
      if (constant_of(reduce.src->extents[source_axis]) != 1) spanned.push_back(line[axis]);
    }
    const Exprs result = element_of(reduce.dst, spanned);
    const Buffer total = temporary("total", {}, dst->dtype, Scope::Local);
    const Stmt combine = loop("k", reduce.src->extents[reduce.dim], LoopKind::Serial, [&](const Expr& k) {
      Expr value = cast(dst->dtype, load(reduce.src->buffer, along_line(reduce.src, line, reduce.dim, k)));
      if (reduce.absolute) value = call("abs", {value});
      return store(total, {}, binary(binary_op_of(reduce.op), load(total, {}), value));
    });
    const Expr start = reduce.clear ? constant(identity_of(reduce.op, dst->dtype)) : load(dst, result);
    return seq({Alloc{total}, store(total, {}, start), combine, store(dst, result, load(total, {}))});
  });
}

Stmt lower_scan(const Scan& scan, const Site& /*site*/) {
  const Buffer& dst = scan.dst->buffer;
  const Expr& length = scan.src->extents[scan.dim];
  return for_each_line(scan.src, scan.dim, [&](const Exprs& line) {
    const Buffer running = temporary("running", {}, dst->dtype, Scope::Local);
    const Stmt sweep = loop("k", length, LoopKind::Serial, [&](const Expr& k) {
      const Expr step = scan.reverse ? length - 1 - k : k;
      const Expr value = cast(dst->dtype, load(scan.src->buffer, along_line(scan.src, line, scan.dim, step)));
      return seq({store(running, {}, binary(binary_op_of(scan.op), load(running, {}), value)),
                  store(dst, along_line(scan.dst, line, scan.dim, step), load(running, {}))});
    });
    return seq({Alloc{running}, store(running, {}, constant(identity_of(scan.op, dst->dtype))), sweep});
  });
}

}  // namespace

void add_loop_variants(Dispatcher& table) {
  table.add({.primitive = "copy",
             .name = "loop",
             .when = {predicate("synchronous", is_synchronous<Copy>)},
             .lower = lower_elementwise});
  table.add({.primitive = "fill", .name = "loop", .lower = lower_elementwise});
  table.add({.primitive = "atomic", .name = "loop", .lower = lower_elementwise});
  for (const char* primitive : {"gemm", "gemm_sp"}) {
    table.add({.primitive = primitive,
               .name = "loop",
               .when = {predicate("synchronous", is_synchronous<Gemm>)},
               .lower = lowering(lower_gemm)});
  }
  table.add({.primitive = "reduce",
             .name = "loop",
             .when = {predicate("in-memory", is_in_memory)},
             .lower = lowering(lower_reduce)});
  table.add({.primitive = "scan", .name = "loop", .lower = lowering(lower_scan)});
  for (const char* primitive : {"transpose", "im2col"})
    table.add({.primitive = primitive, .name = "loop", .lower = [](const Stmt& op, const Site&) {
                 return as_element_loop(op);
               }});
}

}  // namespace tilec
