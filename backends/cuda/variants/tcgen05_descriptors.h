#pragma once

#include <cstdint>

#include "tilec/support/dtype.h"

// The bits that tell tcgen05.mma its shape, its types and the layout of its operands. A test holds them against
// CUTLASS.

namespace tilec::cuda {

struct InstructionForm {
  DType a;
  DType b;
  int64_t m;
  int64_t n;
  bool a_is_mn_major = false;
  bool b_is_mn_major = false;
  DType scale = DType::Void;  ///< Void without block scales
};

/// With block scales, each operand's first byte of scales is still to be added, at these bits.
constexpr int kScaleByteOfA = 29;
constexpr int kScaleByteOfB = 4;

/// The accumulator is int32 for integers, and float32 otherwise.
constexpr uint32_t instruction_descriptor(const InstructionForm& form) {
  const auto code_of = [](DType dtype) -> int64_t {
    using enum DType;
    if (dtype == Float32) return 2;
    return dtype == BFloat16 || dtype == Int8 || dtype == Float8E5M2 || dtype == Float4E2M1 ? 1 : 0;
  };
  int64_t bits = code_of(form.a) << 7 | code_of(form.b) << 10 | form.n / 8 << 17 | form.m / 16 << 24;
  if (form.a_is_mn_major) bits |= 1 << 15;
  if (form.b_is_mn_major) bits |= 1 << 16;
  if (form.scale == DType::Float8E8M0) bits |= 1 << 23;
  if (form.scale == DType::Void) bits |= is_int(form.a) ? 2 << 4 : 1 << 4;
  return static_cast<uint32_t>(bits);
}

/// What one instruction takes of a tile in shared memory, whose swizzled panels follow one another.
struct OperandForm {
  int64_t panel_bytes;  ///< of a row: 32, 64 or 128, or 16 for the one panel of a tile that is not swizzled
  int64_t panel_rows;
  bool is_mn_major;
  int64_t rows;  ///< that the instruction spans
  int64_t bytes;
};

/// All of a matrix descriptor but the start address. A distance that is never gone is 0.
constexpr uint64_t operand_descriptor(const OperandForm& form) {
  const uint64_t mode = form.panel_bytes == 128 ? 2 : form.panel_bytes == 64 ? 4 : form.panel_bytes == 32 ? 6 : 0;
  const int64_t to_next_panel = form.bytes > form.panel_bytes ? form.panel_rows * form.panel_bytes : 0;
  const auto leading = static_cast<uint64_t>(form.is_mn_major ? to_next_panel : 16);
  const auto stride = static_cast<uint64_t>(form.rows > 8 ? 8 * form.panel_bytes : 0);
  return leading / 16 << 16 | stride / 16 << 32 | uint64_t{1} << 46 | mode << 61;
}

}  // namespace tilec::cuda
