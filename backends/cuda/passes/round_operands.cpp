#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

/// Replaces `operand` by a rounded copy, and gives the statements that make it.
Stmt round_into_copy(Region& operand) {
  const Buffer& source = operand->buffer;
  const Exprs shape(operand->extents.end() - 2, operand->extents.end());
  const Buffer like = make_buffer(source->name + "_tf32", shape, source->dtype, Scope::Fragment, source.span());
  const Buffer rounded = source->scope == Scope::Fragment ? like : shared_copy_of(like);
  const Stmt fill = parallel_loop(shape, [&](const Exprs& at) {
    return store(rounded, at, call("to_tf32", {load(source, matrix_element(operand, at[0], at[1]))}));
  });
  operand = whole(rounded);
  return seq({Alloc{rounded}, fill});
}

Stmt round_gemm(Gemm gemm, const Stmt& unchanged) {
  if (as_wgmma(unchanged) == nullptr || gemm.a->buffer->dtype != DType::Float32 ||
      gemm.b->buffer->dtype != DType::Float32)
    return unchanged;
  const Stmts copies{round_into_copy(gemm.a), round_into_copy(gemm.b)};
  gemm.async = false;  // the copies around it do not wait
  return with_default_span(seq({seq(copies), gemm}), unchanged.span());
}

}  // namespace

/// wgmma drops the low bits of a float32 operand, which biases every product towards zero. A gemm that asks for that
/// instruction gets copies of its operands that are rounded to tf32; any other is left to mma.sync.
Pass round_operands() {
  return {.name = "RoundOperands",
          .summary = "rounds the float32 operands of wgmma to tf32",
          .needs = {Form::Tile},
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return context.target.has("wgmma") ? with_body(func, rewrite_bottom_up<Gemm>(func->body, round_gemm))
                                               : func;
          })};
}

}  // namespace tilec::cuda
