#include <unordered_set>

#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_exprs.h"
#include "passes/layout/layout_solver.h"
#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "src/ir/arithmetic.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// A thread that would need more partial results than this, and than it has iterations, shares them instead.
constexpr int64_t kMostPartials = 64;

bool is_reducer_update(const Object& node) {
  const auto* update = node.as<Atomic>();
  return update != nullptr && update->buffer->scope == Scope::Fragment && !update->result;
}

/// Whether the loop's variables, and what is fixed before the loop, decide which element is updated.
bool is_plainly_indexed(const Atomic& update, const Parallel& parallel) {
  std::unordered_set<const Node*> inner;
  walk(parallel.body, [&](const Object& node) {
    if (const auto* let = node.as<Let>()) inner.insert(let->var.get());
    if (const auto* serial = node.as<For>()) inner.insert(serial->var.get());
    if (const auto* atomic = node.as<Atomic>()) inner.insert(atomic->result.get());
    return is_stmt(node.kind());
  });
  const auto is_inner = [&](const Object& node) { return inner.contains(node.get()); };
  // A condition may be all that keeps the index in range.
  const bool is_guarded = contains(parallel.body, [](const Object& node) { return node.kind() == NodeKind::If; });
  return std::ranges::all_of(update.indices, [&](const Expr& index) {
    return is_arithmetic(index) && !contains(index, is_inner) &&
           (!is_guarded || index.kind() == NodeKind::VarNode || constant_of(index));
  });
}

Buffer fragment_with(const std::string& name, DType dtype, const FragmentLayout& layout) {
  BufferNode fields = *temporary(name, layout.shape(), dtype, Scope::Fragment);
  fields.layout = layout;
  return Buffer(std::move(fields));
}

/// One thread's partial results for a reducer.
class Partials {
 public:
  /// Under `layout`, each thread holds the elements that its iterations update.
  Partials(const Atomic& update, const FragmentLayout& layout)
      : reducer_(update.buffer),
        op_(update.op),
        layout_(layout),
        values_(temporary(reducer_->name + "_partials", {layout.register_count()}, reducer_->dtype, Scope::Local)) {}

  bool serve(const Atomic& update, const FragmentLayout& layout) const {
    return update.buffer.same_as(reducer_) && update.op == op_ && layout == layout_;
  }

  Expr identity() const { return constant(identity_of(op_, reducer_->dtype)); }

  Stmt start() const {
    return seq({Alloc{values_}, unrolled("r", layout_.register_count(),
                                         [&](const Expr& r) { return store(values_, {r}, identity()); })});
  }

  Stmt add(const Exprs& element, const Expr& value) const {
    const Exprs place{register_for(layout_, element)};
    return store(values_, place, binary(binary_op_of(op_), load(values_, place), value));
  }

  /// The threads that hold one element lie along a new last axis, which is then reduced.
  Stmt fold_into_reducer() const {
    const int rank = layout_.rank();
    std::vector<Digit> threads = layout_.threads();
    std::vector<int64_t> shape = layout_.shape();
    shape.push_back(1);
    for (Digit& digit : threads) {
      if (digit.axis == Digit::kReplica)
        digit = {rank, digit.radix, std::exchange(shape[rank], shape[rank] * digit.radix)};
    }
    const FragmentLayout apart(shape, threads, layout_.registers(), layout_.first_thread());
    const Buffer parts = fragment_with(reducer_->name + "_parts", reducer_->dtype, apart);
    const Buffer folded = make_buffer(reducer_->name + "_folded", reducer_->shape, reducer_->dtype, Scope::Fragment);
    Parallel publish = parallel_loop(
        parts->shape, [&](const Exprs& at) { return store(parts, at, load(values_, {register_for(apart, at)})); });
    publish.loop_layout = apart;
    const Parallel merge = parallel_loop(rank > 0 ? reducer_->shape : Exprs{1}, [&](Exprs at) {
      at.resize(rank);
      return store(reducer_, at, binary(binary_op_of(op_), load(reducer_, at), load(folded, at)));
    });
    return seq({Alloc{parts}, publish, Alloc{folded},
                Reduce{.op = op_, .src = whole(parts), .dst = whole(folded), .dim = rank, .clear = true}, merge});
  }

 private:
  Buffer reducer_;
  Combiner op_;
  FragmentLayout layout_;
  Buffer values_;
};

class ReducerLowerer final : public SiteRewriter {
 public:
  ReducerLowerer(PassContext& context, const LayoutSolution& solution) : SiteRewriter(context), solution_(solution) {}

  /// The fragments whose layouts the lowering counts on.
  std::unordered_set<const Node*> settled;

 private:
  /// A statement that partial results may be kept across.
  struct Level {
    Stmt stmt;
    ThreadRange threads;
    std::vector<Partials> partials;
  };

  Stmt rewrite(const Stmt& stmt) override {
    const bool is_loop = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (launch() == nullptr || (!is_loop && !is_tile_op(stmt.kind()))) return rewrite_children(stmt);
    if (!contains(stmt, is_reducer_update)) return stmt;
    levels_.push_back({stmt, group()});
    Stmts steps{is_loop ? rewrite_children(stmt) : lower_updates(*stmt.as<Parallel>(), stmt)};
    for (const Partials& partials : levels_.back().partials) {
      steps.insert(steps.begin(), partials.start());
      steps.push_back(partials.fold_into_reducer());
    }
    levels_.pop_back();
    return with_default_span(seq(steps), stmt.span());
  }

  /// The outermost loop that does nothing else with the reducer.
  Level& level_for(const Atomic& update) {
    const auto only_updates = [&](const Level& level) {
      const auto is_other_use = [&](const Access& access) {
        return access.storage() == update.buffer->data.get() &&
               (!is_reducer_update(access.site) || access.site.as<Atomic>()->op != update.op);
      };
      const auto defines = [&](const Object& node) {
        return (node.kind() == NodeKind::Alloc || node.kind() == NodeKind::View) && mentions(node, update.buffer);
      };
      return level.threads == group() && !jumps_out(level.stmt) && !contains(level.stmt, defines) &&
             std::ranges::none_of(accesses_of(level.stmt), is_other_use);
    };
    auto level = levels_.end() - 1;
    while (level != levels_.begin() && only_updates(level[-1])) --level;
    return *level;
  }

  Stmt lower_updates(Parallel parallel, const Stmt& unchanged) {
    const LoopLayouts loop(parallel, group());
    const auto layout_of = [&](const Buffer& buffer) { return &solution_.layouts.at(buffer.get()); };
    parallel.loop_layout = loop.plan(layout_of, {run_length(loop.narrowest_streamed(), context().target)}).layout;
    if (!parallel.loop_layout) return unchanged;
    const FragmentLayout& layout = *parallel.loop_layout;
    const Exprs position(parallel.vars.begin(), parallel.vars.end());
    Stmts before;
    Stmts clears;
    Stmts after;
    const Stmt body = rewrite_bottom_up<Atomic>(parallel.body, [&](const Atomic& update, const Stmt& atomic) {
      if (!is_reducer_update(atomic)) return atomic;
      const std::vector<int64_t> shape = constant_extents(update.buffer->shape);
      const FragmentLayout held = loop.layout_under({.buffer = update.buffer, .site = atomic}, layout)
                                      .value_or(replicate(shape, layout.thread_count(), layout.first_thread()));
      if (held.register_count() > std::max(kMostPartials, layout.register_count())) return atomic;
      std::vector<Partials>& known = level_for(update).partials;
      const auto same = std::ranges::find_if(known, [&](const Partials& other) { return other.serve(update, held); });
      const Partials partials = same != known.end() ? *same : known.emplace_back(update, held);
      context().remark(atomic.span(), fmt::format("each thread keeps {} partial results for '{}'",
                                                  held.register_count(), update.buffer->name));
      if (!is_plainly_indexed(update, parallel))
        return with_default_span(partials.add(update.indices, update.value), atomic.span());

      // With its values set aside first, the loop's iterations stay independent, and so can be vectorised.
      const Buffer values = fragment_with(update.buffer->name + "_values", update.buffer->dtype, layout);
      before.emplace_back(Alloc{values});
      Parallel adding = parallel;
      adding.body = partials.add(update.indices, load(values, position));
      after.emplace_back(std::move(adding));
      const bool is_direct = std::ranges::count(statements_of(parallel.body), atomic.get(), &Stmt::get) > 0;
      if (!is_direct) clears.push_back(store(values, position, partials.identity()));
      const Expr value =
          is_direct ? update.value : binary(binary_op_of(update.op), load(values, position), update.value);
      return with_default_span(store(values, position, value), atomic.span());
    });
    if (body.same_as(parallel.body)) return unchanged;
    for (const Access& access : loop.fragment_accesses()) settled.insert(access.storage());
    parallel.body = seq({seq(clears), body});
    return seq({seq(before), Stmt(std::move(parallel), unchanged.span()), seq(after)});
  }

  const LayoutSolution& solution_;
  std::vector<Level> levels_;
};

PrimFunc lower(const PrimFunc& original, PassContext& context) {
  if (!contains(original->body, is_reducer_update)) return original;
  PassContext trial = context;
  PrimFunc func = original;
  const LayoutSolution solution = settle_layouts(func, trial, Reducers::Ignored);
  ReducerLowerer lowerer(context, solution);
  return change_buffers(lowerer.run(func), [&](const Buffer& buffer, BufferNode& fields) {
    if (lowerer.settled.contains(buffer->data.get())) fields.layout = solution.layouts.at(buffer.get());
    return fields.layout != buffer->layout;
  });
}

}  // namespace

/// Gives each thread its own partial results for a reducer, and reduces these once, after the outermost loop that only
/// updates it. An update that is left stays an atomic, and InferLayouts moves its reducer to shared memory.
Pass passes::lower_reducers() {
  return {.name = "LowerReducers",
          .summary = "turns updates of reducers into partial results and one reduction",
          .needs = {Form::Tile},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function(lower)};
}

}  // namespace tilec
