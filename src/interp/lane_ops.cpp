#include "src/interp/lane_ops.h"

#include <algorithm>
#include <bit>

#include "src/ir/arithmetic.h"

namespace tilec::interp {
namespace {

int32_t as_int32(uint64_t bits) { return static_cast<int32_t>(bits); }
float as_float(uint64_t bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }

uint64_t bits_from(bool value) { return value ? 1 : 0; }
uint64_t bits_from(int32_t value) { return static_cast<uint32_t>(value); }
uint64_t bits_from(uint32_t value) { return value; }
uint64_t bits_from(float value) { return std::bit_cast<uint32_t>(value); }

struct Operands {
  const Lanes& lanes;
  uint64_t* out;
  const uint64_t* a;
  const uint64_t* b;

  /// Always true, so that a case can return it.
  template <auto Decode, class Function>
  bool map(Function function) const {
    for (const Lanes::Run run : lanes.runs()) {
      for (int t = run.begin; t < run.end; ++t) out[t] = bits_from(function(Decode(a[t]), Decode(b[t])));
    }
    return true;
  }
};

template <auto Decode>
bool try_comparison(BinaryOp op, const Operands& operands) {
  switch (op) {
    case BinaryOp::Eq: return operands.map<Decode>(std::equal_to());
    case BinaryOp::Ne: return operands.map<Decode>(std::not_equal_to());
    case BinaryOp::Lt: return operands.map<Decode>(std::less());
    case BinaryOp::Le: return operands.map<Decode>(std::less_equal());
    case BinaryOp::Gt: return operands.map<Decode>(std::greater());
    case BinaryOp::Ge: return operands.map<Decode>(std::greater_equal());
    default: return false;
  }
}

/// Index arithmetic nearly always divides every lane by one power of two.
bool try_floor_division(BinaryOp op, const Operands& operands) {
  const uint64_t divisor = operands.b[operands.lanes.first()];
  bool uniform = true;
  operands.lanes.for_each([&](int t) { uniform &= operands.b[t] == divisor; });
  if (!uniform || as_int32(divisor) <= 0) return false;
  const bool quotient = op == BinaryOp::FloorDiv;
  if (std::has_single_bit(divisor)) {
    const int shift = std::countr_zero(divisor);
    if (quotient) return operands.map<as_int32>([shift](int32_t a, int32_t) { return a >> shift; });
    return operands.map<as_int32>([](int32_t a, int32_t b) { return a & (b - 1); });
  }
  if (quotient) return operands.map<as_int32>([](int32_t a, int32_t b) { return a / b - (a % b < 0 ? 1 : 0); });
  return operands.map<as_int32>([](int32_t a, int32_t b) { return a % b + (a % b < 0 ? b : 0); });
}

/// The operators that treat int32, uint32 and bool alike.
bool try_bitwise(BinaryOp op, const Operands& operands) {
  switch (op) {
    case BinaryOp::And:
    case BinaryOp::BitAnd: return operands.map<as_int32>(std::bit_and());
    case BinaryOp::Or:
    case BinaryOp::BitOr: return operands.map<as_int32>(std::bit_or());
    case BinaryOp::BitXor: return operands.map<as_int32>(std::bit_xor());
    default: return false;
  }
}

bool try_int32(BinaryOp op, const Operands& operands) {
  switch (op) {
    case BinaryOp::Add: return operands.map<as_int32>(std::plus<uint32_t>());
    case BinaryOp::Sub: return operands.map<as_int32>(std::minus<uint32_t>());
    case BinaryOp::Mul: return operands.map<as_int32>(std::multiplies<uint32_t>());
    case BinaryOp::Min: return operands.map<as_int32>([](int32_t a, int32_t b) { return std::min(a, b); });
    case BinaryOp::Max: return operands.map<as_int32>([](int32_t a, int32_t b) { return std::max(a, b); });
    case BinaryOp::Shl: return operands.map<as_int32>([](uint32_t a, uint32_t b) { return b < 32 ? a << b : 0; });
    case BinaryOp::Shr: return operands.map<as_int32>([](int32_t a, uint32_t b) { return a >> std::min(b, 31U); });
    case BinaryOp::FloorDiv:
    case BinaryOp::FloorMod: return try_floor_division(op, operands);
    default: return try_bitwise(op, operands) || try_comparison<as_int32>(op, operands);
  }
}

bool try_float32(BinaryOp op, const Operands& operands) {
  switch (op) {
    case BinaryOp::Add: return operands.map<as_float>(std::plus());
    case BinaryOp::Sub: return operands.map<as_float>(std::minus());
    case BinaryOp::Mul: return operands.map<as_float>(std::multiplies());
    case BinaryOp::Div: return operands.map<as_float>(std::divides());
    default: return try_comparison<as_float>(op, operands);
  }
}

}  // namespace

void apply_binary(BinaryOp op, DType operands, const Lanes& lanes, uint64_t* out, const uint64_t* a,
                  const uint64_t* b) {
  const Operands registers{lanes, out, a, b};
  if (operands == DType::Int32 && try_int32(op, registers)) return;
  if (operands == DType::Float32 && try_float32(op, registers)) return;
  if ((operands == DType::Bool || operands == DType::UInt32) && try_bitwise(op, registers)) return;
  lanes.for_each([&](int t) { out[t] = apply(op, {operands, a[t]}, {operands, b[t]}).bits; });
}

void apply_cast(DType from, DType to, const Lanes& lanes, uint64_t* out, const uint64_t* a) {
  if (from == to) {
    lanes.for_each([&](int t) { out[t] = a[t]; });
  } else if (from == DType::Int32 && to == DType::Int64) {
    lanes.for_each([&](int t) { out[t] = static_cast<int64_t>(as_int32(a[t])); });
  } else {
    lanes.for_each([&](int t) { out[t] = Scalar{from, a[t]}.cast(to).bits; });
  }
}

}  // namespace tilec::interp
