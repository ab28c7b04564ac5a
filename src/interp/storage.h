#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "tilec/ir/stmt.h"
#include "tilec/runtime/tensor.h"

namespace tilec::interp {

/// 0 for a proper value. For garbage, one more than the number of the Site that first read it from unwritten memory.
using Poison = uint32_t;
inline constexpr Poison kUnwritten = UINT32_MAX;

/// What unwritten memory holds: a NaN in every float type.
inline constexpr std::byte kGarbageByte{0xFF};

/// Whether the statements of a group use such memory in program order, until barriers have been written out.
constexpr bool has_implicit_order(Scope scope) { return is_shared(scope) || scope == Scope::TensorMemory; }

/// The bytes behind one `data` variable. State is kept for each granule, which is as wide as the narrowest element.
class Storage {
 public:
  /// Owned memory, with `copies` arrays of `bytes` each: one for each thread if it is local, else one for each block.
  Storage(Scope scope, int64_t bytes, int copies);
  /// An argument's memory, all of it defined.
  explicit Storage(const Tensor& tensor);

  /// Makes granules no wider than `element_bytes`.
  void refine(int element_bytes);
  /// Turns one copy back into garbage.
  void forget(int copy);

  int64_t granule_of(int64_t offset) const { return offset >> granule_shift; }
  int64_t granule_count() const { return granule_of(stride * copies); }

  Scope scope;
  int copies = 1;
  std::byte* data = nullptr;  ///< aligned to 64 bytes
  int64_t origin = 0;         ///< where the storage proper starts within `data`
  int64_t bytes = 0;          ///< where it ends
  int64_t stride = 0;         ///< from one copy to the next
  int granule_shift = 3;
  bool unordered = false;  ///< whether it is shared memory without implicit order

  std::vector<Poison> poison;    ///< empty if all is defined for good
  std::vector<uint32_t> writer;  ///< one more than the last Site to write; empty unless asked for
  std::vector<uint32_t> owner;   ///< local only: the asynchronous operation that has it; empty if none ever did

  int owner_site = 0;  ///< where the latest of those was started

 private:
  Tensor owned_;
};

/// A Buffer with its sizes evaluated.
struct Window {
  Buffer buffer;
  Storage* storage = nullptr;
  DType dtype = DType::Void;
  int element_bytes = 0;
  Extents shape;
  Extents strides;
  int64_t begin = 0;  ///< the bytes of the storage that it covers
  int64_t end = 0;
  std::vector<int32_t> permutation;  ///< from row-major offsets to those of its shared layout; empty if they are equal
  uint64_t padding = 0;

  /// The byte at which the element lies whose offset by the strides is `element`.
  int64_t byte_of(int64_t element) const {
    return begin + (permutation.empty() ? element : permutation[element]) * element_bytes;
  }

  /// "A[3, 4]" for the element at a byte, or just "A" if none lies there.
  std::string name_at(int64_t byte) const;
};

/// A place in the program that touches memory or can fault.
struct Site {
  Stmt statement;
  Span span;
  const Window* window = nullptr;
};

/// Steps to the next index of `shape` in row-major order.
inline void advance_index(Extents& index, const Extents& shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return;
    index[axis] = 0;
  }
}

/// "[3, 4]"
std::string format_index(const Extents& index);

}  // namespace tilec::interp
