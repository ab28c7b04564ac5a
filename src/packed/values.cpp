// Vector and 4-bit values, written out in scalars, shifts and masks.

#include "src/packed/codes.h"
#include "src/packed/lanes.h"
#include "src/packed/lowering.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Each rounding to float4 holds its operand four times, so they cannot nest without end.
constexpr int kMostNestedRoundings = 4;

class ValueUnpacker {
 public:
  Object unpack(const Object& node) {
    if (is_stmt(node.kind()) && node.span()) span_ = node.span();
    return is_expr(node.kind()) ? scalar(downcast<Expr>(node)) : unpack_children(node);
  }

 private:
  Object unpack_children(const Object& node) {
    if (has_packed_type(node)) throw still_held();
    return map_child_objects(node, [&](const Object& child) { return unpack(child); });
  }

  Diagnostic still_held() const {
    return error(span_, "a vector or a 4-bit value is held here; LowerPackedBuffers must run first");
  }

  /// A 4-bit value comes in its carrier.
  Expr scalar(const Expr& value) {
    const DType dtype = value.dtype();
    if (dtype == DType::UInt4) return code_of(value);
    if (is_four_bit(dtype)) return T::from_code(dtype, low_bits_of(value));
    if (whole_of_split(value)) return from_bits(dtype, shifted_down(value));
    if (const auto* one = value.as<ExtractLane>()) return scalar(lane_of(one->vector, one->lane));
    if (const Exprs parts = parts_of_join(value); !parts.empty()) return from_bits(dtype, joined(parts, dtype));
    if (const auto* conversion = value.as<Cast>(); conversion != nullptr && is_four_bit(conversion->value.dtype()))
      return cast(dtype, scalar(conversion->value), value.span());
    return downcast<Expr>(unpack_children(value));
  }

  Expr bits_in(const Expr& value) {
    if (is_four_bit(value.dtype())) return code_of(value);
    const DType word = unsigned_like(value.dtype());
    return is_int(value.dtype()) ? cast(word, scalar(value)) : reinterpret(word, scalar(value));
  }

  static Expr from_bits(DType dtype, const Expr& word) {
    return is_int(dtype) ? cast(dtype, word) : reinterpret(dtype, cast(unsigned_like(dtype), word));
  }

  /// The whole of a split, with the lane in its low bits.
  Expr shifted_down(const Expr& value) {
    const Expr word = bits_in(whole_of_split(value));
    return word >> cast(word.dtype(), scalar(value.as<ExtractLane>()->lane) * bits_of(value.dtype()));
  }

  Expr joined(const Exprs& parts, DType dtype) {
    const DType word = unsigned_like(dtype);
    Expr all = make_int(word, 0);
    for (int64_t n = 0; n < std::ssize(parts); ++n)
      all = all | cast(word, bits_in(parts[n])) << make_int(word, n * bits_of(parts[n].dtype()));
    return all;
  }

  /// A uint8 whose low bits are the code of a 4-bit value, and whose high bits are anything.
  Expr low_bits_of(const Expr& value) {
    if (whole_of_split(value)) return cast(DType::UInt8, shifted_down(value));
    if (const Call* same_bits = as_call(value, "reinterpret")) return low_bits_of(same_bits->args[0]);
    return code_of(value);
  }

  Expr code_of(const Expr& value) {
    if (const auto known = scalar_of(value)) return make_int(DType::UInt8, static_cast<int64_t>(known->bits));
    if (whole_of_split(value)) return low_bits_of(value) & make_int(DType::UInt8, 0xF);
    if (const Call* same_bits = as_call(value, "reinterpret")) return code_of(same_bits->args[0]);
    const auto* conversion = value.as<Cast>();
    if (conversion == nullptr) throw still_held();
    const int step = value.dtype() == DType::Float4E2M1 ? 1 : 0;
    nested_roundings_ += step;
    if (nested_roundings_ > kMostNestedRoundings) {
      throw error(span_, "this expression rounds to {} more than {} times over", name_of(value.dtype()),
                  kMostNestedRoundings)
          .help("give the inner values names, or compute in float32");
    }
    Expr code = T::to_code(value.dtype(), scalar(conversion->value));
    nested_roundings_ -= step;
    return code;
  }

  Span span_;
  int nested_roundings_ = 0;
};

}  // namespace

Stmt unpack_values(const Stmt& stmt) { return downcast<Stmt>(ValueUnpacker().unpack(stmt)); }

}  // namespace tilec
