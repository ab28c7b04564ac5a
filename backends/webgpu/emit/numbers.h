#pragma once

#include "backends/webgpu/emit/code.h"
#include "tilec/support/scalar.h"

// How a shader holds each type. Integers of 8 and 16 bits are extended to 32, those of 64 bits are two words, and a
// float narrower than float32 is its bits in a u32.

namespace tilec::webgpu {

/// Throws a Diagnostic for a type that cannot be had.
std::string type_of(DType dtype);
std::string literal(Scalar value);

/// Up to 32 bits, with zeros above them, and whether the text is an i32, a u32 or an f32.
struct Word {
  std::string text;
  DType type = DType::UInt32;

  std::string as(DType other) const;
};
using Words = std::vector<Word>;

/// Between a value and its bits in memory.
Words to_words(DType dtype, const std::string& value, Code& code);
std::string from_words(DType dtype, const Words& words);

/// Brings the result of a 32-bit operation back into the range of its type.
std::string wrapped(DType dtype, const std::string& value);

}  // namespace tilec::webgpu
