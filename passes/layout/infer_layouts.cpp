#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_solver.h"
#include "passes/layout/staging_layout.h"
#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "passes/variants/variants.h"
#include "src/dispatch/tile_op.h"
#include "src/layout/algebra.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

const FragmentLayout* own_layout(const Buffer& buffer) { return buffer->layout ? &*buffer->layout : nullptr; }

Buffer fragment_like(const Buffer& like, const FragmentLayout& layout) {
  BufferNode fields = *make_buffer(like->name + "_regs", like->shape, like->dtype, Scope::Fragment);
  fields.layout = layout;
  return Buffer(std::move(fields), like.span());
}

bool overwrites(const Stmt& op, const Buffer& buffer) {
  const Region dst = op.as<Copy>() != nullptr   ? op.as<Copy>()->dst
                     : op.as<Fill>() != nullptr ? op.as<Fill>()->dst
                                                : Region();
  return dst && dst->buffer.same_as(buffer) && is_whole(dst) && !reads_storage(op, buffer);
}

/// Gives each loop its layout and each gemm its variant, and converts the operands that do not fit.
class Converter final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    // A copy that names its instruction is shared out by that variant, which takes any layout for the user's.
    const auto* copy = stmt.as<Copy>();
    if (copy != nullptr && copy->async && !copy->dispatch.empty() && !copy->loop_layout) return stmt;
    if (const auto parallel = as_parallel(stmt)) return convert_loop(stmt, *parallel);
    if (const auto* gemm = stmt.as<Gemm>()) return convert_gemm(stmt, *gemm);
    if (const auto* reduce = stmt.as<Reduce>()) return convert_reduce(stmt, *reduce);
    return rewrite_children(stmt);
  }

  /// Runs `op` on `stand_in` in place of `fragment`, with the copies that this takes.
  Stmt through(const Stmt& op, const Buffer& fragment, const Buffer& stand_in, std::string_view why) {
    context().remark(op.span(), fmt::format("'{}' is converted: {}", fragment->name, why), Remark::Topic::Conversion,
                     stand_in->name);
    const bool is_written = writes_storage(op, fragment);
    const bool is_needed = as_parallel(op) ? !overwrites(op, fragment) : reads_storage(op, fragment);
    Stmts steps{Alloc{stand_in}};
    if (is_needed) steps.emplace_back(Copy{whole(fragment), whole(stand_in)});
    Substitution replaced;
    for (const Access& access : accesses_of(op)) {
      if (access.storage() != fragment->data.get() || replaced.contains(access.buffer.get())) continue;
      if (!access.buffer.same_as(fragment)) {
        throw error(op.span(), "'{}' and its view '{}' cannot both be converted in one operation", fragment->name,
                    access.buffer->name);
      }
      replaced[access.buffer.get()] = stand_in;
    }
    steps.push_back(substitute(op, replaced));
    if (is_written) steps.emplace_back(Copy{whole(stand_in), whole(fragment)});
    return rewrite(with_default_span(seq(steps), op.span()));
  }

  Stmt convert_loop(const Stmt& op, const Parallel& parallel) {
    const auto& fixed = parallel.loop_layout;
    if (fixed && !group().covers({fixed->first_thread(), fixed->thread_count()})) {
      throw error(op.span(), "this loop's layout names {} threads, but {} run it", fixed->thread_count(),
                  group().count);
    }
    const LoopLayouts loop(parallel, group());
    const LoopPlan plan = loop.plan(own_layout, {run_length(loop.narrowest_streamed(), context().target)});
    if (plan.staged.empty()) return with_loop_layout(op, plan.layout);
    // Only a loop with an axis can leave out the threads that hold the padding of a lone element.
    if (parallel.vars.empty() && !fixed)
      return rewrite(with_default_span(parallel_loop({1}, [&](const Exprs&) { return parallel.body; }), op.span()));
    const Buffer& first = plan.staged.front();
    constexpr std::string_view kWhy = "its elements are not with the threads that need them here";
    if (Stmt shuffled = op.kind() == NodeKind::Copy && !fixed ? as_shuffles(*op.as<Copy>(), op.span()) : Stmt()) {
      context().remark(op.span(), fmt::format("'{}' changes its layout within each warp", first->name));
      return shuffled;
    }
    Parallel planned = parallel;
    planned.loop_layout = plan.layout;
    if (const Buffer near = shuffled_stand_in(planned, first))
      return through(with_loop_layout(op, plan.layout), first, near, kWhy);
    return through(op, first, staging_tile_for(first, planned), kWhy);
  }

  /// Null unless the target can make this copy between two fragments without shared memory.
  Stmt as_shuffles(Copy copy, const Span& span = {}) {
    if (!copy.dst->buffer->layout || (!copy.dispatch.empty() && copy.dispatch != kShuffleVariant)) return {};
    copy.dispatch = kShuffleVariant;
    const Stmt named(std::move(copy), span);
    if (Dispatcher::global().choose(named, site()).variant == nullptr) return {};
    // A loop's layout has no axes of extent 1.
    const Region& dst = named.as<Copy>()->dst;
    return with_loop_layout(named, reshape(*dst->buffer->layout, constant_extents(spanned_extents(dst))));
  }

  /// A fragment with which the loop can keep its layout, and to which `fragment` can be shuffled. Otherwise null.
  Buffer shuffled_stand_in(const Parallel& planned, const Buffer& fragment) {
    if (!planned.loop_layout) return {};
    const LoopLayouts loop(planned, group());
    const auto is_of_fragment = [&](const Access& access) { return access.buffer.same_as(fragment); };
    const Access& access = *std::ranges::find_if(loop.fragment_accesses(), is_of_fragment);
    const auto wanted = loop.implied_layout(access, *planned.loop_layout);
    if (!wanted) return {};
    const LoopPlan plan =
        loop.plan([&](const Buffer& buffer) { return buffer.same_as(fragment) ? &*wanted : own_layout(buffer); }, {});
    const auto shares_storage = [&](const Buffer& staged) { return staged->data.same_as(fragment->data); };
    if (plan.layout != planned.loop_layout || std::ranges::any_of(plan.staged, shares_storage)) return {};
    Buffer near = fragment_like(fragment, *wanted);
    const bool goes_back = !writes_storage(planned.body, fragment) || as_shuffles({whole(near), whole(fragment)});
    return goes_back && as_shuffles({whole(fragment), whole(near)}) ? near : Buffer();
  }

  Stmt convert_gemm(const Stmt& op, const Gemm& gemm) {
    const Choice choice = Dispatcher::global().require(op, site());
    const Variant& variant = *choice.variant;
    const GemmLayouts needs = variant.layouts ? variant.layouts(gemm, site()) : GemmLayouts();
    const Buffer& a = gemm.a->buffer;
    const Buffer& c = gemm.c->buffer;
    const std::string why = fmt::format("{} needs another layout", variant.name);
    if (a->scope == Scope::Fragment && a->layout != needs.a) {
      const Buffer near = needs.a ? fragment_like(a, *needs.a) : Buffer();
      const Buffer staged = near && as_shuffles({gemm.a, whole(near)}) ? near : shared_copy_of(a);
      Gemm converted = gemm;
      converted.a = whole(staged);
      converted.async = false;
      context().remark(op.span(), fmt::format("'{}' is converted: {}", a->name, why), Remark::Topic::Conversion,
                       staged->name);
      return rewrite(with_default_span(seq({Alloc{staged}, Copy{gemm.a, whole(staged)}, converted}), op.span()));
    }
    if (needs.c && c->layout != needs.c) {
      Gemm awaited = gemm;
      awaited.async = false;  // the copies around it do not wait
      return through({std::move(awaited), op.span()}, c, fragment_like(c, *needs.c), why);
    }
    context().remark(op.span(), "gemm: " + choice.describe(), Remark::Topic::Variant);
    return with_dispatch(op, variant.name);
  }

  Stmt convert_reduce(const Stmt& op, const Reduce& reduce) {
    const FragmentLayout result = without_axis(*reduce.src->buffer->layout, static_cast<int>(reduce.dim));
    const Buffer& dst = reduce.dst->buffer;
    if (dst->layout == result) return op;
    return through(op, dst, fragment_like(dst, result), "the reduction leaves its result with other threads");
  }
};

PrimFunc infer(PrimFunc func, PassContext& context) {
  const LayoutSolution solution = settle_layouts(func, context, Reducers::Shared);
  func = change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    if (buffer->scope == Scope::Fragment) fields.layout = solution.layouts.at(buffer.get());
    return fields.layout != buffer->layout;
  });
  return Converter(context).run(func);
}

}  // namespace

/// Decides which thread holds each element of each fragment, and runs each iteration of each loop. Where two uses
/// disagree, the fragment is shuffled or passes through shared memory, so no program is refused for want of a layout.
Pass passes::infer_layouts() {
  return {.name = "InferLayouts",
          .summary = "chooses gemm variants and the layouts of fragments and loops, adding conversions",
          .needs = {Form::Tile},
          .run = on_each_function(infer)};
}

}  // namespace tilec
