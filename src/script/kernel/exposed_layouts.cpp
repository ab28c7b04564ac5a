// Layouts on shared memory whose bytes the kernel looks at.

#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

/// Whether the user's function puts every element where `layout` does.
bool agrees(const LayoutValue& given, const SharedLayout& layout, const std::vector<int64_t>& shape) {
  std::vector<std::vector<int64_t>> places;
  std::vector<int64_t> offsets;
  std::vector<int64_t> extents(given.stored_at.size());
  std::vector<int64_t> index(shape.size());
  for (size_t axis = 1; axis > 0;) {
    std::vector<int64_t>& place = places.emplace_back();
    for (const Expr& coordinate : given.stored_at) {
      const auto value = evaluate(coordinate, given.indices, index);
      if (!value) return false;
      extents[place.size()] = std::max(extents[place.size()], *value + 1);
      place.push_back(*value);
    }
    offsets.push_back(layout.offset(shape, index));
    for (axis = index.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1];) index[--axis] = 0;
  }
  return std::ranges::equal(places, offsets, [&](const std::vector<int64_t>& place, int64_t offset) {
    return SharedLayout().offset(extents, place) == offset;
  });
}

/// The hardware's swizzle that the annotation stands for, if there is one.
std::optional<SharedLayout> as_swizzle(const Buffer& buffer, const LayoutValue* given) {
  if (given == nullptr || !is_shared(buffer->scope) || buffer->shape.size() < 2) return std::nullopt;
  const std::vector<int64_t> shape = constant_extents(buffer->shape);
  const int64_t element = bytes_of(buffer->dtype);
  const int64_t row_bytes = shape.back() * element;
  for (int64_t bytes = 128; bytes >= 32 && element <= 4; bytes /= 2) {
    if (row_bytes % bytes != 0) continue;
    const SharedLayout layout{bytes / element, 16 / element, 128 / bytes, bytes / 16};
    const bool is_named = bytes == given->most_swizzle ||
                          (bytes == row_bytes && bytes >= given->least_swizzle && bytes < given->most_swizzle);
    if (is_named || (given->indices.size() == shape.size() && agrees(*given, layout, shape))) return layout;
  }
  return std::nullopt;
}

}  // namespace

void follow_exposed_layouts(Trace& trace) {
  if (trace.rearranged.empty()) return;
  const Stmt body = seq(trace.builder.pending());
  const std::vector<Access> accesses = accesses_of(body);
  for (const auto& [buffer, given] : trace.rearranged) {
    const Var& data = buffer->data;

    const auto pointer = std::ranges::find_if(accesses, [&](const Access& access) {
      return access.storage() == data.get() && access.site.kind() == NodeKind::Address &&
             (access.op == nullptr || !access.op->is_narrow);
    });
    for_each<View>(body, [&, &buffer = buffer, given = given](const View& view, const Object& stmt) {
      if (!view.buffer->data.same_as(data) || view.buffer.same_as(buffer)) return;
      const bool is_logical = trace.logical_views.contains(view.buffer.get()) ||
                              (trace.views_of_whole_rows.contains(view.buffer.get()) && as_swizzle(buffer, given));
      if (pointer == accesses.end() && is_logical) return;
      throw error(stmt.span(), "this view of '{}' is not supported, because it has a layout annotation", buffer->name)
          .help("remove the annotation; Tilec chooses a layout by itself");
    });
    if (pointer == accesses.end()) continue;

    const std::optional<SharedLayout> layout = as_swizzle(buffer, given);
    if (!layout) {
      throw error(pointer->site.span(),
                  "the address of '{}' is taken, but its layout annotation is not a swizzle of 32, 64 or 128 bytes",
                  buffer->name)
          .help("remove the annotation, and compute the indices in the kernel");
    }
    trace.builder.set_layout(buffer, *layout);
  }
}

}  // namespace tilec::script
