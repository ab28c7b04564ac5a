#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/passes/thread_values.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "src/analysis/accesses.h"
#include "src/ir/shuffles.h"

namespace tilec::cpu {
namespace {

/// The statements made for one scope. Steps of single threads that follow each other share one loop over threads.
class Output {
 public:
  Output(const ThreadValues& values, Buffer mask) : values_(values), mask_(std::move(mask)) {}

  /// For an Alloc or a View, which may pass the steps that are pending.
  void declare(Stmt stmt) { done_.push_back(std::move(stmt)); }
  Buffer declare_column(const std::string& name, DType dtype) {
    const Buffer column = values_.column(name, dtype);
    declare(Alloc{column});
    return column;
  }
  void per_thread(Stmt stmt) { pending_.push_back(std::move(stmt)); }
  /// Has every thread finish its pending steps.
  void barrier() {
    if (!pending_.empty()) done_.push_back(values_.for_each_thread(mask_, seq(std::exchange(pending_, {}))));
  }
  void once(Stmt stmt) {
    barrier();
    done_.push_back(std::move(stmt));
  }
  Stmt finish() {
    barrier();
    return seq(done_);
  }

 private:
  const ThreadValues& values_;
  Buffer mask_;
  Stmts done_;
  Stmts pending_;
};

/// The thread that a shuffle has the current one read.
Expr source_of_shuffle(const Call& shuffle, const ThreadValues& values) {
  return minimum(source_lane(shuffle, values.thread()), values.count() - 1);
}

/// Runs the threads of a launch in step. Wherever a statement is lowered, at least one thread is active.
class Serializer {
 public:
  explicit Serializer(const Launch& launch) : uniformity_(launch), values_(launch.thread_var, launch.threads) {}

  Stmt run(const Stmt& body) {
    if (!has_return(body) || !jumps_apart(body, uniformity_)) return lower_scope(body);
    Output out(values_, {});
    const Buffer alive = narrow_mask("alive", make_bool(true), out);
    out.once(lower_under(alive, body));
    return out.finish();
  }

 private:
  /// Where the masks that a Break and a Continue clear start in `masks_`. A loop that threads leave together has none.
  struct Loop {
    std::optional<size_t> first_mask;
  };

  Buffer mask() const { return masks_.empty() ? Buffer() : masks_.back(); }

  /// A new mask of the active threads for which `condition` holds.
  Buffer narrow_mask(const std::string& name, const Expr& condition, Output& out) const {
    const Buffer narrowed = out.declare_column(name, DType::Bool);
    const Expr is_active = mask() ? logical_and(values_.read(mask()), condition) : condition;
    out.once(values_.for_each_thread({}, values_.write(narrowed, is_active)));
    return narrowed;
  }

  Stmt if_any(const Buffer& active, const Stmt& body, const Stmt& otherwise = {}) const {
    const Buffer any = temporary("any_" + active->name, {}, DType::Bool, Scope::Local);
    return seq({Alloc{any}, Reduce{.op = Combiner::BitOr, .src = whole(active), .dst = whole(any), .clear = true},
                If{load(any, {}), body, otherwise}});
  }

  Stmt lower_under(const Buffer& active, const Stmt& body) {
    masks_.push_back(active);
    Stmt lowered = lower_scope(body);
    masks_.pop_back();
    return lowered;
  }

  Stmt lower_scope(const Stmt& body) {
    const ThreadValues outer = values_;
    const Stmts items = statements_of(body);
    Output out(values_, mask());
    for (auto item = items.begin(); item != items.end(); ++item) {
      lower(*item, out);
      if (!mask() || !jumps_out(*item) || item + 1 == items.end()) continue;
      out.once(if_any(mask(), lower_scope(seq(Stmts(item + 1, items.end())))));
      break;
    }
    values_ = outer;
    return with_default_span(out.finish(), body.span());
  }

  void lower(const Stmt& stmt, Output& out) {
    if (is_barrier(stmt)) return out.barrier();
    if (const auto* jump = stmt.as<Jump>()) return lower_jump(stmt, jump->kind, out);
    if (stmt.kind() == NodeKind::Parallel) return out.once(stmt);
    if (runs_once(stmt, uniformity_) && !jumps_out(stmt)) return out.once(stmt);
    if (const auto* alloc = stmt.as<Alloc>()) return out.declare({Alloc{values_.add_rows(alloc->buffer)}, stmt.span()});
    if (const auto* view = stmt.as<View>()) return out.declare({View{values_.add_rows(view->buffer)}, stmt.span()});

    if (const auto* block = stmt.as<Unordered>()) return lower_unordered(stmt, *block, out);

    const bool defines = stmt.kind() == NodeKind::Let || stmt.kind() == NodeKind::Atomic;
    if (!defines && is_private(stmt, uniformity_)) return out.per_thread(values_.expand(stmt));
    if (const auto* branch = stmt.as<If>()) return lower_branch(stmt, *branch, out);
    if (stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While) return lower_loop(stmt, out);
    if (is_tile_op(stmt.kind()) && !is_per_thread(stmt, uniformity_)) return lower_shared_work(stmt, out);
    lower_step(stmt, out);
  }

  /// Its threads are not ordered among themselves, but all of them follow what came before and precede what follows.
  void lower_unordered(const Stmt& stmt, const Unordered& block, Output& out) {
    const bool is_whole = is_private(stmt, uniformity_);
    out.once(is_whole ? values_.for_each_thread(mask(), values_.expand(stmt)) : Unordered{lower_scope(block.body)});
  }

  /// An operand as one thread sees it. What it takes from other threads is published first.
  template <class Handle>
  Handle operand(const Handle& value, Output& out) const {
    return rewrite_bottom_up<Call>(values_.expand(value), [&](const Call& applied, const Expr& unchanged) {
      if (!is_shuffle(unchanged)) return unchanged;
      const Buffer offered = out.declare_column("offered", applied.dtype);
      out.per_thread(values_.write(offered, applied.args[0]));
      out.barrier();
      return load(offered, {source_of_shuffle(applied, values_)});
    });
  }

  /// Evaluates `value` now, for later use.
  Expr hold(const std::string& name, const Expr& value, Output& out) const {
    if (is_arithmetic(value)) return value;
    const Buffer held = out.declare_column(name, value.dtype());
    out.per_thread(values_.write(held, value));
    return values_.read(held);
  }

  /// A statement with no other inside it.
  void lower_step(const Stmt& original, Output& out) {
    if (const auto* let = original.as<Let>()) {
      const Buffer column = out.declare_column(let->var.name(), let->var.dtype());
      out.per_thread(with_default_span(values_.write(column, operand(let->value, out)), original.span()));
      return values_.replace(let->var, values_.read(column));
    }
    const bool writes_shared = std::ranges::any_of(
        accesses_of(original), [](const Access& access) { return access.writes && is_shared(access.buffer->scope); });
    Stmt stmt = operand(original, out);
    if (writes_shared) {
      stmt = with_loads_first(stmt, out);
      out.barrier();
    }
    out.per_thread(stmt);
    if (const auto* atomic = stmt.as<Atomic>(); atomic != nullptr && atomic->result) {
      const Buffer column = out.declare_column(atomic->result.name(), atomic->result.dtype());
      out.per_thread(values_.write(column, atomic->result));
      values_.replace(atomic->result, values_.read(column));
    }
    if (writes_shared) out.barrier();
  }

  /// All threads evaluate the operands of a write to shared memory before any of them writes.
  Stmt with_loads_first(const Stmt& stmt, Output& out) const {
    if (stmt.kind() != NodeKind::Store && stmt.kind() != NodeKind::Atomic) return stmt;
    const Buffer& target = stmt.kind() == NodeKind::Store ? stmt.as<Store>()->buffer : stmt.as<Atomic>()->buffer;
    return map_children(stmt, [&](const Object& child) -> Object {
      return is_expr(child.kind()) && reads_storage(child, target) ? hold("loaded", Expr(child.get()), out) : child;
    });
  }

  /// A tile op whose operands must be equal on all threads, though that is not proved: the first thread's are used.
  void lower_shared_work(const Stmt& stmt, Output& out) const {
    const Stmt body = seq({operand(stmt, out), Jump{JumpKind::Break}});
    For search = *values_.for_each_thread(mask(), body).as<For>();
    search.kind = LoopKind::Serial;
    out.once(std::move(search));
  }

  void lower_branch(const Stmt& stmt, const If& branch, Output& out) {
    if (!has_varying_header(stmt, uniformity_)) {
      return out.once(map_child_stmts(stmt, [&](const Stmt& arm) { return lower_scope(arm); }));
    }
    const Buffer taken = narrow_mask("taken", operand(branch.condition, out), out);
    const Buffer others = branch.else_case ? narrow_mask("not_taken", logical_not(values_.read(taken)), out) : Buffer();
    out.once(if_any(taken, lower_under(taken, branch.then_case)));
    if (others) out.once(if_any(others, lower_under(others, branch.else_case)));
  }

  void lower_loop(const Stmt& stmt, Output& out) {
    const auto* serial = stmt.as<For>();
    const Stmt& body = serial != nullptr ? serial->body : stmt.as<While>()->body;
    const bool varies = has_varying_header(stmt, uniformity_);
    const bool returns_by_mask = mask() && jumps_out(stmt);
    if (!varies && !returns_by_mask && !jumps_apart(body, uniformity_)) {
      loops_.emplace_back();
      const Stmt lowered = map_child_stmts(stmt, [&](const Stmt& inside) { return lower_scope(inside); });
      loops_.pop_back();
      return out.once(as_serial(lowered));
    }
    const Buffer running = narrow_mask("running", make_bool(true), out);
    loops_.push_back({masks_.size()});
    masks_.push_back(running);
    if (serial == nullptr) {
      out.once(While{make_bool(true), lower_iteration(stmt.as<While>()->condition, body)});
    } else if (varies) {
      lower_uneven_loop(*serial, out);
    } else {
      For counted = *serial;
      counted.body = lower_iteration(make_bool(true), body);
      out.once(as_serial({std::move(counted), stmt.span()}));
    }
    masks_.pop_back();
    loops_.pop_back();
  }

  /// Iterations that were independent for one thread now share the arrays that hold the threads' values.
  static Stmt as_serial(const Stmt& stmt) {
    if (stmt.kind() != NodeKind::For || stmt.as<For>()->kind != LoopKind::Vectorized) return stmt;
    For serial = *stmt.as<For>();
    serial.kind = LoopKind::Serial;
    return {std::move(serial), stmt.span()};
  }

  /// A For whose bounds differ among threads runs until the last of them is done.
  void lower_uneven_loop(const For& serial, Output& out) {
    const DType dtype = serial.var.dtype();
    const Var step("step", dtype);
    const Var extent("extent", dtype);
    const ThreadValues outer = values_;
    values_.replace(extent, hold("extent", operand(serial.extent, out), out));
    Stmt body = serial.body;
    if (uniformity_.is_uniform(serial.min)) {
      const Var first("first", dtype);
      out.once(Let{serial.min, first});
      body = seq({Let{first + step, serial.var}, body});
    } else {
      values_.replace(serial.var, hold("first", operand(serial.min, out), out) + step);
    }
    out.once(For{.min = make_int(dtype, 0),
                 .extent = constant(highest_value(dtype)),
                 .var = step,
                 .body = lower_iteration(step < extent, body)});
    values_ = outer;
  }

  /// One trip of a loop that threads leave one by one. The innermost mask holds those that are still in it.
  Stmt lower_iteration(const Expr& condition, const Stmt& body) {
    const Buffer running = mask();
    Output out(values_, running);
    if (constant_of(condition) != 1) out.per_thread(values_.write(running, operand(condition, out)));
    const Buffer active = narrow_mask("active", make_bool(true), out);
    out.once(if_any(active, lower_under(active, body), Jump{JumpKind::Break}));
    return out.finish();
  }

  /// Where threads may have parted, a jump takes the active ones out of the masks of all the scopes that it leaves.
  void lower_jump(const Stmt& stmt, JumpKind kind, Output& out) const {
    std::optional<size_t> first = kind == JumpKind::Return ? 0 : loops_.back().first_mask;
    if (!first || masks_.empty()) return out.once(stmt);
    if (kind == JumpKind::Continue) ++*first;
    for (size_t n = *first; n < masks_.size(); ++n) out.per_thread(values_.write(masks_[n], make_bool(false)));
    out.barrier();
  }

  Uniformity uniformity_;
  ThreadValues values_;
  std::vector<Buffer> masks_;  ///< of the enclosing scopes, outermost first; each holds a part of the one before
  std::vector<Loop> loops_;
};

Stmt serialize(const Launch& launch, const Stmt& unchanged) {
  Launch result = launch;
  if (launch.threads == 1 && !contains(launch.body, [](const Object& node) { return is_shuffle(node); })) {
    result.body = rewrite_bottom_up<Evaluate>(
        launch.body, [](const Evaluate&, const Stmt& stmt) { return is_barrier(stmt) ? seq({}) : stmt; });
  } else {
    result.body = Serializer(launch).run(launch.body);
    result.threads = 1;
    result.thread_var = Var("only_thread");
  }
  const auto drop_layout = [](const Object& node) -> Object {
    const bool is_elementwise = is_tile_op(node.kind()) && as_parallel(Stmt(node.get()));
    return is_elementwise ? with_loop_layout(Stmt(node.get()), std::nullopt) : node;
  };
  result.body = Stmt(rewrite_objects(result.body, drop_layout).get());
  return with_default_span({std::move(result), unchanged.span()}, unchanged.span());
}

PrimFunc serialize_function(const PrimFunc& func, PassContext& /*context*/) {
  const PrimFunc serial = with_body(func, rewrite_bottom_up<Launch>(func->body, serialize));
  return change_buffers(serial, [](const Buffer& buffer, BufferNode& fields) {
    fields.scope = Scope::Local;
    return is_shared(buffer->scope);
  });
}

}  // namespace

/// Leaves each block with one thread, which does the work of all. Tile ops and uniform statements run once. Any other
/// statement becomes a loop over the threads that reach it, with their own values held in arrays.
Pass serialize_threads() {
  return {.name = "SerializeThreads",
          .summary = "has one thread do the work of the whole block",
          .needs = {Form::Tile},
          .changes_rounding = true,
          .run = on_each_function(serialize_function)};
}

}  // namespace tilec::cpu
