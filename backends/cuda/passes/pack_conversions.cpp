#include "backends/cuda/passes/cuda_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

class ConversionPacker final : public ScopedRewriter {
  Stmt rewrite(const Stmt& original) override {
    Stmt stmt = rewrite_children(original);
    const auto* lanes = stmt.as<For>();
    if (lanes == nullptr || lanes->kind != LoopKind::Vectorized || constant_of(lanes->min) != 0) return stmt;
    const int64_t count = constant_of(lanes->extent).value_or(1);
    const auto* write = lanes->body.as<Store>();
    const auto* conversion = write != nullptr ? write->value.as<Cast>() : nullptr;
    if (count % 2 != 0 || conversion == nullptr || conversion->value.dtype() != DType::Float32) return stmt;
    const Buffer& halves = write->buffer;
    const bool is_half = halves->dtype == DType::Float16 || halves->dtype == DType::BFloat16;
    if (!is_half || halves->scope != Scope::Local || halves->shape.size() != 1 || halves->byte_offset != 0) return stmt;
    LinearForm start = LinearForm::of(write->indices[0]);
    start.add(lanes->var, -1);
    const Expr first = start.to_expr();
    if (mentions(first, lanes->var) || !facts().proves_multiple(first, 2) || reads_storage(write->value, halves))
      return stmt;

    const Buffer pairs({.name = halves->name + "_pairs",
                        .data = halves->data,
                        .dtype = DType::UInt32,
                        .shape = {bytes_of(halves) / 4},
                        .scope = Scope::Local});
    const Stmt packed = unrolled("pair", count / 2, [&](const Expr& pair) {
      const auto value = [&](int half) { return substitute(conversion->value, lanes->var, pair * 2 + half); };
      return store(pairs, {floordiv(first, 2) + pair},
                   call("pack_" + std::string(name_of(halves->dtype)), {value(0), value(1)}));
    });
    return with_default_span(seq({View{pairs}, packed}), lanes->body.span());
  }
};

}  // namespace

/// Rounds float32 registers to 16 bits two at a time, which takes one instruction where singly it takes three.
Pass pack_conversions() {
  return {.name = "PackConversions",
          .summary = "converts float32 registers to 16 bits in pairs",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.target.has("mma") ? ConversionPacker().run(func) : func;
          })};
}

}  // namespace tilec::cuda
