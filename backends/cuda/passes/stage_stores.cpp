#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/passes/store_forms.h"
#include "backends/cuda/variants/variants.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/schedule/budget.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/analysis/dependences.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kPanelBytes = 128;

/// How much shared memory a fragment may take on its way out, from most to least.
enum class Staging : uint8_t { WholeTile, TwoPanels, OnePanel, None };

class StoreStager final : public SiteRewriter {
 public:
  StoreStager(PassContext& context, Staging staging) : SiteRewriter(context), staging_(staging) {}

 private:
  /// A copy or a sum that takes a tile to a tensor.
  struct Outflow {
    Region src;
    Region dst;
    Stmt op;

    bool is_sum() const { return op.kind() == NodeKind::TileAtomic; }
    std::string_view variant() const { return is_sum() ? kTmaAddVariant : "cuda.tma-store"; }
    /// The same for other regions, only issued.
    Stmt issued(const Region& from, const Region& to) const {
      if (const auto* sum = op.as<TileAtomic>())
        return {TileAtomic{sum->op, from, to, sum->order, {}, kTmaAddVariant}, op.span()};
      return {Copy{.src = from, .dst = to, .async = true, .disable_tma = op.as<Copy>()->disable_tma}, op.span()};
    }
  };

  /// A sum from shared memory would be waited for where it stands, and is quicker by the threads' own atomics.
  static std::optional<Outflow> as_outflow(const Stmt& op) {
    if (const auto* sum = op.as<TileAtomic>(); sum != nullptr && sum->dispatch.empty() && sum->src->buffer->layout)
      return Outflow{sum->src, sum->dst, op};
    if (const auto* copy = op.as<Copy>(); copy != nullptr && !copy->async) return Outflow{copy->src, copy->dst, op};
    return std::nullopt;
  }

  Stmt rewrite(const Stmt& stmt) override {
    if (const auto flow = as_outflow(as_tile_atomic(stmt)); flow && is_only_use_of_place(stmt, flow->dst->buffer)) {
      const Stmt staged = stage(*flow);
      const auto moves_on = [&](const Stmt& loop) { return stores_elsewhere_each_time(loop, flow->dst); };
      if (!staged) return stmt;
      if (flow->is_sum() || std::ranges::all_of(loops_, moves_on)) return staged;
      // Tensor stores land in no order, so the one that this may overwrite must be complete.
      const Stmt wait = perform("tma_store_wait", {0, make_bool(false)});
      return with_default_span(seq({Unordered{only_if(equal(launch()->thread_var, group().first), wait)}, staged}),
                               stmt.span());
    }
    if (stmt.kind() == NodeKind::Parallel) return stage_loop(stmt);
    if ((stmt.kind() != NodeKind::For && stmt.kind() != NodeKind::While) || launch() == nullptr)
      return rewrite_children(stmt);
    loops_.push_back(stmt);
    Stmt result = rewrite_loop(stmt);
    loops_.pop_back();
    return result;
  }

  bool stores_elsewhere_each_time(const Stmt& loop, const Region& dst) {
    const auto* serial = loop.as<For>();
    if (serial == nullptr) return false;
    if (takes_blocks_in_turn(*serial, *launch(), context().target)) return true;
    const auto changes = [&](const Object& node) {
      const auto defines = [&](const Object& inner) {
        return (inner.as<Let>() != nullptr && inner.as<Let>()->var.same_as(node)) ||
               (inner.as<For>() != nullptr && inner.as<For>()->var.same_as(node));
      };
      return node.kind() == NodeKind::Load || (node.kind() == NodeKind::VarNode && contains(loop, defines));
    };
    for (size_t axis = 0; axis < dst->mins.size(); ++axis) {
      if (!is_index_type(dst->mins[axis].dtype())) continue;
      LinearForm start = LinearForm::of(dst->mins[axis]);
      std::erase_if(start.terms, [&](const LinearForm::Term& term) { return !contains(term.atom, changes); });
      if (start.terms.size() == 1 && start.terms[0].atom.same_as(serial->var) &&
          facts().proves(dst->extents[axis] <= std::abs(start.terms[0].factor)))
        return true;
    }
    return false;
  }

  Stmt rewrite_loop(const Stmt& stmt) {
    if (stmt.kind() != NodeKind::For || outermost_loop_) return rewrite_children(stmt);
    // In a loop, a store runs on into the next iteration, so its buffer and its last wait stand outside.
    outermost_loop_ = group();
    const Stmt body = rewrite_children(stmt);
    outermost_loop_.reset();
    return seq({seq(std::exchange(before_loop_, {})), body, seq(std::exchange(after_loop_, {}))});
  }

  bool has_gemm() const {
    return launch() != nullptr && contains(launch()->body, [](const Object& node) {
             const auto* alloc = node.as<Alloc>();
             return node.kind() == NodeKind::Gemm || is_call_with(node, Trait::Multiplies) ||
                    (alloc != nullptr && alloc->buffer->scope == Scope::TensorMemory);
           });
  }

  /// Nothing orders a tensor store against the block's other accesses to the same elements.
  bool is_only_use_of_place(const Stmt& op, const Buffer& tensor) {
    if (tensor->scope != Scope::Global || !has_gemm()) return false;
    const auto uses_in = [&](const Stmt& part) {
      return std::ranges::count(accesses_of(part), tensor->data.get(), &Access::storage);
    };
    const int64_t uses = uses_in(launch()->body);
    if (uses == 1) return true;
    // The turns of a persistent block stand for different blocks, which are not ordered anyway.
    const For* turns = loops_.empty() ? nullptr : loops_.front().as<For>();
    const bool is_in_turn =
        turns != nullptr && takes_blocks_in_turn(*turns, *launch(), context().target) && uses_in(turns->body) == uses;
    const Stmt& block = is_in_turn ? turns->body : launch()->body;
    const std::vector<Access> accesses = accesses_of(block);
    const Dependences dependences(block, {}, uniformity());
    const Dependences::Touches touches = dependences.touches_of(block);
    const auto own = std::ranges::find(accesses, accesses_of(op).back().site.get(),
                                       [](const Access& access) { return access.site.get(); });
    const Dependences::Touch& stored = touches[own - accesses.begin()];
    return std::ranges::none_of(touches, [&](const Dependences::Touch& other) {
      return &other != &stored && dependences.may_meet({stored}, {other});
    });
  }

  bool takes_stmatrix(const Stmt& copy) {
    const Variant* variant = Dispatcher::global().choose(copy, site()).variant;
    return variant != nullptr && variant->name == "cuda.stmatrix";
  }

  /// No box describes where such a loop stores, but its threads can still store whole sectors.
  Stmt stage_loop(const Stmt& stmt) {
    if (staging_ != Staging::WholeTile || !has_gemm()) return stmt;
    const Stmts steps = stored_in_runs(*stmt.as<Parallel>(), context().target.vector_bytes);
    if (steps.empty() || !takes_stmatrix(steps[1])) return stmt;
    context().remark(stmt.span(), "this loop's results leave through shared memory");
    return with_default_span(seq(steps), stmt.span());
  }

  bool is_served_by(const Stmt& copy, std::string_view variant, const Span& span) {
    const Choice choice = Dispatcher::global().choose(copy, site());
    if (choice.variant != nullptr && choice.variant->name == variant) return true;
    context().remark(span, "this store is not a tensor copy: " + choice.describe());
    return false;
  }

  Stmt drain(const Buffer& source, int64_t pending) {
    const Stmt wait = perform("tma_store_drain", {address(source, Exprs(source->shape.size(), Expr(0))), pending});
    return Unordered{only_if(equal(launch()->thread_var, group().first), wait)};
  }

  /// Null if it stays as it is.
  Stmt stage(const Outflow& flow) {
    const Buffer& tile = flow.src->buffer;
    const Span& span = flow.op.span();
    if (is_shared(tile->scope)) {
      const Stmt issued = flow.issued(flow.src, flow.dst);
      return is_served_by(issued, flow.variant(), span) ? with_default_span(seq({issued, drain(tile, 0)}), span)
                                                        : Stmt();
    }
    if (staging_ == Staging::None || !tile->layout || tile->shape.size() != 2 || !is_whole(flow.src)) return {};
    if (spanned_extents(flow.dst).size() != 2 || constant_of(flow.dst->extents.back()) == 1) return {};
    // Four lanes with two such elements each fill a sector already.
    if (!flow.is_sum() && bytes_of(flow.dst->buffer->dtype) > 2) return {};
    return stage_fragment(flow);
  }

  Stmt stage_fragment(const Outflow& copy) {
    const Stmt& stmt = copy.op;
    const Buffer& fragment = copy.src->buffer;
    const DType dtype = copy.dst->buffer->dtype;
    const int64_t columns = *constant_of(fragment->shape[1]);
    const int64_t panel = kPanelBytes / bytes_of(dtype);
    const int64_t width = staging_ == Staging::WholeTile || columns % panel != 0 ? columns : panel;
    const int64_t slots = staging_ == Staging::TwoPanels && columns / width % 2 == 0 ? 2 : 1;
    const Buffer staged = shared_copy_of(
        make_buffer(fragment->name, {slots, fragment->shape[0], width}, dtype, Scope::Fragment, fragment.span()));

    Stmts steps;
    for (int64_t piece = 0; piece < columns / width; ++piece) {
      const Region held({staged, {piece % slots, 0, 0}, {1, fragment->shape[0], width}});
      RegionNode out = *copy.dst;
      out.mins.back() = out.mins.back() + piece * width;
      out.extents.back() = width;
      Copy written{Region({fragment, {0, piece * width}, {fragment->shape[0], width}}), held};
      if (!takes_stmatrix(written)) {
        written.loop_layout = loop_over(*fragment->layout, {0, 1}, {*constant_of(fragment->shape[0]), width});
        const auto is_within_piece = [&](const Digit& digit) {
          return digit.axis != 1 || width % (digit.stride * digit.radix) == 0;
        };
        if (bytes_of(dtype) == 2 || !written.loop_layout ||
            !std::ranges::all_of(fragment->layout->threads(), is_within_piece))
          return {};
      }
      const Stmt write(std::move(written), stmt.span());
      const Stmt issue = copy.issued(held, Region(out));
      if (!is_served_by(issue, copy.variant(), stmt.span())) return {};
      steps.insert(steps.end(), {drain(staged, slots - 1), write, issue});
    }
    context().remark(stmt.span(),
                     fmt::format("'{}' leaves through shared memory, {} columns at a time", fragment->name, width));
    const Stmt allocation(Alloc{staged}, stmt.span());
    const Stmt last_wait = with_default_span(drain(staged, 0), stmt.span());
    if (outermost_loop_ != group() || !after_loop_.empty())
      return with_default_span(seq({allocation, seq(steps), last_wait}), stmt.span());
    before_loop_.push_back(allocation);
    after_loop_.push_back(last_wait);
    return with_default_span(seq(steps), stmt.span());
  }

  Staging staging_;
  std::optional<ThreadRange> outermost_loop_;
  Stmts loops_;  ///< around the statement
  Stmts before_loop_;
  Stmts after_loop_;
};

PrimFunc stage_within_budget(const PrimFunc& func, PassContext& context) {
  if (!context.target.has("tma")) return func;
  const size_t earlier_remarks = context.remarks.size();
  for (const Staging staging : {Staging::WholeTile, Staging::TwoPanels, Staging::OnePanel, Staging::None}) {
    PrimFunc result = StoreStager(context, staging).run(func);
    if (result.same_as(func) || keeps_occupancy(func, result, context)) return result;
    context.remarks.resize(earlier_remarks);
  }
  return func;
}

}  // namespace

/// Sends the results of a gemm kernel to global memory by tensor copies, an accumulator by way of shared memory.
/// Sums go the same way. Stored directly, its four bytes for each thread would waste most of each memory transaction.
Pass stage_stores() {
  return {.name = "StageStores",
          .summary = "stores tiles through stmatrix and tensor copies",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(stage_within_budget)};
}

}  // namespace tilec::cuda
