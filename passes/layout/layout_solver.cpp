#include "passes/layout/layout_solver.h"

#include "passes/elementwise.h"
#include "passes/site_rewriter.h"
#include "src/arith/linear_form.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kTripsIfUnknown = 16;
constexpr int64_t kMostTrips = int64_t{1} << 30;

/// A tile op that touches fragments.
struct Use {
  Stmt op;
  ThreadRange group;
  int64_t trips;  ///< how often it runs, roughly
  std::optional<LoopLayouts> loop;
  const Variant* gemm_variant = nullptr;
  bool is_settled = false;
};

class Solver final : public SiteRewriter {
 public:
  Solver(PassContext& context, Reducers reducers) : SiteRewriter(context), reducers_(reducers) {}

  LayoutSolution solve(const PrimFunc& func) {
    run(func);
    // Whichever comes later must be converted, so the ops that run most often come first.
    std::ranges::stable_sort(uses_, std::greater(), &Use::trips);
    for (const Buffer& fragment : fragments_) {
      if (fragment->layout) assign(fragment, *fragment->layout, {}, "");
    }
    for (const Use& use : uses_) meet_gemm(use, /*operand_too=*/false);
    propagate();
    for (const Use& use : uses_) meet_gemm(use, /*operand_too=*/true);
    propagate();
    spread_the_rest();
    check_groups();
    for (Remark& remark : remarks_) {
      if (solution_.impossible.empty()) context().remarks.push_back(std::move(remark));
    }
    return std::move(solution_);
  }

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* alloc = stmt.as<Alloc>()) note_buffer(alloc->buffer);
    if (const auto* view = stmt.as<View>()) note_buffer(view->buffer);
    if (!is_tile_op(stmt.kind())) return rewrite_within(stmt);
    Use use{stmt, group(), trips_};
    if (const auto parallel = as_parallel(stmt)) use.loop.emplace(*parallel, group());
    if (stmt.kind() == NodeKind::Gemm) use.gemm_variant = Dispatcher::global().require(stmt, site()).variant;
    uses_.push_back(std::move(use));
    return stmt;
  }

  Stmt rewrite_within(const Stmt& stmt) {
    const int64_t outside = trips_;
    const auto* counted = stmt.as<For>();
    if (counted != nullptr || stmt.kind() == NodeKind::While) {
      const int64_t trips =
          counted != nullptr ? constant_of(counted->extent).value_or(kTripsIfUnknown) : kTripsIfUnknown;
      trips_ = std::min(trips_ * std::clamp<int64_t>(trips, 1, kMostTrips), kMostTrips);
    }
    Stmt result = rewrite_children(stmt);
    trips_ = outside;
    return result;
  }

  void note_buffer(const Buffer& buffer) {
    if (buffer->scope != Scope::Fragment) return;
    fragments_.push_back(buffer);
    aliases_[buffer->data.get()].push_back(buffer);
    home_.try_emplace(buffer.get(), group());
  }

  const FragmentLayout* layout_of(const Buffer& buffer) const {
    const auto found = solution_.layouts.find(buffer.get());
    return found != solution_.layouts.end() ? &found->second : nullptr;
  }

  LayoutLookup lookup() const {
    return [this](const Buffer& buffer) { return layout_of(buffer); };
  }

  /// Does nothing if the fragment has a layout. Its aliases get the same registers.
  bool assign(const Buffer& fragment, const FragmentLayout& layout, const Span& source, std::string_view why) {
    if (!solution_.layouts.try_emplace(fragment.get(), layout).second) return false;
    if (!why.empty()) remarks_.push_back({source, fmt::format("'{}' takes its layout {}", fragment->name, why)});
    for (const Buffer& alias : aliases_[fragment->data.get()]) {
      if (alias.same_as(fragment)) continue;
      const auto reshaped = reshape(layout, constant_extents(alias->shape));
      const bool agrees = reshaped && alias->dtype == fragment->dtype &&
                          alias->layout.value_or(*reshaped) == *reshaped &&
                          reshaped->register_count() == layout.register_count();
      if (!agrees) give_up(fragment, "its views cannot share one layout");
      solution_.layouts.try_emplace(alias.get(), reshaped.value_or(replicate(constant_extents(alias->shape), 1)));
    }
    return true;
  }

  void give_up(const Buffer& fragment, std::string_view why) {
    if (!solution_.impossible.insert(fragment->data.get()).second) return;
    context().remark(fragment.span(), fmt::format("'{}' lives in shared memory: {}", fragment->name, why),
                     Remark::Topic::Demotion, fragment->name);
  }

  void meet_gemm(const Use& use, bool operand_too) {
    if (use.gemm_variant == nullptr || !use.gemm_variant->layouts) return;
    Gemm gemm = *use.op.as<Gemm>();
    const Buffer accumulator = gemm.c->buffer;
    if (const FragmentLayout* known = layout_of(accumulator)) {
      BufferNode fields = *accumulator;
      fields.layout = *known;
      gemm.c = whole(Buffer(std::move(fields)));
    }
    const Site where{.context = context(), .first_thread = use.group.first, .thread_count = use.group.count};
    const GemmLayouts needs = use.gemm_variant->layouts(gemm, where);
    const std::string why = fmt::format("from this gemm ({})", use.gemm_variant->name);
    if (needs.c) assign(accumulator, *needs.c, use.op.span(), why);
    if (operand_too && needs.a && gemm.a->buffer->scope == Scope::Fragment)
      assign(gemm.a->buffer, *needs.a, use.op.span(), why);
  }

  /// The axes along which some loop picks one slice at a time from a fragment of this loop's shape. A slice that was
  /// with only some of the threads would have to be passed round. None, if too little would be left to share.
  std::vector<int> picked_axes(const LoopLayouts& loop) const {
    std::vector<int> axes;
    int64_t left = loop.size();
    for (const Use& use : uses_) {
      if (!use.loop || use.op.kind() != NodeKind::Parallel) continue;
      for (const Access& access : use.loop->fragment_accesses()) {
        if (!std::ranges::equal(access.buffer->shape, loop.loop().extents, same_expr)) continue;
        for (int axis = 0; axis < std::ssize(access.indices()); ++axis) {
          const auto moves_along = [&](const Var& var) { return mentions(access.indices()[axis], var); };
          if (std::ranges::any_of(use.loop->loop().vars, moves_along) || std::ranges::count(axes, axis) > 0) continue;
          axes.push_back(axis);
          left /= std::max<int64_t>(*constant_of(access.buffer->shape[axis]), 1);
        }
      }
    }
    return left >= loop.group().count ? axes : std::vector<int>();
  }

  /// A row that is reduced needs no barrier if one warp holds it.
  int64_t threads_along_a_row(const LoopLayouts& loop) {
    const auto reduces_rows = [&](const Use& use) {
      const auto* reduce = use.op.as<Reduce>();
      return reduce != nullptr && reduce->dim + 1 == std::ssize(reduce->src->extents) &&
             std::ranges::equal(reduce->src->extents, loop.loop().extents, same_expr);
    };
    return std::ranges::any_of(uses_, reduces_rows) ? context().target.warp_size : INT64_MAX;
  }

  /// Hands a loop's layout on to the fragments in it that have none.
  bool settle_loop(Use& use, int64_t run) {
    use.is_settled = true;
    const auto& accesses = use.loop->fragment_accesses();
    if (std::ranges::all_of(accesses, [&](const Access& access) { return layout_of(access.buffer) != nullptr; }))
      return false;
    const LoopPlan plan = use.loop->plan(lookup(), {run, picked_axes(*use.loop), threads_along_a_row(*use.loop)});
    bool assigned = false;
    for (const Access& access : accesses) {
      if (!plan.layout || layout_of(access.buffer) != nullptr) continue;
      if (const auto implied = use.loop->implied_layout(access, *plan.layout)) {
        assigned = assign(access.buffer, *implied, use.op.span(), "from this loop") || assigned;
      }
    }
    return assigned;
  }

  bool step(Use& use) {
    if (use.is_settled) return false;
    if (use.loop) return use.loop->is_determined(lookup()) && settle_loop(use, 1);
    const auto* reduce = use.op.as<Reduce>();
    const FragmentLayout* source = reduce != nullptr ? layout_of(reduce->src->buffer) : nullptr;
    if (source == nullptr) return false;
    use.is_settled = true;
    const FragmentLayout result = without_axis(*source, static_cast<int>(reduce->dim));
    return assign(reduce->dst->buffer, result, use.op.span(), "from this reduction");
  }

  /// Reductions go first: their results must otherwise be converted, while a loop can adapt.
  void propagate() {
    for (bool changed = true; changed;) {
      changed = false;
      for (Use& use : uses_) {
        if (!step(use)) continue;
        changed = true;
        for (Use& other : uses_) {
          if (!other.loop) step(other);
        }
        if (use.trips < uses_.front().trips) break;
      }
    }
  }

  /// Loops of one size tend to share their fragments, so the narrowest element in any of them sets the run.
  int64_t run_for(const LoopLayouts& loop) {
    int64_t narrowest = 0;
    for (const Use& use : uses_) {
      if (!use.loop || use.loop->size() != loop.size() || use.loop->fragment_accesses().empty()) continue;
      const int64_t bytes = use.loop->narrowest_streamed();
      if (bytes > 0 && (narrowest == 0 || bytes < narrowest)) narrowest = bytes;
    }
    return run_length(narrowest, context().target);
  }

  void spread_the_rest() {
    std::vector<Use*> loops;
    for (Use& use : uses_) {
      if (use.loop) loops.push_back(&use);
    }
    // A layout that suits a fragment's strips suits the whole of it too.
    std::ranges::stable_sort(loops, std::greater(),
                             [](const Use* use) { return std::pair(use->loop->reach(), -use->loop->size()); });
    for (Use* use : loops) {
      if (!use->is_settled && settle_loop(*use, run_for(*use->loop))) propagate();
    }
    std::ranges::stable_sort(fragments_, std::greater(), [](const Buffer& fragment) { return bytes_of(fragment); });
    for (const Buffer& fragment : fragments_) {
      const ThreadRange home = home_.at(fragment.get());
      if (layout_of(fragment) != nullptr) continue;
      assign(fragment, spread(constant_extents(fragment->shape), home.count, 1, home.first), {}, "");
      propagate();
    }
  }

  void check_groups() {
    for (const Use& use : uses_) {
      for (const Access& access : accesses_of(use.op)) {
        const FragmentLayout* layout = layout_of(access.buffer);
        if (layout != nullptr && access.is_atomic) {
          if (reducers_ == Reducers::Shared) give_up(access.buffer, "it is updated atomically");
          continue;
        }
        if (layout == nullptr || use.group.covers({layout->first_thread(), layout->thread_count()})) continue;
        give_up(access.buffer, "it is used by threads that do not hold all of it");
      }
    }
  }

  Reducers reducers_;
  int64_t trips_ = 1;
  std::vector<Use> uses_;
  std::vector<Buffer> fragments_;
  std::unordered_map<const Node*, std::vector<Buffer>> aliases_;
  std::unordered_map<const Node*, ThreadRange> home_;
  std::vector<Remark> remarks_;
  LayoutSolution solution_;
};

}  // namespace

int64_t run_length(int64_t narrowest_bytes, const Target& target) {
  return narrowest_bytes == 0 ? 1 : std::max<int64_t>(target.vector_bytes / narrowest_bytes, 1);
}

LayoutSolution settle_layouts(PrimFunc& func, PassContext& context, Reducers reducers) {
  while (true) {
    LayoutSolution solution = Solver(context, reducers).solve(func);
    if (solution.impossible.empty()) return solution;
    func = stage_tile_operands(move_to_shared(func, solution.impossible));
  }
}

}  // namespace tilec
