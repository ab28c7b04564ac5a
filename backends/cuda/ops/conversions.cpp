#include "backends/cuda/ops/conversions.h"

#include <cmath>

#include "backends/cuda/ops/intrinsics.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

// to_tf32(x) rounds a float32 to 10 bits of mantissa, ties away from zero.

Scalar evaluate_tf32(DType dtype, std::span<const Scalar> args) {
  if (!std::isfinite(args[0].as_double())) return args[0];
  return {dtype, (args[0].bits + 0x1000) & 0xFFFFE000};
}

std::string emit_tf32(const Call& applied, CEmitter& out) {
  const std::string name = device_function(out, "float", "tl_to_tf32", "float x", R"(unsigned bits;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
  return __uint_as_float(bits);)");
  return fmt::format("{}({})", name, out.expr(applied.args[0]));
}

// pack_float16(low, high) and pack_bfloat16 round two float32 values and give their bits side by side.

DType returns_word(std::span<const Expr> /*args*/) { return DType::UInt32; }

template <DType Half>
Scalar evaluate_pair(DType dtype, std::span<const Scalar> args) {
  return {dtype, args[0].cast(Half).bits | args[1].cast(Half).bits << 16};
}

template <DType Half>
std::string emit_pair(const Call& applied, CEmitter& out) {
  const std::string body = fmt::format(R"(unsigned pair;
  asm("cvt.rn.{}x2.f32 %0, %2, %1;" : "=r"(pair) : "f"(low), "f"(high));
  return pair;)",
                                       ptx_type(Half));
  const std::string name = device_function(out, "unsigned", "tl_pack_" + ptx_type(Half), "float low, float high", body);
  const std::string low = out.expr(applied.args[0]);
  return fmt::format("{}({}, {})", name, low, out.expr(applied.args[1]));
}

template <DType Half>
Intrinsic pack_pair(const char* name) {
  return {{.name = name,
           .dialect = "cuda",
           .args = {ArgUse::Value, ArgUse::Value},
           .result = returns_word,
           .evaluate = evaluate_pair<Half>},
          "mma",
          emit_pair<Half>};
}

// add_float16x2(a, b) and its kin work on two 16-bit floats in each word. ptxas may fuse a product and a sum.

template <BinaryOp Operator, DType Half>
Scalar evaluate_in_pairs(DType dtype, std::span<const Scalar> args) {
  const auto half = [&](int shift) {
    return apply(Operator, {Half, args[0].bits >> shift & 0xFFFF}, {Half, args[1].bits >> shift & 0xFFFF}).bits
           << shift;
  };
  return {dtype, half(0) | half(16)};
}

template <DType Half>
std::string emit_in_pairs(const Call& applied, CEmitter& out) {
  const std::string body = fmt::format(R"(unsigned pair;
  asm("{}.{}x2 %0, %1, %2;" : "=r"(pair) : "r"(a), "r"(b));
  return pair;)",
                                       applied.op->name.substr(0, 3), ptx_type(Half));
  const std::string name = device_function(out, "unsigned", "tl_" + applied.op->name, "unsigned a, unsigned b", body);
  const std::string first = out.expr(applied.args[0]);
  return fmt::format("{}({}, {})", name, first, out.expr(applied.args[1]));
}

template <BinaryOp Operator, DType Half>
Intrinsic in_pairs(std::string_view verb) {
  return {{.name = fmt::format("{}_{}x2", verb, name_of(Half)),
           .dialect = "cuda",
           .args = {ArgUse::Value, ArgUse::Value},
           .result = returns_word,
           .evaluate = evaluate_in_pairs<Operator, Half>},
          Operator > BinaryOp::Mul  ? "mma"
          : Half == DType::BFloat16 ? "bf16x2"
                                    : "",
          emit_in_pairs<Half>};
}

// fma_float16x2(a, b, c) and fma_bfloat16x2 round each half's a * b + c once.

template <DType Half>
Scalar evaluate_fused_pairs(DType dtype, std::span<const Scalar> args) {
  const auto half = [&](int shift) {
    const auto operand = [&](int n) { return Scalar{Half, args[n].bits >> shift & 0xFFFF}.as_double(); };
    return Scalar::from_double(Half, std::fma(operand(0), operand(1), operand(2))).bits << shift;
  };
  return {dtype, half(0) | half(16)};
}

template <DType Half>
std::string emit_fused_pairs(const Call& applied, CEmitter& out) {
  const std::string body = fmt::format(R"(asm("fma.rn.{}x2 %0, %1, %2, %0;" : "+r"(c) : "r"(a), "r"(b));
  return c;)",
                                       ptx_type(Half));
  const std::string name =
      device_function(out, "unsigned", "tl_" + applied.op->name, "unsigned a, unsigned b, unsigned c", body);
  return fmt::format(
      "{}({})", name,
      comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]), out.expr(applied.args[2])}));
}

template <DType Half>
Intrinsic fused_pairs() {
  return {{.name = fmt::format("fma_{}x2", name_of(Half)),
           .dialect = "cuda",
           .args = {ArgUse::Value, ArgUse::Value, ArgUse::Value},
           .result = returns_word,
           .evaluate = evaluate_fused_pairs<Half>},
          "mma",
          emit_fused_pairs<Half>};
}

std::string narrowing_body(DType to) {
  const std::string instruction = bits_of(to) == 8 ? fmt::format("cvt.rn.satfinite.{}x2.f32 %0, %1, %1", ptx_type(to))
                                                   : fmt::format("cvt.rn.{}.f32 %0, %1", ptx_type(to));
  return fmt::format("unsigned short bits;\n  asm(\"{};\" : \"=h\"(bits) : \"f\"(x));\n  return bits;", instruction);
}

std::string widening_body(DType from, CEmitter& out) {
  if (from != DType::Float16) {
    const std::string to_halves = pair_widening_function(from, out);
    return fmt::format("return {}({}(bits));", widening_function(DType::Float16, out), to_halves);
  }
  return "float x;\n  asm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(x) : \"h\"(bits));\n  return x;";
}

}  // namespace

std::string pair_widening_function(DType from, CEmitter& out) {
  const std::string body = fmt::format(R"(unsigned halves;
  asm("cvt.rn.f16x2.{}x2 %0, %1;" : "=r"(halves) : "h"(pair));
  return halves;)",
                                       ptx_type(from));
  return device_function(out, "unsigned", "tl_unpack_" + ptx_type(from), "unsigned short pair", body);
}

std::string widening_function(DType from, CEmitter& out) {
  return device_function(out, "float", "tl_from_" + ptx_type(from), out.type_name(from) + " bits",
                         widening_body(from, out));
}

std::string narrowing_function(DType to, CEmitter& out) {
  return device_function(out, out.type_name(to), "tl_to_" + ptx_type(to), "float x", narrowing_body(to));
}

std::vector<Intrinsic> conversion_intrinsics() {
  return {
      {{.name = "to_tf32",
        .dialect = "cuda",
        .args = {ArgUse::Value},
        .result = returns_first_type,
        .evaluate = evaluate_tf32},
       "mma",
       emit_tf32},
      pack_pair<DType::Float16>("pack_float16"),
      pack_pair<DType::BFloat16>("pack_bfloat16"),
      in_pairs<BinaryOp::Add, DType::Float16>("add"),
      in_pairs<BinaryOp::Sub, DType::Float16>("sub"),
      in_pairs<BinaryOp::Mul, DType::Float16>("mul"),
      fused_pairs<DType::Float16>(),
      fused_pairs<DType::BFloat16>(),
      in_pairs<BinaryOp::Max, DType::Float16>("max"),
      in_pairs<BinaryOp::Min, DType::Float16>("min"),
      in_pairs<BinaryOp::Max, DType::BFloat16>("max"),
      in_pairs<BinaryOp::Min, DType::BFloat16>("min"),
      in_pairs<BinaryOp::Add, DType::BFloat16>("add"),
      in_pairs<BinaryOp::Sub, DType::BFloat16>("sub"),
      in_pairs<BinaryOp::Mul, DType::BFloat16>("mul"),
  };
}

}  // namespace tilec::cuda
