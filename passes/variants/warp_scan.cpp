#include "passes/build.h"
#include "passes/variants/variants.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/builder.h"

namespace tilec {
namespace {

/// With more lines than this for each warp, a thread for each line is as fast.
constexpr int64_t kMostLinesForAWarp = 4;
constexpr int64_t kShortestLine = 16;

Exprs line_extents(const Scan& scan) {
  Exprs extents = scan.src->extents;
  extents.erase(extents.begin() + scan.dim);
  return extents;
}

int64_t line_count(const Scan& scan) {
  int64_t lines = 1;
  for (const int64_t extent : constant_extents(line_extents(scan))) lines *= extent;
  return lines;
}

Verdict suits_warps(const Scan& scan, const Site& site) {
  const int64_t warp = site.target().warp_size;
  const DType dtype = scan.dst->buffer->dtype;
  if (site.first_thread % warp != 0 || site.thread_count % warp != 0)
    return Verdict::no("the threads do not fill whole warps");
  if (bits_of(dtype) < 32) return Verdict::no("its type is so narrow that the order of a sum would show");
  if (!all_constant(scan.src->extents) || *constant_of(scan.src->extents[scan.dim]) < kShortestLine ||
      line_count(scan) > site.thread_count / warp * kMostLinesForAWarp)
    return Verdict::no("its lines are short or many");
  return Verdict::yes();
}

/// A warp scans a line, a warp's worth of elements at a time, and carries the total from each piece to the next.
Stmt scan_line(const Scan& scan, const Exprs& line, const Site& site) {
  const int64_t warp = site.target().warp_size;
  const int64_t length = *constant_of(scan.src->extents[scan.dim]);
  const DType dtype = scan.dst->buffer->dtype;
  const Expr lane = floormod(site.thread, warp);
  const Buffer carried = temporary("carried", {}, dtype, Scope::Local);
  const Buffer running = temporary("running", {}, dtype, Scope::Local);
  const Expr identity = constant(identity_of(scan.op, dtype));
  const auto fold_in = [&](const Expr& value) {
    return store(running, {}, binary(binary_op_of(scan.op), value, load(running, {})));
  };

  const Stmt pieces = loop("piece", (length + warp - 1) / warp, LoopKind::Serial, [&](const Expr& piece) {
    const Expr step = piece * warp + lane;
    const auto element = [&](const Region& region) {
      Exprs at = line;
      at.insert(at.begin() + scan.dim, scan.reverse ? length - 1 - step : step);
      for (size_t axis = 0; axis < at.size(); ++axis) at[axis] = region->mins[axis] + at[axis];
      return at;
    };
    Stmts steps{store(running, {}, identity),
                only_if(step < length, fold_in(cast(dtype, load(scan.src->buffer, element(scan.src)))))};
    for (int64_t distance = 1; distance < warp; distance *= 2) {
      const Var earlier("earlier", dtype);
      steps.emplace_back(Let{call("shfl_up", {load(running, {}), distance, warp}), earlier});
      steps.push_back(only_if(lane >= distance, fold_in(earlier)));
    }
    return seq({seq(steps), fold_in(load(carried, {})),
                only_if(step < length, store(scan.dst->buffer, element(scan.dst), load(running, {}))),
                store(carried, {}, call("shfl_sync", {load(running, {}), warp - 1, warp}))});
  });
  return seq({Alloc{carried}, Alloc{running}, store(carried, {}, identity), pieces});
}

Stmt lower_warp_scan(const Scan& scan, const Site& site) {
  const int64_t warps = site.thread_count / site.target().warp_size;
  const int64_t lines = line_count(scan);
  const Expr warp = floordiv(site.thread - site.first_thread, site.target().warp_size);
  return Unordered{loop("round", (lines + warps - 1) / warps, LoopKind::Serial, [&](const Expr& round) {
    const Expr line = round * warps + warp;
    return only_if(line < lines, scan_line(scan, T::coordinates_of(line, line_extents(scan)), site));
  })};
}

}  // namespace

void add_warp_scan(Dispatcher& table, const std::string& target_kind) {
  table.add({.primitive = "scan",
             .target_kind = target_kind,
             .name = "shuffle",
             .priority = 10,
             .when = {predicate("few-long-lines", suits_warps)},
             .lower = lowering(lower_warp_scan)});
}

}  // namespace tilec
