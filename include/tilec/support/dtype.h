#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tilec {

/// The type of a value or of a buffer's elements. The names are those of scalars; `vector_of` makes the others.
enum class DType : uint16_t {
  Void,    ///< the result of an op that is called for its effect
  Handle,  ///< an address or a string
  Bool,    ///< stored as one byte
  Int8,
  Int16,
  Int32,
  Int64,
  UInt8,
  UInt16,
  UInt32,
  UInt64,
  Float8E4M3,  ///< float8_e4m3fn: no infinities
  Float8E5M2,
  BFloat16,
  Float16,
  Float32,
  Float64,
  // Memory holds two of each of these three in a byte; see docs/language.md.
  Int4,
  UInt4,
  Float4E2M1,  ///< float4_e2m1fn: no infinities and no NaN
  // Each of these takes one byte. New types go last, since hashes of stored programs rest on the numbers.
  Float8E4M3FNUZ,  ///< no infinities, and the code of -0 is the one NaN; so too the next two
  Float8E5M2FNUZ,
  Float8E4M3B11FNUZ,
  Float8E3M4,
  Float8E8M0,  ///< float8_e8m0fnu: the powers of two from 2^-127 to 2^127, and NaN
  Float6E2M3,  ///< in the low bits, with no infinities and no NaN; so too the next two
  Float6E3M2,
  Float4E2M1Unpacked,
};

inline constexpr DType kLastDType = DType::Float4E2M1Unpacked;

/// A vector belongs to one thread, and its first lane lies lowest in memory. The tests below, such as `is_float`, hold
/// of scalars only.
inline constexpr int kMostVectorLanes = 64;
/// `lane` is a number or bool. With one lane the result is that scalar.
constexpr DType vector_of(DType lane, int64_t lanes) {
  return std::bit_cast<DType>(static_cast<uint16_t>((lanes - 1) << 8 | (static_cast<int>(lane) & 0xFF)));
}
constexpr DType lane_type(DType type) { return vector_of(type, 1); }
constexpr int lane_count(DType type) { return (static_cast<int>(type) >> 8) + 1; }
constexpr bool is_vector(DType type) { return lane_count(type) > 1; }

constexpr bool is_four_bit(DType type) { return type >= DType::Int4 && type <= DType::Float4E2M1; }

/// Whether it shares a byte or a word: such a type is in the IR until UnpackValues.
constexpr bool is_packed_type(DType type) { return is_four_bit(type) || is_vector(type); }

constexpr bool is_signed_int(DType type) {
  return (type >= DType::Int8 && type <= DType::Int64) || type == DType::Int4;
}
constexpr bool is_unsigned_int(DType type) {
  return (type >= DType::UInt8 && type <= DType::UInt64) || type == DType::UInt4;
}
constexpr bool is_int(DType type) { return is_signed_int(type) || is_unsigned_int(type); }
constexpr bool is_float(DType type) { return type >= DType::Float8E4M3 && type <= kLastDType && !is_int(type); }

/// Bytes that one element takes in memory, rounded up.
constexpr int bytes_of(DType type) {
  if (is_vector(type))
    return (lane_count(type) * (is_four_bit(lane_type(type)) ? 1 : 2 * bytes_of(lane_type(type))) + 1) / 2;
  switch (type) {
    case DType::Void: return 0;
    case DType::Int4:
    case DType::UInt4:
    case DType::Float4E2M1:
    case DType::Bool:
    case DType::Int8:
    case DType::UInt8:
    case DType::Float8E4M3:
    case DType::Float8E5M2: return 1;
    case DType::Int16:
    case DType::UInt16:
    case DType::BFloat16:
    case DType::Float16: return 2;
    case DType::Int32:
    case DType::UInt32:
    case DType::Float32: return 4;
    default: return type > DType::Float4E2M1 ? 1 : 8;
  }
}

constexpr bool is_narrow_float(DType type) { return is_float(type) && bytes_of(type) < 4; }

/// The unsigned integer that takes as many bytes.
constexpr DType unsigned_like(DType type) {
  switch (bytes_of(type)) {
    case 1: return DType::UInt8;
    case 2: return DType::UInt16;
    case 4: return DType::UInt32;
    default: return DType::UInt64;
  }
}

/// Bits that one element takes in memory.
constexpr int bits_of(DType type) { return is_four_bit(lane_type(type)) ? 4 * lane_count(type) : bytes_of(type) * 8; }

/// TileLang's spelling, such as "float16" or "float16x2".
std::string_view name_of(DType type);

/// Reads a name or one of its aliases ("half", "float", "long", ...).
std::optional<DType> parse_dtype(std::string_view name);

}  // namespace tilec
