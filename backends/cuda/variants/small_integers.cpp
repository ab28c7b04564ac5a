// The instruction that converts an integer is slow. But an integer can be written into the mantissa of a power of two,
// at the bit that counts ones, and that power then subtracted. A negative one is first raised, by flipping its sign
// bit.

#include "backends/cuda/variants/small_integers.h"

#include <array>
#include <bit>
#include <numeric>

#include "passes/build.h"
#include "src/arith/simplify.h"

namespace tilec::cuda {
namespace {

Expr word_of(int64_t bits) { return make_int(DType::UInt32, bits); }

/// An integer without the outer steps that only change its higher bits.
Expr with_same_low_bits(const Expr& value, int bits) {
  if (bits > bits_of(value.dtype())) return value;
  if (const auto* conversion = value.as<Cast>(); conversion != nullptr && is_int(conversion->value.dtype()))
    return with_same_low_bits(conversion->value, bits);
  const auto* step = value.as<Binary>();
  const std::optional<int64_t> operand = step != nullptr ? constant_of(step->b) : std::nullopt;
  if (!operand) return value;
  if (step->op == BinaryOp::BitAnd && std::countr_one(static_cast<uint64_t>(*operand)) >= bits)
    return with_same_low_bits(step->a, bits);
  if (step->op != BinaryOp::Shr || *operand < 0 || *operand + bits > bits_of(value.dtype())) return value;
  const Expr raised = with_same_low_bits(step->a, bits + static_cast<int>(*operand));
  const auto* shift = raised.as<Binary>();
  const bool extends_sign = shift != nullptr && shift->op == BinaryOp::Shl && constant_of(shift->b) == operand &&
                            *operand + bits <= bits_of(raised.dtype());
  return extends_sign ? with_same_low_bits(shift->a, bits) : value;
}

/// Neighbouring bits of an integer that is loaded.
struct Field {
  Expr loaded;
  Expr first;  ///< of its bits, as an int32
};

/// The field that holds the low bits of an integer, if one does.
std::optional<Field> field_of(const Expr& value, int bits, const Facts& facts) {
  Field field{with_same_low_bits(simplify(value, facts), bits), 0};
  const auto* step = field.loaded.as<Binary>();
  const bool is_shifted = step != nullptr && step->op == BinaryOp::Shr;
  if (is_shifted) {
    const auto* conversion = step->b.as<Cast>();
    const bool is_converted = conversion != nullptr && conversion->value.dtype() == DType::Int32;
    field.first = simplify(is_converted ? conversion->value : cast(DType::Int32, step->b), facts);
  }
  const Interval first = facts.range(field.first);
  if (!first.within({0, 32 - bits})) return {};
  const int end = static_cast<int>(first.hi) + bits;
  if (is_shifted) field.loaded = with_same_low_bits(step->a, end);
  const bool is_field = field.loaded.kind() == NodeKind::Load && end <= bits_of(field.loaded.dtype());
  return is_field ? std::optional(field) : std::nullopt;
}

/// A word with an integer in each half, among other bits.
struct Halves {
  Expr word;
  std::array<Expr, 2> first{0, 0};  ///< bit of each integer, within its half
};

/// Two fields of one byte or word take one instruction at most, if they may stay where they are within a byte.
Halves in_halves(const Expr& value, int bits, int mantissa, const LanePair& lanes) {
  Halves unrelated{side_by_side(value, lanes)};
  const std::optional<Field> low = field_of(lanes.in_lane(value, 0), bits, lanes.facts);
  const std::optional<Field> high = field_of(lanes.in_lane(value, 1), bits, lanes.facts);
  if (!low || !high || !same_expr(low->loaded, high->loaded)) return unrelated;
  const auto kept_in_place = [&](const Field& field) {
    const Expr within_byte = simplify(floormod(field.first, 8), lanes.facts);
    const int64_t latest =
        constant_of(within_byte).value_or(8 - std::gcd<int64_t>(lanes.facts.divisor(field.first), 8));
    return latest + bits <= mantissa ? within_byte : Expr(0);
  };
  const std::array<Expr, 2> first{kept_in_place(*low), kept_in_place(*high)};
  const Expr low_shift = cast(DType::UInt32, low->first - first[0]);
  if (constant_of(simplify(high->first - low->first, lanes.facts)) == 16)
    return {cast(DType::UInt32, low->loaded) >> low_shift, {first[0], first[0]}};
  const Expr high_shift = high->first - first[1];
  const int64_t distance = constant_of(simplify(high_shift - (low->first - first[0]), lanes.facts)).value_or(-1);
  if (bits_of(low->loaded.dtype()) != 8 || distance < 0) return unrelated;

  const Load& byte = *low->loaded.as<Load>();
  const Buffer words = lanes.words_of(byte.buffer);
  if (!words) {
    const Expr alone = cast(DType::UInt32, cast(DType::UInt8, low->loaded));
    return {(alone >> low_shift) * word_of(1 + (int64_t{1} << (16 - distance))), first};
  }
  const Expr four = load(words, {floordiv(byte.indices[0], 4)});
  const Expr picks = cast(DType::UInt32, floormod(byte.indices[0], 4)) * word_of(0x101) + word_of(0x400);
  return {call("pick_bytes", {four >> low_shift, four >> cast(DType::UInt32, high_shift), picks}), first};
}

/// As small_integers_as_halves, of `value - zero_point`.
Expr from_integers(const Expr& value, int64_t zero_point, DType half, const LanePair& lanes) {
  const int mantissa = half == DType::Float16 ? 10 : 7;
  const auto power = static_cast<int64_t>(Scalar::from_double(half, 1 << mantissa).bits);
  const Interval range = lanes.facts.range(value);
  for (int bits = 1; bits <= mantissa; ++bits) {
    const int64_t count = int64_t{1} << bits;
    const int64_t raised_by = range.lo < 0 ? count / 2 : 0;
    if (!range.within({-raised_by, count - 1 - raised_by})) continue;
    if (zero_point < 0 || zero_point > count - raised_by) return {};
    const Halves halves = in_halves(with_same_low_bits(value, bits), bits, mantissa, lanes);
    const Expr low = cast(DType::UInt32, halves.first[0]);
    const Expr high = cast(DType::UInt32, halves.first[1]);
    const auto in_place = [&](int64_t number) { return (word_of(number) << low) + (word_of(number << 16) << high); };
    // For each bit that an integer lies further up, the power is halved.
    const Expr powers = word_of(power * 0x10001) - (low + high * word_of(0x10000)) * word_of(1 << mantissa);
    return call(fmt::format("sub_{}x2", name_of(half)),
                {call("mask_and_flip", {halves.word, in_place(count - 1), powers + in_place(raised_by)}),
                 powers + in_place(raised_by + zero_point)});
  }
  return {};
}

}  // namespace

Expr side_by_side(const Expr& value, const LanePair& lanes) {
  const Expr shifted = with_same_low_bits(value, 16);
  if (const auto* step = shifted.as<Binary>();
      step != nullptr && step->op == BinaryOp::Shr && bits_of(shifted.dtype()) == 32) {
    const auto part = [&](const Expr& operand, int half) {
      return simplify(lanes.in_lane(operand, half), lanes.facts);
    };
    if (constant_of(part(step->b, 0)) == 0 && constant_of(part(step->b, 1)) == 16 &&
        same_expr(part(step->a, 0), part(step->a, 1)))
      return cast(DType::UInt32, part(step->a, 0));
  }
  const auto lane = [&](int half) { return cast(DType::UInt32, lanes.in_lane(value, half)); };
  return call("pick_bytes", {lane(0), lane(1), word_of(0x5410)});
}

Expr small_integers_as_halves(const Expr& value, DType half, const LanePair& lanes) {
  const auto* step = value.as<Binary>();
  if (step != nullptr && (step->op == BinaryOp::Sub || step->op == BinaryOp::Add) && constant_of(step->b) &&
      is_signed_int(value.dtype()) && bits_of(value.dtype()) == 32) {
    const int64_t zero_point = step->op == BinaryOp::Sub ? *constant_of(step->b) : -*constant_of(step->b);
    if (Expr pair = from_integers(step->a, zero_point, half, lanes)) return pair;
  }
  return from_integers(value, 0, half, lanes);
}

}  // namespace tilec::cuda
