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
    if (const auto* copy = stmt.as<Copy>(); copy != nullptr && is_only_use_of_tensor(*copy)) return stage(stmt, *copy);
    if (stmt.kind() != NodeKind::For || launch() == nullptr || outermost_loop_) return rewrite_children(stmt);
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
