#include <unordered_map>

#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/variants/variants.h"
#include "passes/build.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// For each gemm operand, the width of the panels in which all its gemms could read it, or 0.
std::unordered_map<const Node*, int64_t> panel_widths(const Stmt& body, const Target& target) {
  std::unordered_map<const Node*, int64_t> widths;
  const auto want = [&](const Region& matrix, int64_t width) {
    int64_t& agreed = widths.try_emplace(matrix->buffer.get(), width).first->second;
    if (agreed != width) agreed = 0;
  };
  for_each<Gemm>(body, [&](const Gemm& gemm, const Object&) {
    const DType dtype = sum_type_of(gemm.c->buffer->dtype);
    const bool is_ready = !gemm.transpose_b && gemm.b->buffer->dtype == dtype;
    want(gemm.a, 0);
    want(gemm.b, is_ready ? register_block(target, dtype).columns : 0);
    want(gemm.c, 0);
  });
  return widths;
}

PrimFunc pack_tiles(const PrimFunc& func, PassContext& context) {
  const auto exposed = exposed_storages(func->body);
  auto widths = panel_widths(func->body, context.target);
  return change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    if (buffer->scope == Scope::Global || exposed.contains(buffer->data.get())) return false;
    const int64_t width = widths[buffer.get()];
    const bool packs = width > 0 && buffer->strides.empty() && *constant_of(buffer->shape.back()) % width == 0;
    if (packs) context.remark(buffer.span(), "'" + buffer->name + "' is stored in the panels that its gemm reads");
    fields.shared_layout = packs ? column_panels(width) : SharedLayout();
    return fields.shared_layout != buffer->shared_layout;
  });
}

}  // namespace

/// Stores the B operand of a gemm in column panels, so that the copy which fills the tile also packs it. Other tiles
/// lose their swizzles, which only a GPU's banks need.
Pass pack_gemm_tiles() {
  return {.name = "PackGemmTiles",
          .summary = "lays out tiles as the gemm micro-kernel reads them",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(pack_tiles)};
}

}  // namespace tilec::cpu
