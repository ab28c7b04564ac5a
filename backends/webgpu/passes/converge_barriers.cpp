#include "backends/webgpu/ops.h"
#include "backends/webgpu/passes/webgpu_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/uniformity.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::webgpu {
namespace {

bool is_barrier(const Object& node) {
  const auto* applied = node.as<Call>();
  return applied != nullptr && (applied->op->effect == Effect::Barrier || applied->op->has(Trait::MeetsWarp));
}

/// It names the memory that it is for, and the user's does not.
bool is_compilers_barrier(const Call& barrier) { return !barrier.op->args.empty(); }

bool has_barrier(const Object& root) { return contains(root, is_barrier); }
bool is_loop(const Stmt& stmt) { return stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While; }
Stmt block_barrier() { return perform("tvm_storage_sync", {make_string("shared.dyn")}); }

/// For WGSL, what is read from memory that the kernel can write may differ among threads, wherever it is read.
Uniformity uniformity_in_wgsl(const Launch& launch) {
  Vars varying{launch.thread_var};
  for (const Access& access : accesses_of(launch.body)) {
    if (is_shared(access.buffer->scope) || (access.writes && access.buffer->scope == Scope::Global))
      varying.push_back(access.buffer->data);
  }
  return {launch.body, std::move(varying)};
}

class Converger {
 public:
  Converger(const Launch& launch, PassContext& context)
      : launch_(launch), context_(context), in_wgsl_(uniformity_in_wgsl(launch)), in_fact_(launch) {}

  Stmt run() {
    const Stmts items = statements_of(launch_.body);
    const auto early = std::ranges::find_if(items, [&](const Stmt& item) { return parts_by_jump(item, false, 1); });
    const Stmt rest = seq(Stmts(early, items.end()));
    Stmt body = converge(seq(Stmts(items.begin(), early)));
    body = seq({body, has_barrier(rest) ? start_masks(rest) : rest});
    return vote_ ? seq({Alloc{vote_}, body}) : body;
  }

 private:
  /// A thread's flag for one enclosing construct. It runs what is inside while the innermost flag is set.
  struct Mask {
    Buffer flag;
    std::optional<JumpKind> ended_by;
  };

  bool has_uniform_head(const Stmt& stmt) const {
    bool is_uniform = true;
    for_each_child(stmt, [&](const Object& child) {
      is_uniform = is_uniform && (!is_expr(child.kind()) || in_wgsl_.is_uniform(child));
    });
    return is_uniform;
  }

  /// Whether only some threads may leave `stmt` by a jump. `loops` counts the loops that a break would stay within.
  bool parts_by_jump(const Stmt& stmt, bool is_parted, int loops) const {
    if (const auto* jump = stmt.as<Jump>()) return is_parted && (loops == 0 || jump->kind == JumpKind::Return);
    if (!jumps_out(stmt)) return false;
    is_parted = is_parted || (is_loop(stmt) ? !is_uniform_loop(stmt) : !has_uniform_head(stmt));
    bool parts = false;
    for_each_child(stmt, [&](const Object& child) {
      parts = parts || (is_stmt(child.kind()) && parts_by_jump(Stmt(child.get()), is_parted, loops + is_loop(stmt)));
    });
    return parts;
  }

  bool is_uniform_loop(const Stmt& loop) const {
    return has_uniform_head(loop) &&
           !parts_by_jump(loop.as<For>() != nullptr ? loop.as<For>()->body : loop.as<While>()->body, false, 0);
  }

  /// For a statement that all threads reach, as WGSL sees it.
  Stmt converge(const Stmt& stmt) {
    if (!has_barrier(stmt)) return stmt;
    if (stmt.kind() == NodeKind::Evaluate) return for_whole_block(stmt);
    const bool parts = is_loop(stmt) ? !is_uniform_loop(stmt) : stmt.kind() == NodeKind::If && !has_uniform_head(stmt);
    return parts ? start_masks(stmt) : map_child_stmts(stmt, [&](const Stmt& inner) { return converge(inner); });
  }

  static Stmt for_whole_block(const Stmt& barrier) {
    return is_call_with(barrier.as<Evaluate>()->value, Trait::MeetsWarp)
               ? with_default_span(perform("sync_threads"), barrier.span())
               : barrier;
  }

  Stmt start_masks(const Stmt& stmt) {
    const Span& span = statements_of(stmt).front().span();
    context_.remark(span, "all threads pass the barriers from here on, and the work between them is masked");
    return with_default_span(masked_by("running", make_bool(true), JumpKind::Return, [&] { return mask(stmt); }), span);
  }

  Expr is_active() const { return load(masks_.back().flag, {0}); }
  Stmt set_active(const Expr& value) const { return store(masks_.back().flag, {0}, value); }

  Stmt masked_by(const char* name, const Expr& is_set, std::optional<JumpKind> ended_by, FunctionRef<Stmt()> inside) {
    masks_.push_back({temporary(name, {1}, DType::Bool, Scope::Local), ended_by});
    const Stmt result = seq({Alloc{masks_.back().flag}, set_active(is_set), inside()});
    masks_.pop_back();
    return result;
  }

  /// Turns the jumps that leave the statement into breaks that clear the masks.
  Stmt without_jumps(const Stmt& stmt, bool is_in_loop) {
    if (!jumps_out(stmt)) return stmt;
    if (const auto* jump = stmt.as<Jump>()) {
      if (is_in_loop && jump->kind != JumpKind::Return) return stmt;
      Stmts steps;
      for (auto each = masks_.rbegin(); steps.empty() || each[-1].ended_by != jump->kind; ++each)
        steps.push_back(store(each->flag, {0}, make_bool(false)));
      return with_default_span(seq({seq(steps), Jump{JumpKind::Break}}), stmt.span());
    }
    const Stmt inner =
        map_child_stmts(stmt, [&](const Stmt& child) { return without_jumps(child, is_in_loop || is_loop(stmt)); });
    return is_loop(stmt) ? seq({inner, only_if(logical_not(is_active()), Jump{JumpKind::Break})}) : inner;
  }

  Stmt mask_plain(const Stmt& stmt) {
    if (!jumps_out(stmt)) return only_if(is_active(), stmt);
    return only_if(is_active(), For{.min = 0, .extent = 1, .var = Var("once"), .body = without_jumps(stmt, false)});
  }

  /// A value that a masked statement defines outlives it in a thread's own variable.
  Stmt mask_sequence(const Stmt& block) {
    Stmts steps;
    Substitution held;
    for (const Stmt& original : statements_of(block)) {
      const Stmt item = substitute(original, held);
      const Var defined = item.as<Let>() ? item.as<Let>()->var : item.as<Atomic>() ? item.as<Atomic>()->result : Var();
      if (item.kind() == NodeKind::Alloc || item.kind() == NodeKind::View) {
        steps.push_back(item);
      } else if (defined) {
        const Buffer slot = temporary(defined.name(), {1}, defined.dtype(), Scope::Local);
        steps.insert(
            steps.end(),
            {Alloc{slot}, only_if(is_active(), with_fresh_definitions(seq({item, store(slot, {0}, defined)})))});
        held[defined.get()] = load(slot, {0});
      } else if (item.kind() != NodeKind::Assume) {
        steps.push_back(mask(item));
      }
    }
    return seq(steps);
  }

  /// Threads that a condition on their number keeps from a barrier would meet the others at another.
  void refuse_parted_barrier(const If& branch, const Stmt& stmt) const {
    if (!in_fact_.follows_thread_number(branch.condition)) return;
    const ThreadRange block{0, launch_.threads};
    const Branching threads = in_fact_.branch(branch.condition, block);
    if (threads.then_threads == block || threads.else_threads == block) return;
    for_each<Evaluate>(stmt, [&](const Evaluate& effect, const Object& barrier) {
      if (!is_call_with(effect.value, Trait::MeetsBlock) || is_compilers_barrier(*effect.value.as<Call>())) return;
      throw error(barrier.span(), "WebGPU has no barrier for part of a block")
          .note(stmt.span(), "only some threads take this branch")
          .help("let all threads of the block meet at T.sync_threads()");
    });
  }

  Stmt mask_branch(const If& branch) {
    const Var taken("taken", DType::Bool);
    const Stmt test = Let{logical_and(is_active(), branch.condition), taken};
    const Stmt first = masked_by("in_then", taken, std::nullopt, [&] { return mask(branch.then_case); });
    if (is_empty(branch.else_case)) return seq({test, first});
    return seq({test, first, masked_by("in_else", logical_and(is_active(), logical_not(taken)), std::nullopt, [&] {
                  return mask(branch.else_case);
                })});
  }

  /// Breaks unless some thread is active.
  Stmt vote_to_go_on() {
    if (!vote_) vote_ = temporary("vote", {1}, DType::UInt32, Scope::SharedDynamic);
    const Var goes_on("goes_on", DType::Bool);
    const Expr one = make_int(DType::UInt32, 1);
    return seq({only_if(equal(launch_.thread_var, 0), store(vote_, {0}, 0)), block_barrier(),
                only_if(is_active(), Atomic{Combiner::BitOr, vote_, one, {0}}), block_barrier(),
                Let{call(kUniformOp, {equal(load(vote_, {0}), one)}), goes_on}, block_barrier(),
                only_if(logical_not(goes_on), Jump{JumpKind::Break})});
  }

  Stmt mask_iteration(const Stmt& body) {
    return masked_by("in_iteration", is_active(), JumpKind::Continue, [&] { return mask(body); });
  }

  Stmt mask_while(const Expr& condition, const Stmt& body) {
    return masked_by("in_loop", is_active(), JumpKind::Break, [&]() -> Stmt {
      return While{make_bool(true),
                   seq({set_active(logical_and(is_active(), condition)), vote_to_go_on(), mask_iteration(body)})};
    });
  }

  Stmt mask_for(const For& loop, const Stmt& stmt) {
    if (all_constant({loop.min, loop.extent}) && !jumps_out(loop.body))
      return map_child_stmts(stmt, [&](const Stmt& body) { return mask(body); });
    const Buffer counts = temporary(loop.var.name() + "_range", {2}, loop.var.dtype(), Scope::Local);
    const Expr next = load(counts, {0});
    const Stmt start = seq({store(counts, {0}, loop.min), store(counts, {1}, next + loop.extent)});
    const Stmt step = seq({Let{next, loop.var}, store(counts, {0}, loop.var + make_int(loop.var.dtype(), 1))});
    return seq(
        {Alloc{counts}, only_if(is_active(), start), mask_while(next < load(counts, {1}), seq({step, loop.body}))});
  }

  Stmt mask(const Stmt& stmt) {
    if (!has_barrier(stmt)) return mask_plain(stmt);
    if (stmt.kind() == NodeKind::Seq) return mask_sequence(stmt);
    if (const auto* loop = stmt.as<For>()) return with_default_span(mask_for(*loop, stmt), stmt.span());
    if (const auto* repeat = stmt.as<While>())
      return with_default_span(mask_while(repeat->condition, repeat->body), stmt.span());
    const auto* branch = stmt.as<If>();
    if (branch == nullptr) return for_whole_block(stmt);
    refuse_parted_barrier(*branch, stmt);
    return with_default_span(mask_branch(*branch), stmt.span());
  }

  const Launch& launch_;
  PassContext& context_;
  Uniformity in_wgsl_;
  Uniformity in_fact_;
  std::vector<Mask> masks_;
  Buffer vote_;
};

}  // namespace

/// WGSL takes a barrier only where its own analysis finds that all threads arrive, and has none for a warp. Wherever
/// that analysis would fail, all threads go through the construct together, and a flag in each decides whether it does
/// the work between the barriers:
///
///     if c: A; barrier; B      becomes      on = c;  if on: A;  barrier;  if on: B
///
/// A jump clears flags, and a loop goes on while any thread's flag is set.
Pass converge_barriers() {
  return {.name = "ConvergeBarriers",
          .summary = "moves barriers into uniform control flow",
          .needs = {Form::Synced},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            const auto* launch = func->body.as<Launch>();
            if (launch == nullptr || !has_barrier(launch->body)) return func;
            return with_body(
                func, map_child_stmts(func->body, [&](const Stmt&) { return Converger(*launch, context).run(); }));
          })};
}

}  // namespace tilec::webgpu
