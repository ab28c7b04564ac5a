#include "src/interp/storage.h"

#include <algorithm>
#include <bit>

namespace tilec::interp {
namespace {

constexpr int64_t kWidestElement = 8;
constexpr int64_t kAlignment = 64;

int64_t round_up(int64_t bytes) { return (bytes + kWidestElement - 1) / kWidestElement * kWidestElement; }

void repeat_each(std::vector<uint32_t>& items, int times) {
  std::vector<uint32_t> repeated;
  repeated.reserve(items.size() * times);
  for (const uint32_t item : items) repeated.insert(repeated.end(), times, item);
  items = std::move(repeated);
}

}  // namespace

Storage::Storage(Scope storage_scope, int64_t size, int copy_count)
    : scope(storage_scope),
      copies(copy_count),
      bytes(size),
      stride(round_up(size)),
      owned_(DType::UInt8, {stride * copies}) {
  data = static_cast<std::byte*>(owned_.data());
  poison.resize(granule_count());
  for (int copy = 0; copy < copies; ++copy) forget(copy);
}

// Offsets count from an aligned address, so that a misaligned argument shows in them.
Storage::Storage(const Tensor& tensor)
    : scope(Scope::Global), origin(reinterpret_cast<uintptr_t>(tensor.data()) % kAlignment) {
  data = static_cast<std::byte*>(tensor.data()) - origin;
  bytes = origin + tensor.span_bytes();
  stride = round_up(bytes);
  refine(bytes_of(tensor.dtype()));
}

void Storage::refine(int element_bytes) {
  const int shift = std::countr_zero(static_cast<unsigned>(element_bytes));
  if (shift >= granule_shift) return;
  repeat_each(poison, 1 << (granule_shift - shift));
  repeat_each(writer, 1 << (granule_shift - shift));
  granule_shift = shift;
}

void Storage::forget(int copy) {
  std::fill_n(data + copy * stride, stride, kGarbageByte);
  std::fill_n(poison.begin() + granule_of(copy * stride), granule_of(stride), kUnwritten);
}

std::string format_index(const Extents& index) {
  std::string text = "[";
  for (size_t axis = 0; axis < index.size(); ++axis) text += (axis > 0 ? ", " : "") + std::to_string(index[axis]);
  return text + "]";
}

std::string Window::name_at(int64_t byte) const {
  if (storage->copies > 1) byte %= storage->stride;
  if (byte < begin || byte >= end || shape.empty()) return buffer->name;
  int64_t element = (byte - begin) / element_bytes;
  if (!permutation.empty()) element = std::ranges::find(permutation, element) - permutation.begin();
  std::vector<size_t> axes(shape.size());
  for (size_t axis = 0; axis < axes.size(); ++axis) axes[axis] = axis;
  std::ranges::stable_sort(axes, std::greater(), [&](size_t axis) { return strides[axis]; });
  Extents index(shape.size());
  for (const size_t axis : axes) {
    if (shape[axis] == 1 || strides[axis] == 0) continue;
    index[axis] = element / strides[axis];
    element %= strides[axis];
  }
  return buffer->name + format_index(index);
}

}  // namespace tilec::interp
