#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// How a storage is used.
struct Uses {
  int64_t other_than_by_copies = 0;
  std::vector<DType> copied_from;
};

std::unordered_map<const Node*, Uses> uses_in(const Stmt& body) {
  std::unordered_map<const Node*, Uses> uses;
  for (const Access& access : accesses_of(body)) ++uses[access.storage()].other_than_by_copies;
  for_each<View>(body, [&](const View& view, const Object&) { ++uses[view.buffer->data.get()].other_than_by_copies; });
  for_each<Copy>(body, [&](const Copy& copy, const Object&) {
    if (copy.async || !copy.dispatch.empty()) return;
    for (const Region& side : {copy.src, copy.dst}) --uses[side->buffer->data.get()].other_than_by_copies;
    uses[copy.dst->buffer->data.get()].copied_from.push_back(copy.src->buffer->dtype);
  });
  return uses;
}

PrimFunc narrow_tiles(const PrimFunc& func, PassContext& context) {
  std::unordered_map<const Node*, Uses> uses = uses_in(func->body);
  return change_buffers(func, [&](const Buffer& tile, BufferNode& fields) {
    if (!is_shared(tile->scope) || tile->dtype != DType::Float32 || tile->padding || tile->unordered ||
        !tile->shared_layout.is_row_major())
      return false;
    const auto& [other_than_by_copies, copied_from] = uses[tile->data.get()];
    for (const DType half : {DType::Float16, DType::BFloat16}) {
      if (other_than_by_copies > 0 || copied_from.empty() ||
          std::ranges::count(copied_from, half) < std::ssize(copied_from))
        continue;
      fields.dtype = half;
      context.remark(tile.span(),
                     fmt::format("'{}' is kept as {}, which is all that it gets", tile->name, name_of(half)));
    }
    return fields.dtype != tile->dtype;
  });
}

}  // namespace

/// A float32 tile that only passes on copies of 16-bit floats holds those as they are. It takes half the room, and its
/// loads, which no longer convert, can be asynchronous.
Pass passes::narrow_shared_tiles() {
  return {.name = "NarrowSharedTiles",
          .summary = "keeps shared tiles in the type that they are copied from",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function(narrow_tiles)};
}

}  // namespace tilec
