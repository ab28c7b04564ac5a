#include "src/analysis/grid.h"
#include "src/interp/translator.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/fault.h"

namespace tilec::interp {
namespace {

constexpr int64_t kMostThreads = UINT16_MAX;

bool touches_shared(const Object& root) {
  return contains(root, [](const Object& node) {
    const auto* buffer = node.as<BufferNode>();
    return buffer != nullptr && has_implicit_order(buffer->scope);
  });
}

Gang lone_block(int64_t threads, const Span& span) {
  if (threads < 1 || threads > kMostThreads) {
    throw error(span, "the interpreter runs blocks of 1 to {} threads, not {}", kMostThreads, threads);
  }
  return {1, static_cast<int>(threads), static_cast<int>(threads)};
}

}  // namespace

Program Translator::translate(const Stmt& launch) {
  program_.form = around_.func->form;
  program_.explicit_bounds = around_.func->explicit_bounds;
  ordered_ = program_.form != Form::Synced;
  use_ = find_storage_use({}, launch);
  statement_ = launch;
  span_ = launch.span();
  if (const auto* fields = launch.as<Launch>()) {
    bind_launch(*fields);
    scoped(fields->body);
  } else {
    bind_launch_threads(launch);
    scoped(launch);
  }
  emit({.code = Code::End});
  return std::move(program_);
}

void Translator::bind_index(const Var& var, bool of_block, int64_t divisor, int64_t extent) {
  const Operand index = variables_[var.get()] = temporary(var.dtype());
  program_.indices.push_back({index.reg, of_block, divisor, extent});
}

void Translator::bind_launch(const Launch& launch) {
  program_.gang = lone_block(launch.threads, span_);
  bind_index(launch.thread_var, false, 1, launch.threads);
  int64_t divisor = 1;
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    if (around_.values.evaluate(survives_narrowing(launch.grid[axis])).bits == 0)
      throw error(span_, "{}", kGridTooLarge);
    program_.grid[axis] = std::max<int64_t>(around_.values.evaluate(launch.grid[axis]).as_int(), 0);
    bind_index(launch.block_vars[axis], true, divisor, program_.grid[axis]);
    divisor *= program_.grid[axis];
  }
  if (divisor > 0 && (launch.cooperative || !launch.cluster.empty())) form_gang(launch);
}

void Translator::form_gang(const Launch& launch) {
  int64_t blocks = 1;
  for (size_t axis = 0; axis < launch.grid.size(); ++axis) {
    const int64_t extent = program_.gang_shape[axis] = launch.cooperative ? program_.grid[axis] : launch.cluster[axis];
    if (program_.grid[axis] % extent != 0)
      throw error(span_, "a grid extent of {} cannot be cut into clusters of {}", program_.grid[axis], extent);
    blocks = std::min(blocks * extent, kMostThreads + 1);
  }
  Gang& gang = program_.gang;
  gang.stride = (gang.width + around_.warp_size - 1) / around_.warp_size * around_.warp_size;
  if (blocks * gang.stride > kMostThreads) {
    throw Inconclusive(format_message(span_, "inconclusive",
                                      fmt::format("more than {} threads would have to run together", kMostThreads)));
  }
  gang.blocks = static_cast<int>(blocks);
}

void Translator::bind_launch_threads(const Stmt& body) {
  for (const bool of_block : {false, true}) {
    int64_t divisor = 1;
    for (int axis = 0; axis < 3; ++axis) {
      const std::string tag = fmt::format("{}Idx.{}", of_block ? "block" : "thread", "xyz"[axis]);
      int64_t extent = 1;
      for_each<LaunchThread>(body, [&](const LaunchThread& launch, const Object&) {
        if (launch.tag != tag) return;
        extent = std::max<int64_t>(around_.values.evaluate(launch.extent).as_int(), 0);
        bind_index(launch.var, of_block, divisor, extent);
      });
      if (of_block) program_.grid[axis] = extent;
      divisor *= extent;
    }
    if (!of_block) program_.gang = lone_block(divisor, span_);
  }
}

void Translator::order_if(bool needed) {
  if (needed && ordered_) emit({.code = Code::Order});
}

void Translator::scoped(const Stmt& body) {
  const int registers = next_register_;
  const Stmt outer_statement = statement_;
  const Span outer_span = span_;
  for (const Stmt& stmt : statements_of(body)) statement(stmt);
  next_register_ = registers;
  statement_ = outer_statement;
  span_ = outer_span;
}

void Translator::statement(const Stmt& stmt) {
  statement_ = stmt;
  if (stmt.span()) span_ = stmt.span();
  if (stmt.as<View>() != nullptr || stmt.as<LaunchThread>() != nullptr) return;
  if (const auto* fields = stmt.as<Alloc>()) return alloc(fields->buffer);

  order_if(ordered_ && !is_tile_op(stmt.kind()) && touches_shared(stmt));
  if (const auto* fields = stmt.as<Let>()) return let(*fields);
  if (const auto* atomic = stmt.as<Atomic>()) {
    const Operand old = temporary(atomic->buffer->dtype);
    if (atomic->result) variables_[atomic->result.get()] = old;
    return write(Code::Atomic, atomic->buffer, atomic->indices, atomic->value, old);
  }
  const int registers = next_register_;
  action(stmt);
  next_register_ = registers;
}

/// A statement that defines nothing.
void Translator::action(const Stmt& stmt) {
  if (is_tile_op(stmt.kind())) return tile_statement(stmt);
  if (const auto* store = stmt.as<Store>()) return write(Code::Store, store->buffer, store->indices, store->value, {});
  if (const auto* fields = stmt.as<If>()) return branch(*fields);
  if (const auto* fields = stmt.as<For>()) return counted_loop(*fields);
  if (const auto* fields = stmt.as<While>()) return while_loop(*fields);
  if (const auto* fields = stmt.as<Jump>()) return jump(*fields);
  if (const auto* evaluate = stmt.as<Evaluate>()) {
    value_of(evaluate->value);
  } else if (const auto* check = stmt.as<Assert>()) {
    emit({.code = Code::Check, .args = {value_of(check->condition)}, .site = site(), .node = stmt});
  } else if (const auto* assume = stmt.as<Assume>()) {
    emit({.code = Code::Check, .args = {value_of(assume->condition)}, .site = site(), .node = stmt});
  } else if (const auto* unordered = stmt.as<Unordered>()) {
    const bool outer = std::exchange(ordered_, false);
    if (outer) emit({.code = Code::OrderGlobal});
    scoped(unordered->body);
    if (outer) emit({.code = Code::OrderGlobal});
    ordered_ = outer;
  } else if (stmt.as<Seq>() != nullptr) {
    scoped(stmt);
  } else {
    throw error(span_, "this statement cannot run inside T.Kernel");
  }
}

void Translator::let(const Let& let) {
  if (as_call(let.value, "pointer_at") != nullptr) {
    throw Inconclusive(
        format_message(span_, "inconclusive", "a tensor at a computed address is opaque to the interpreter"));
  }
  const int first_free = next_register_;
  Operand value = value_of(let.value);
  if (value.reg >= first_free) {
    // The last instruction made it. Moving its result down frees the temporaries before it.
    value.reg = program_.code.back().result.reg = first_free;
    next_register_ = first_free + 1;
  }
  variables_[let.var.get()] = value;
}

void Translator::alloc(const Buffer& buffer) {
  if (buffer->scope == Scope::Global) throw error(span_, "global storage must be made outside T.Kernel");
  if (!storages_.contains(buffer->data.get())) {
    const HostValues& values = around_.values;
    const size_t bytes = Tensor::span_bytes(buffer->dtype, values.evaluate(buffer->shape), values.strides_of(buffer));
    const int copies = buffer->scope == Scope::Local ? program_.gang.threads() : program_.gang.blocks;
    Storage& made = program_.storages.emplace_back(buffer->scope, buffer->byte_offset + bytes, copies);
    made.unordered = buffer->unordered;
    program_.ends_together |= buffer->scope == Scope::TensorMemory && program_.form != Form::Synced;
    storages_[buffer->data.get()] = &made;
  }
  if (!has_implicit_order(buffer->scope)) emit({.code = Code::Alloc, .site = site(buffer)});
}

void Translator::write(Code code, const Buffer& buffer, const Exprs& indices, const Expr& value,
                       const Operand& result) {
  const Operand stored = value_of(value);
  std::vector<Operand> args = values_of(indices);
  args.push_back(stored);
  order_if(is_shared(buffer->scope) && (touches_shared(value) || std::ranges::any_of(indices, touches_shared)));
  emit({.code = code,
        .result = result,
        .args = std::move(args),
        .site = site(buffer),
        .checked = can_race(buffer),
        .node = statement_});
}

void Translator::branch(const If& branch) {
  const Operand condition = value_of(branch.condition);
  order_if(touches_shared(branch.condition));
  const int to_else = emit({.code = Code::JumpUnless, .args = {condition}, .site = site()});
  scoped(branch.then_case);
  if (!branch.else_case) return land_here(to_else);
  const int to_end = emit({.code = Code::Jump});
  land_here(to_else);
  scoped(branch.else_case);
  land_here(to_end);
}

void Translator::jump(const Jump& jump) {
  if (jump.kind == JumpKind::Return) {
    emit({.code = Code::Return});
    return;
  }
  if (loops_.empty()) throw error(span_, "a break or continue stands outside a loop");
  (jump.kind == JumpKind::Break ? loops_.back().breaks : loops_.back().continues).push_back(emit({.code = Code::Jump}));
}

/// Continue lands after the body. The caller lands the Breaks.
Translator::Loop Translator::loop_body(const Stmt& body) {
  loops_.emplace_back();
  scoped(body);
  Loop loop = std::move(loops_.back());
  loops_.pop_back();
  for (const int jump : loop.continues) land_here(jump);
  return loop;
}

void Translator::counted_loop(const For& loop) {
  const DType dtype = loop.var.dtype();
  const Operand first = value_of(loop.min);
  const Operand extent = value_of(loop.extent);
  const Operand count = compute({.code = Code::Cast, .args = {constant({dtype, 0})}}, dtype);
  const int top = here();
  const int exit = emit({.code = Code::JumpUnless, .args = {compute(BinaryOp::Lt, count, extent)}, .site = site()});
  variables_[loop.var.get()] = constant_of(loop.min) == 0 ? count : compute(BinaryOp::Add, first, count);
  const Loop jumps = loop_body(loop.body);
  emit({.code = Code::Binary, .result = count, .args = {count, constant({dtype, 1})}, .op = BinaryOp::Add});
  emit({.code = Code::Jump, .target = top});
  land_here(exit);
  for (const int jump : jumps.breaks) land_here(jump);
}

void Translator::while_loop(const While& loop) {
  const int top = here();
  order_if(touches_shared(loop.condition));
  const int exit = emit({.code = Code::JumpUnless, .args = {value_of(loop.condition)}, .site = site()});
  const Loop jumps = loop_body(loop.body);
  emit({.code = Code::Repeat, .target = top});
  land_here(exit);
  for (const int jump : jumps.breaks) land_here(jump);
}

// Iterations run in waves over the group's threads. With a layout, a wave is one register of each thread.
void Translator::parallel(const Parallel& loop) {
  const Operand zero = constant({DType::Int64, 0});
  std::vector<Operand> args = {temporary(DType::Int64)};
  Operand total = constant({DType::Int64, 1});
  for (const Expr& extent : loop.extents) {
    args.push_back(
        compute(BinaryOp::Max, compute({.code = Code::Cast, .args = {value_of(extent)}}, DType::Int64), zero));
    total = compute(BinaryOp::Mul, total, args.back());
  }
  if (loop.loop_layout) total = constant(Scalar::from_int(DType::Int64, loop.loop_layout->register_count()));
  for (const Var& var : loop.vars) args.push_back(variables_[var.get()] = temporary(var.dtype()));

  const Operand number = args.front();
  const Operand step = temporary(DType::Int64);
  emit({.code = Code::FirstIteration, .result = number, .args = {step}, .node = statement_});
  const int top = here();
  const int exit = emit({.code = Code::JumpUnless, .args = {compute(BinaryOp::Lt, number, total)}, .site = site()});
  const Operand exists = compute({.code = Code::Iteration, .args = std::move(args), .node = statement_}, DType::Bool);
  const int skip = emit({.code = Code::SkipUnless, .args = {exists}});

  parallel_use_ = find_storage_use({}, loop.body);
  const bool outer = std::exchange(ordered_, false);
  scoped(loop.body);
  ordered_ = outer;
  parallel_use_ = {};

  land_here(skip);
  emit({.code = Code::Binary, .result = number, .args = {number, step}, .op = BinaryOp::Add});
  emit({.code = Code::Jump, .target = top});
  land_here(exit);
}

void Translator::tile_op(std::vector<Region> regions, const Exprs& scalars) {
  std::erase_if(regions, [](const Region& region) { return !region; });
  std::vector<Operand> args;
  for (const Region& region : regions) {
    for (const Expr& min : region->mins) args.push_back(value_of(min));
    for (const Expr& extent : region->extents) args.push_back(value_of(extent));
  }
  for (const Expr& scalar : scalars) {
    if (scalar) args.push_back(value_of(scalar));
  }
  const int first_site = static_cast<int>(around_.sites.size());
  for (const Region& region : regions) site(region->buffer);
  emit({.code = Code::TileOp, .args = std::move(args), .site = first_site, .checked = ordered_, .node = statement_});
}

void Translator::tile_statement(const Stmt& stmt) {
  emit({.code = Code::OrderTile, .checked = ordered_});
  if (const auto* loop = stmt.as<Parallel>()) parallel(*loop);
  if (const auto* copy = stmt.as<Copy>()) {
    const auto* of_peer = copy->barrier.as<Call>();
    tile_op({copy->src, copy->dst}, {copy->multicast, of_peer != nullptr ? of_peer->args[0] : copy->barrier});
  }
  if (const auto* fill = stmt.as<Fill>()) tile_op({fill->dst}, {fill->value});
  if (const auto* gemm = stmt.as<Gemm>()) tile_op({gemm->a, gemm->b, gemm->c, gemm->metadata}, {gemm->clear_accum});
  if (const auto* reduce = stmt.as<Reduce>()) tile_op({reduce->src, reduce->dst}, {});
  if (const auto* scan = stmt.as<Scan>()) tile_op({scan->src, scan->dst}, {});
  if (const auto* turn = stmt.as<Transpose>()) tile_op({turn->src, turn->dst}, {});
  if (const auto* op = stmt.as<Im2col>())
    tile_op({op->src, op->dst}, {op->row_step, op->column_step, op->kernel, op->stride, op->dilation, op->pad});
  if (const auto* atomic = stmt.as<TileAtomic>()) tile_op({atomic->src, atomic->dst}, {});
  emit({.code = Code::OrderTile, .checked = ordered_});
}

Program translate(const Stmt& launch, const Surroundings& surroundings) {
  return Translator(surroundings).translate(launch);
}

}  // namespace tilec::interp
