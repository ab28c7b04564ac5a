#pragma once

#include <deque>
#include <unordered_map>

#include "tilec/ir/module.h"

namespace tilec::webgpu {

/// One WGSL variable. WGSL has no casts of pointers, so all buffers that share bytes go through one variable, whose
/// type must suit every access.
struct Storage {
  enum class Kind : uint8_t {
    Values,   ///< a thread's own array of one type, with an entry for each element
    Words,    ///< vectors of `lanes` words. Threads never write parts of one, which WGSL takes for a race
    Halves,   ///< float16s that threads write one at a time
    Atomics,  ///< words that are updated atomically, or of which threads write parts
  };

  Buffer buffer;  ///< one of those in it, which gives it its name
  Kind kind = Kind::Words;
  DType entry = DType::UInt32;  ///< the type of a value or of a word
  int64_t lanes = 1;
  /// The bytes that it stands for, unless it is a tensor.
  int64_t first_byte = 0;
  int64_t end_byte = 0;

  int64_t entry_bytes() const { return bytes_of(entry) * lanes; }
  int64_t entries() const { return std::max<int64_t>((end_byte - first_byte + entry_bytes() - 1) / entry_bytes(), 1); }
};

/// The variables of a device function. The arena falls apart into one for each run of buffers that overlap.
class Storages {
 public:
  Storages(const PrimFunc& func, bool has_f16);

  /// For a buffer that is accessed, or a parameter.
  const Storage& of(const Buffer& buffer) const { return *by_buffer_.at(buffer.get()); }
  const std::deque<Storage>& all() const { return storages_; }
  /// Null if the function never touches that allocation.
  const Storage* find_local(const Buffer& allocated) const;
  /// As WebGPU counts them against its limit, with the slot that `webgpu_uniform` needs.
  int64_t workgroup_bytes() const { return workgroup_bytes_; }

 private:
  std::deque<Storage> storages_;
  std::unordered_map<const Node*, const Storage*> by_buffer_;  ///< and by the `data` of a local one
  int64_t workgroup_bytes_ = 0;
};

/// The bytes that a call moves from its second argument to its first, or 0 if it is no such op.
int64_t bytes_moved(const Call& applied);

}  // namespace tilec::webgpu
