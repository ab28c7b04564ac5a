#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/ring_buffers.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kPanelBytes = 128;

/// How much shared memory a fragment may take on its way out, from most to least.
enum class Staging : uint8_t { WholeTile, TwoPanels, OnePanel, None };

class StoreStager final : public SiteRewriter {
 public:
  StoreStager(PassContext& context, Staging staging) : SiteRewriter(context), staging_(staging) {}

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* copy = stmt.as<Copy>(); copy != nullptr && is_only_use_of_tensor(*copy)) {
      const Stmt staged = stage(stmt, *copy);
      const auto moves_on = [&](const Stmt& loop) { return stores_elsewhere_each_time(loop, copy->dst); };
      if (staged.same_as(stmt) || std::ranges::all_of(loops_, moves_on)) return staged;
      // Tensor stores land in no order, so the one that this may overwrite must be complete.
      const Stmt wait = perform("tma_store_wait", {0, make_bool(false)});
      return with_default_span(seq({Unordered{only_if(equal(launch()->thread_var, group().first), wait)}, staged}),
                               stmt.span());
    }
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

  /// Nothing orders a tensor store against the block's other accesses to that tensor.
  bool is_only_use_of_tensor(const Copy& copy) const {
    if (copy.dst->buffer->scope != Scope::Global || copy.async || launch() == nullptr) return false;
    const bool has_gemm = contains(launch()->body, [](const Object& node) { return node.kind() == NodeKind::Gemm; });
    return has_gemm &&
           std::ranges::count(accesses_of(launch()->body), copy.dst->buffer->data.get(), &Access::storage) == 1;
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

  Stmt stage(const Stmt& stmt, const Copy& copy) {
    if (is_shared(copy.src->buffer->scope)) {
      const Stmt issued(Copy{.src = copy.src, .dst = copy.dst, .async = true, .disable_tma = copy.disable_tma},
                        stmt.span());
      return is_served_by(issued, "cuda.tma-store", stmt.span())
                 ? with_default_span(seq({issued, drain(copy.src->buffer, 0)}), stmt.span())
                 : stmt;
    }
    const Buffer& fragment = copy.src->buffer;
    if (staging_ == Staging::None || !fragment->layout || fragment->shape.size() != 2 || !is_whole(copy.src))
      return stmt;
    if (spanned_extents(copy.dst).size() != 2 || constant_of(copy.dst->extents.back()) == 1) return stmt;
    return stage_fragment(stmt, copy);
  }

  Stmt stage_fragment(const Stmt& stmt, const Copy& copy) {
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
      const Stmt write(Copy{Region({fragment, {0, piece * width}, {fragment->shape[0], width}}), held}, stmt.span());
      const Stmt issue(Copy{.src = held, .dst = Region(out), .async = true, .disable_tma = copy.disable_tma},
                       stmt.span());
      if (!is_served_by(write, "cuda.stmatrix", stmt.span()) || !is_served_by(issue, "cuda.tma-store", stmt.span()))
        return stmt;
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
/// Stored directly, its four bytes for each thread would waste most of each memory transaction.
Pass stage_stores() {
  return {.name = "StageStores",
          .summary = "stores tiles through stmatrix and tensor copies",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(stage_within_budget)};
}

}  // namespace tilec::cuda
