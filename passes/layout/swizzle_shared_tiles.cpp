#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/layout/placement.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kBankRowBytes = 128;  // all banks once
constexpr int64_t kChunkBytes = 16;

/// Whether the loop's innermost variable walks down a column of the buffer.
bool walks_down_columns(const Access& access, const std::optional<Parallel>& parallel) {
  if (!parallel || parallel->vars.empty() || access.indices().size() < 2) return false;
  return mentions(access.indices()[access.indices().size() - 2], parallel->vars.back());
}

/// Whether a loop keeps to one row of a tile that has too few for a copy engine to swizzle, as one of scales has.
bool keeps_to_one_of_few_rows(const Access& access, const std::optional<Parallel>& parallel) {
  const Exprs& shape = access.buffer->shape;
  if (!parallel || !is_shared(access.buffer->scope) || access.indices().size() < 2 ||
      constant_of(shape[shape.size() - 2]).value_or(0) % 8 == 0)
    return false;
  const Expr& row = access.indices()[shape.size() - 2];
  bool varies =
      !is_arithmetic(row) || std::ranges::any_of(parallel->vars, [&](const Var& var) { return mentions(row, var); });
  for_each<Let>(parallel->body, [&](const Let& let, const Object&) { varies = varies || mentions(row, let.var); });
  return !varies;
}

PrimFunc swizzle(const PrimFunc& func, PassContext& /*context*/) {
  StorageSet by_adjacent_rows;
  StorageSet by_runs_of_rows;
  StorageSet by_copy_engine;
  StorageSet seen_as_bytes;
  for (const Access& access : accesses_of(func->body)) {
    const bool is_narrow = access.op != nullptr && access.op->is_narrow;
    if (access.site.kind() == NodeKind::Address && !is_narrow) seen_as_bytes.insert(access.storage());
  }
  walk(func->body, [&](const Object& node) {
    if (const auto* view = node.as<View>()) seen_as_bytes.insert(view->buffer->data.get());
    if (const auto* applied = node.as<Call>(); applied != nullptr && applied->op->is_narrow) {
      for (const Access& access : accesses_of(node)) by_adjacent_rows.insert(access.storage());
    }
    if (!is_tile_op(node.kind())) return true;
    const Stmt op(node.get());
    if (const auto* copy = op.as<Copy>();
        copy != nullptr && copy->async && (copy->barrier || is_shared(copy->src->buffer->scope))) {
      const Region& tile = is_shared(copy->dst->buffer->scope) ? copy->dst : copy->src;
      by_copy_engine.insert(tile->buffer->data.get());
      const size_t rank = tile->extents.size();
      if (rank < 2 || constant_of(tile->extents[rank - 2]).value_or(1) % 8 != 0)
        seen_as_bytes.insert(tile->buffer->data.get());
    }
    const auto parallel = as_parallel(op);
    const std::vector<Access> accesses = accesses_of(parallel ? parallel->body : op);
    const bool with_fragment =
        std::ranges::any_of(accesses, [](const Access& access) { return access.buffer->scope == Scope::Fragment; });
    for (const Access& access : accesses) {
      if (op.kind() == NodeKind::Gemm || (with_fragment && !keeps_to_one_of_few_rows(access, parallel)))
        by_adjacent_rows.insert(access.storage());
      if (walks_down_columns(access, parallel)) by_runs_of_rows.insert(access.storage());
    }
    return true;
  });
  return change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
    const Node* storage = buffer->data.get();
    const bool is_wanted = by_adjacent_rows.contains(storage) || by_runs_of_rows.contains(storage);
    if (!is_shared(buffer->scope) || !is_wanted || seen_as_bytes.contains(storage)) return false;
    SharedLayout& layout = fields.shared_layout;
    if (layout.is_row_major()) {
      layout = bank_friendly_layout(fields);
      // In a transposing loop each thread takes a vector's worth of rows, so neighbours are that far apart.
      if (!by_adjacent_rows.contains(storage) && !by_copy_engine.contains(storage)) layout.period = layout.chunk;
    }
    fields.alignment = std::max(fields.alignment, swizzle_alignment(fields));
    return fields.shared_layout != buffer->shared_layout || fields.alignment != buffer->alignment;
  });
}

}  // namespace

SharedLayout bank_friendly_layout(const BufferNode& buffer) {
  if (buffer.shape.size() < 2 || !buffer.strides.empty()) return {};
  const int64_t element = bytes_of(buffer.dtype);
  const int64_t row_bytes = *constant_of(buffer.shape.back()) * element;
  if (constant_of(buffer.shape[buffer.shape.size() - 2]) == 1) return {};
  for (int64_t panel_bytes = kBankRowBytes; panel_bytes > kChunkBytes; panel_bytes /= 2) {
    if (row_bytes % panel_bytes != 0) continue;
    return {panel_bytes / element, kChunkBytes / element, kBankRowBytes / panel_bytes, panel_bytes / kChunkBytes};
  }
  return {};
}

int64_t swizzle_alignment(const BufferNode& buffer) {
  return buffer.shared_layout.is_row_major() ? 0 : buffer.shared_layout.phases * kBankRowBytes;
}

Buffer shared_copy_of(const Buffer& like) {
  BufferNode fields = *make_buffer(like->name + "_shared", like->shape, like->dtype, Scope::SharedDynamic);
  fields.shared_layout = bank_friendly_layout(fields);
  fields.alignment = swizzle_alignment(fields);
  fields.padding = like->padding;
  return Buffer(std::move(fields), like.span());
}

/// Permutes the 16-byte chunks within the rows of shared tiles that are read by columns, so that a column spreads over
/// the banks. A buffer whose bytes a view or an address could see keeps its plain order.
Pass passes::swizzle_shared_tiles() {
  return {.name = "SwizzleSharedTiles",
          .summary = "lays out shared tiles to avoid bank conflicts",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(swizzle)};
}

}  // namespace tilec
