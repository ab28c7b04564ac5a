#include <cmath>

#include "backends/cuda/ops/conversions.h"
#include "backends/cuda/ops/intrinsics.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

// add_float16(a, b) and its kin are the operators, in one instruction instead of by way of float32. They name no
// rounding, so ptxas may fuse a product and a sum, as it does for float32.

template <BinaryOp Operator>
Scalar evaluate_operator(DType /*dtype*/, std::span<const Scalar> args) {
  return apply(Operator, args[0], args[1]);
}

std::string emit_operator(const Call& applied, CEmitter& out) {
  const std::string body = fmt::format(R"(unsigned short result;
  asm("{}.{} %0, %1, %2;" : "=h"(result) : "h"(a), "h"(b));
  return result;)",
                                       applied.op->name.substr(0, 3), ptx_type(applied.dtype));
  const std::string name =
      device_function(out, "unsigned short", "tl_" + applied.op->name, "unsigned short a, unsigned short b", body);
  const std::string first = out.expr(applied.args[0]);
  return fmt::format("{}({}, {})", name, first, out.expr(applied.args[1]));
}

template <BinaryOp Operator>
Intrinsic half_operator(std::string_view verb, DType half) {
  return {{.name = fmt::format("{}_{}", verb, name_of(half)),
           .dialect = "cuda",
           .args = {ArgUse::Value, ArgUse::Value},
           .result = returns_first_type,
           .evaluate = evaluate_operator<Operator>},
          half == DType::BFloat16 ? "bf16x2" : "",
          emit_operator};
}

// pack_float8_e4m3fn(low, high) and pack_float8_e5m2 round two float32 values and give their bits side by side.

template <DType Byte>
Scalar evaluate_byte_pair(DType dtype, std::span<const Scalar> args) {
  return {dtype, args[0].cast(Byte).bits | args[1].cast(Byte).bits << 8};
}

template <DType Byte>
std::string emit_byte_pair(const Call& applied, CEmitter& out) {
  const std::string body = fmt::format(R"(unsigned short pair;
  asm("cvt.rn.satfinite.{}x2.f32 %0, %2, %1;" : "=h"(pair) : "f"(low), "f"(high));
  return pair;)",
                                       ptx_type(Byte));
  const std::string name =
      device_function(out, "unsigned short", "tl_pack_" + ptx_type(Byte), "float low, float high", body);
  const std::string low = out.expr(applied.args[0]);
  return fmt::format("{}({}, {})", name, low, out.expr(applied.args[1]));
}

template <DType Byte>
Intrinsic byte_pair() {
  return {{.name = fmt::format("pack_{}", name_of(Byte)),
           .dialect = "cuda",
           .args = {ArgUse::Value, ArgUse::Value},
           .result = [](std::span<const Expr>) { return DType::UInt16; },
           .evaluate = evaluate_byte_pair<Byte>},
          "fp8",
          emit_byte_pair<Byte>};
}

// unpack_float8_e4m3fn(pair) and unpack_float8_e5m2 widen the two bytes of a uint16 to float16, side by side.

template <DType Byte>
Scalar evaluate_widened_pair(DType dtype, std::span<const Scalar> args) {
  const auto half = [&](int shift) { return Scalar{Byte, args[0].bits >> shift & 0xFF}.cast(DType::Float16).bits; };
  return {dtype, half(0) | half(8) << 16};
}

template <DType Byte>
std::string emit_widened_pair(const Call& applied, CEmitter& out) {
  const std::string name = pair_widening_function(Byte, out);
  return fmt::format("{}({})", name, out.expr(applied.args[0]));
}

template <DType Byte>
Intrinsic widened_pair() {
  return {{.name = fmt::format("unpack_{}", name_of(Byte)),
           .dialect = "cuda",
           .args = {ArgUse::Value},
           .result = [](std::span<const Expr>) { return DType::UInt32; },
           .evaluate = evaluate_widened_pair<Byte>},
          "fp8",
          emit_widened_pair<Byte>};
}

// pack_float4_e2m1fn(low, high) rounds two float32 values, with saturation, and gives their codes in a uint8. NaN gives
// the largest positive value. unpack_float4_e2m1fn widens both halves of a uint8 to float16, side by side.

Scalar evaluate_float4_pair(DType dtype, std::span<const Scalar> args) {
  const auto code = [](const Scalar& value) {
    return std::isnan(value.as_double()) ? 7 : value.cast(DType::Float4E2M1).bits;
  };
  return {dtype, code(args[0]) | code(args[1]) << 4};
}

std::string emit_float4_pair(const Call& applied, CEmitter& out) {
  const std::string name =
      device_function(out, "unsigned char", "tl_pack_e2m1", "float low, float high", R"(unsigned short pair;
  asm("{ .reg .b8 codes; cvt.rn.satfinite.e2m1x2.f32 codes, %2, %1; cvt.u16.u8 %0, codes; }" : "=h"(pair) : "f"(low), "f"(high));
  return pair;)");
  return fmt::format("{}({})", name, comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1])}));
}

Scalar evaluate_widened_float4(DType dtype, std::span<const Scalar> args) {
  const auto half = [&](int shift) {
    return Scalar{DType::Float4E2M1, args[0].bits >> shift & 15}.cast(DType::Float16).bits;
  };
  return {dtype, half(0) | half(4) << 16};
}

std::string emit_widened_float4(const Call& applied, CEmitter& out) {
  const std::string name = device_function(out, "unsigned", "tl_unpack_e2m1", "unsigned short pair", R"(unsigned halves;
  asm("{ .reg .b8 codes; cvt.u8.u16 codes, %1; cvt.rn.f16x2.e2m1x2 %0, codes; }" : "=r"(halves) : "h"(pair));
  return halves;)");
  return fmt::format("{}({})", name, out.expr(applied.args[0]));
}

template <DType Result>
Intrinsic float4_op(const char* name, size_t operands, Scalar (*evaluate)(DType, std::span<const Scalar>),
                    std::string (*emit)(const Call&, CEmitter&)) {
  return {{.name = name,
           .dialect = "cuda",
           .args = std::vector(operands, ArgUse::Value),
           .result = [](std::span<const Expr>) { return Result; },
           .evaluate = evaluate},
          "float4 conversions",
          emit};
}

// pick_bytes(low, high, picks) makes each byte of a word from one of the eight of two words, whose number is in a
// hexadecimal digit of `picks`. mask_and_flip(word, mask, flipped) is `word & mask ^ flipped`, for which the toolchain
// would take two instructions if both are constants.

Scalar evaluate_pick(DType dtype, std::span<const Scalar> args) {
  const uint64_t both = args[0].bits | args[1].bits << 32;
  uint64_t picked = 0;
  for (int n = 0; n < 4; ++n) picked |= (both >> (args[2].bits >> 4 * n & 7) * 8 & 0xFF) << 8 * n;
  return {dtype, picked};
}

std::string emit_pick(const Call& applied, CEmitter& out) {
  return fmt::format("__byte_perm({})", comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]),
                                                         out.expr(applied.args[2])}));
}

Scalar evaluate_mask_and_flip(DType dtype, std::span<const Scalar> args) {
  return {dtype, (args[0].bits & args[1].bits) ^ args[2].bits};
}

std::string emit_mask_and_flip(const Call& applied, CEmitter& out) {
  const std::string name =
      device_function(out, "unsigned", "tl_mask_and_flip", "unsigned word, unsigned mask, unsigned flipped",
                      R"(asm("lop3.b32 %0, %0, %1, %2, 0x6a;" : "+r"(word) : "r"(mask), "r"(flipped));
  return word;)");
  return fmt::format(
      "{}({})", name,
      comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]), out.expr(applied.args[2])}));
}

Intrinsic word_op(const char* name, size_t operands, Scalar (*evaluate)(DType, std::span<const Scalar>),
                  std::string (*emit)(const Call&, CEmitter&)) {
  const auto result = [](std::span<const Expr> args) {
    if (std::ranges::any_of(args, [](const Expr& arg) { return arg.dtype() != DType::UInt32; }))
      throw error({}, "needs uint32");
    return DType::UInt32;
  };
  return {{.name = name,
           .dialect = "cuda",
           .args = std::vector(operands, ArgUse::Value),
           .result = result,
           .evaluate = evaluate},
          "",
          emit};
}

}  // namespace

std::vector<Intrinsic> half_arithmetic_intrinsics() {
  std::vector<Intrinsic> family{
      byte_pair<DType::Float8E4M3>(),
      byte_pair<DType::Float8E5M2>(),
      widened_pair<DType::Float8E4M3>(),
      widened_pair<DType::Float8E5M2>(),
      float4_op<DType::UInt8>("pack_float4_e2m1fn", 2, evaluate_float4_pair, emit_float4_pair),
      float4_op<DType::UInt32>("unpack_float4_e2m1fn", 1, evaluate_widened_float4, emit_widened_float4),
      word_op("pick_bytes", 3, evaluate_pick, emit_pick),
      word_op("mask_and_flip", 3, evaluate_mask_and_flip, emit_mask_and_flip)};
  for (const DType half : {DType::Float16, DType::BFloat16}) {
    family.insert(family.end(), {half_operator<BinaryOp::Add>("add", half), half_operator<BinaryOp::Sub>("sub", half),
                                 half_operator<BinaryOp::Mul>("mul", half)});
  }
  return family;
}

}  // namespace tilec::cuda
