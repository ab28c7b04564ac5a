#include "backends/cuda/passes/store_forms.h"

#include "passes/build.h"
#include "passes/layout/placement.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/layout/algebra.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Where an index starts, if it goes on in steps of 1 with `var` and with nothing else of the loop. Otherwise null.
Expr start_of(const Expr& index, const Var& var, const Vars& vars) {
  if (index.dtype() != DType::Int32 || !is_arithmetic(index)) return {};
  LinearForm form = LinearForm::of(index);
  if (var) form.add(var, -1);
  const Expr start = form.to_expr();
  return std::ranges::any_of(vars, [&](const Var& other) { return mentions(start, other); }) ? Expr() : start;
}

}  // namespace

Stmt as_tile_atomic(const Stmt& stmt) {
  const auto* loop = stmt.as<Parallel>();
  const Atomic* update = loop != nullptr && loop->loop_layout ? loop->body.as<Atomic>() : nullptr;
  const Load* read = update != nullptr && !update->result ? update->value.as<Load>() : nullptr;
  if (read == nullptr || loop->vars.size() != 2 || !std::ranges::equal(read->indices, loop->vars, same_expr) ||
      !std::ranges::equal(read->buffer->shape, loop->extents, same_expr))
    return stmt;
  RegionNode box{update->buffer};
  size_t spanned = 0;
  for (const Expr& index : update->indices) {
    const bool spans = spanned < loop->vars.size() && mentions(index, loop->vars[spanned]);
    box.mins.push_back(start_of(index, spans ? loop->vars[spanned] : Var(), loop->vars));
    box.extents.push_back(spans ? loop->extents[spanned++] : 1);
    if (!box.mins.back() || (spans && constant_of(box.extents.back()) == 1)) return stmt;
  }
  if (spanned != loop->vars.size()) return stmt;
  return {TileAtomic{update->op, whole(read->buffer), Region(std::move(box)), update->order, loop->loop_layout},
          stmt.span()};
}

Stmts stored_in_runs(const Parallel& loop, int64_t run_bytes) {
  const auto* branch = loop.body.as<If>();
  const Expr condition = branch != nullptr ? branch->condition : make_bool(true);
  const auto* write = (branch != nullptr && !branch->else_case ? branch->then_case : loop.body).as<Store>();
  if (write == nullptr || !loop.loop_layout || loop.vars.size() != 2 || write->buffer->scope != Scope::Global ||
      bytes_of(write->buffer->dtype) != 2 || write->indices.empty() ||
      !start_of(write->indices.back(), loop.vars[1], loop.vars))
    return {};
  const auto is_same_for_all = [](const Object& operand) {
    return std::ranges::all_of(accesses_of(operand),
                               [](const Access& access) { return access.buffer->scope == Scope::Global; }) &&
           !contains(operand, [](const Object& node) { return node.as<Call>() != nullptr; });
  };
  if (!is_same_for_all(condition) || !std::ranges::all_of(write->indices, is_same_for_all)) return {};

  const FragmentLayout& layout = *loop.loop_layout;
  const DType dtype = write->buffer->dtype;
  BufferNode fields = *temporary(write->buffer->name + "_out", layout.shape(), dtype, Scope::Fragment);
  fields.layout = layout;
  const Buffer values(std::move(fields));
  const Buffer tile = shared_copy_of(values);
  const Exprs here(loop.vars.begin(), loop.vars.end());
  Parallel compute = loop;
  compute.body = store(values, here, if_then_else(condition, write->value, cast(dtype, 0)));
  Parallel send = loop;
  send.loop_layout = spread(layout.shape(), layout.thread_count(), run_bytes / bytes_of(dtype), layout.first_thread());
  send.body = only_if(condition, store(write->buffer, write->indices, load(tile, here)));
  return {seq({Alloc{values}, compute, Alloc{tile}}), Copy{whole(values), whole(tile)}, send};
}

}  // namespace tilec::cuda
