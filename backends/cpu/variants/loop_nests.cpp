#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"

namespace tilec::cpu {
namespace {

Stmt lower_nest(const Parallel& parallel, const Site& /*site*/) {
  Stmts steps;
  Stmt nest = parallel.body;
  LoopKind kind = LoopKind::Vectorized;
  for (size_t axis = parallel.vars.size(); axis-- > 0;) {
    Expr extent = cast(DType::Int32, parallel.extents[axis]);
    if (!is_arithmetic(extent)) {  // the body may change what it reads
      const Var count("extent");
      steps.emplace_back(Let{extent, count});
      extent = count;
    }
    nest = For{.min = 0, .extent = extent, .var = parallel.vars[axis], .kind = kind, .body = nest};
    if (constant_of(extent) != 1) kind = LoopKind::Serial;
  }
  steps.emplace_back(Unordered{nest});
  return seq(steps);
}

}  // namespace

Predicate runs_on_one_thread() {
  return {"one-thread", [](const Stmt& /*op*/, const Site& site) {
            return site.scope == ExecScope::Thread ? Verdict::yes() : Verdict::no("several threads share the work");
          }};
}

DType sum_type_of(DType dtype) {
  if (bytes_of(dtype) >= 4) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

void add_loop_nests(Dispatcher& table) {
  table.add({.primitive = "parallel",
             .target_kind = "cpu",
             .name = "cpu.nest",
             .priority = 10,
             .when = {runs_on_one_thread()},
             .lower = lowering(lower_nest)});
}

}  // namespace tilec::cpu
