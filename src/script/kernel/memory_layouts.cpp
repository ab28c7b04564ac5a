// The user's layouts on shared and local buffers.

#include "src/analysis/accesses.h"
#include "src/builder/state.h"
#include "src/ir/rearrangements.h"
#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

/// Whether the user's function puts every element where `layout` does.
bool agrees(const T::Placement& given, const SharedLayout& layout, const std::vector<int64_t>& shape) {
  std::vector<int64_t> index(shape.size());
  for (const int64_t offset : given.offsets) {
    if (layout.offset(shape, index) != offset) return false;
    for (size_t axis = index.size(); axis > 0 && ++index[axis - 1] == shape[axis - 1];) index[--axis] = 0;
  }
  return true;
}

/// Whether every tile op on the buffer can be a loop over elements, and so can work with any layout.
bool is_used_by_element(const Stmt& body, const Buffer& buffer) {
  return !is_four_bit(buffer->dtype) && !contains(body, [&](const Object& node) {
    if (const auto* view = node.as<View>()) return view->buffer->data.same_as(buffer->data);
    if (!is_tile_op(node.kind()) || node.as<Parallel>() != nullptr || !mentions(node, buffer)) return false;
    const auto* copy = node.as<Copy>();
    if (copy == nullptr)
      return node.as<Fill>() == nullptr && node.as<TileAtomic>() == nullptr && !is_rearrangement(node.kind());
    return copy->async || !copy->dispatch.empty() || copy->src->buffer.same_as(copy->dst->buffer);
  });
}

/// Whether the layout could be given to a buffer that leaves the compiler no reason to choose another.
bool follow(T::Builder& builder, const Buffer& buffer, const LayoutValue& given) {
  if (const auto swizzle = as_swizzle(buffer, &given)) {
    builder.set_layout(buffer, *swizzle);
  } else if (T::placement_of(buffer, given.indices, given.stored_at)) {
    builder.set_storage_order(buffer, given.indices, given.stored_at);
  } else {
    return false;
  }
  return true;
}

}  // namespace

std::optional<SharedLayout> as_swizzle(const Buffer& buffer, const LayoutValue* given) {
  if (given == nullptr || !is_shared(buffer->scope) || buffer->shape.size() < 2) return std::nullopt;
  const std::vector<int64_t> shape = constant_extents(buffer->shape);
  const int64_t element = bytes_of(buffer->dtype);
  const int64_t row_bytes = shape.back() * element;
  const auto placement = T::placement_of(buffer, given->indices, given->stored_at);
  for (int64_t bytes = 128; bytes >= 32 && element <= 4; bytes /= 2) {
    if (row_bytes % bytes != 0) continue;
    const SharedLayout layout{bytes / element, 16 / element, 128 / bytes, bytes / 16};
    const bool is_named = bytes == given->most_swizzle ||
                          (bytes == row_bytes && bytes >= given->least_swizzle && bytes < given->most_swizzle);
    if (is_named || (placement && agrees(*placement, layout, shape))) return layout;
  }
  return std::nullopt;
}

void follow_memory_layouts(Trace& trace) {
  if (trace.rearranged.empty()) return;
  const Stmt body = seq(trace.builder.pending());
  const std::vector<Access> accesses = accesses_of(body);
  for (const auto& [buffer, given] : trace.rearranged) {
    const bool is_free =
        given != nullptr && is_shared(buffer->scope) && is_used_by_element(body, buffer) &&
        std::ranges::count(trace.rearranged, buffer.get(), [](const auto& entry) { return entry.first.get(); }) == 1;
    if (is_free && follow(trace.builder, buffer, *given)) continue;

    // The compiler chooses, unless a pointer or a view can see the bytes.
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
