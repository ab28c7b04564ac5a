#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/layout_solver.h"
#include "passes/passes.h"
#include "passes/site_rewriter.h"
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
    const LoopPlan plan = loop.plan(own_layout, run_length(loop.narrowest_streamed(), context().target));
    if (plan.staged.empty()) return with_loop_layout(op, plan.layout);
    const Buffer& first = plan.staged.front();
    return through(op, first, shared_copy_of(first), "its elements are not with the threads that need them here");
  }

  Stmt convert_gemm(const Stmt& op, const Gemm& gemm) {
    const Choice choice = Dispatcher::global().require(op, site());
    const Variant& variant = *choice.variant;
    const GemmLayouts needs = variant.layouts ? variant.layouts(gemm, site()) : GemmLayouts();
    const Buffer& a = gemm.a->buffer;
    const Buffer& c = gemm.c->buffer;
    const std::string why = fmt::format("{} needs another layout", variant.name);
    if (a->scope == Scope::Fragment && a->layout != needs.a) {
      const Buffer staged = shared_copy_of(a);
      Gemm from_shared = gemm;
      from_shared.a = whole(staged);
      from_shared.async = false;
      context().remark(op.span(), fmt::format("'{}' is converted: {}", a->name, why), Remark::Topic::Conversion,
                       staged->name);
      return rewrite(with_default_span(seq({Alloc{staged}, Copy{gemm.a, whole(staged)}, from_shared}), op.span()));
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
/// disagree, the fragment passes through shared memory, so no program is refused for want of a layout.
Pass passes::infer_layouts() {
  return {.name = "InferLayouts",
          .summary = "chooses gemm variants and the layouts of fragments and loops, adding conversions",
          .needs = {Form::Tile},
          .run = on_each_function(infer)};
}

}  // namespace tilec
