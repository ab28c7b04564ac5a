#pragma once

#include "tilec/ir/module.h"

namespace tilec::webgpu {

/// The most workgroups along one axis of a dispatch. A longer grid takes several.
inline constexpr int64_t kMostWorkgroups = 65535;
/// A shader computes offsets in 32 signed bits.
inline constexpr int64_t kMostTensorBytes = (int64_t{1} << 31) - 16;

/// How the parameters of a device function reach its shader, all in bind group 0. Binding 0 is a uniform block of
/// words: the three coordinates of the dispatch's first block, and then the bits of each scalar, low word first.
struct Interface {
  static constexpr size_t kFirstScalarWord = 3;

  struct Binding {
    size_t parameter;
    bool is_written;
  };
  struct Word {
    size_t parameter;
    bool is_high;
  };

  explicit Interface(const PrimFunc& func);

  size_t uniform_bytes() const { return (kFirstScalarWord + words.size() + 3) / 4 * 16; }

  std::vector<Binding> tensors;  ///< from binding 1 on
  std::vector<Word> words;
};

}  // namespace tilec::webgpu
