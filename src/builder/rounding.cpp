// The codes of a float's magnitudes are in the order of their values. So every rounding is the code that a plain cast
// gives, or one of its neighbours.

#include "src/builder/rounding.h"

#include <cmath>

#include "src/support/errors.h"
#include "src/support/float_format.h"
#include "tilec/ir/builder.h"

namespace tilec::T {
namespace {

using enum DType;

DType bits_type(DType dtype) {
  switch (bits_of(dtype)) {
    case 4: return UInt4;
    case 8: return UInt8;
    case 16: return UInt16;
    default: return UInt32;
  }
}

Expr to_whole_number(DType dtype, const Expr& value, Rounding rounding) {
  if (rounding == Rounding::Stochastic) throw error({}, "a cast to {} has no stochastic rounding", name_of(dtype));
  constexpr const char* kOps[] = {"trunc", "round", "trunc", "ceil", "floor"};
  return cast(dtype, math(kOps[static_cast<size_t>(rounding)], {cast(promote(value.dtype(), Float32), value)}));
}

class FloatCast {
 public:
  FloatCast(DType dtype, const Expr& value, const CastOptions& options)
      : dtype_(dtype),
        options_(options),
        wide_(bits_of(value.dtype()) <= 16 || value.dtype() == Float32 ? Float32 : Float64),
        value_(cast(wide_, value)),
        size_(math("abs", {value_})),
        largest_(static_cast<int64_t>(highest_value(dtype).bits)) {}

  Expr run() const {
    const Expr magnitude = rounds_to_nearest_even() ? cast(dtype_, size_) : value_of(rounded_code());
    if (options_.saturates || !is_byte_float(dtype_) || format_of(dtype_).specials == FloatFormat::Specials::None)
      return with_sign(magnitude);

    const Expr beyond = has_infinity(dtype_) ? infinity(dtype_) : make_float(dtype_, NAN);
    if (dtype_ == Float8E8M0) return if_then_else(logical_or(overflows(), value_ <= real(0)), beyond, magnitude);
    return with_sign(if_then_else(overflows(), beyond, magnitude));
  }

 private:
  bool rounds_to_nearest_even() const { return options_.rounding <= Rounding::Nearest && dtype_ != Float8E8M0; }
  Expr real(double number) const { return make_float(wide_, number); }
  Expr value_of(const Expr& code) const { return reinterpret(dtype_, cast(bits_type(dtype_), code)); }
  Expr size_of(const Expr& code) const { return cast(wide_, value_of(code)); }
  double size_of(int64_t code) const { return Scalar{dtype_, static_cast<uint64_t>(code)}.as_double(); }

  Expr with_sign(const Expr& magnitude) const {
    const Expr is_negative = reinterpret(wide_ == Float32 ? Int32 : Int64, value_) < 0;
    return if_then_else(logical_and(is_negative, equal(value_, value_)), -magnitude, magnitude);
  }

  /// Of the greatest magnitude that is no more than the value's, or of the least of all.
  Expr lower_code() const {
    const Expr near = cast(dtype_, size_);
    const Expr code = cast(Int32, reinterpret(bits_type(dtype_), near)) - cast(Int32, cast(wide_, near) > size_);
    return dtype_ == Float8E8M0 ? maximum(code, 0) : code;
  }

  /// Whether a value between these two magnitudes takes the upper one.
  Expr goes_up(const Expr& lower, const Expr& upper) const {
    switch (options_.rounding) {
      case Rounding::TowardZero: return make_bool(false);
      case Rounding::Up: return value_ > lower;
      case Rounding::Down: return -value_ > lower;
      case Rounding::Default: return size_ > lower;
      case Rounding::Nearest: return size_ >= lower * real(1.5);  // powers of two, whose ties go up
      case Rounding::Stochastic: break;
    }
    // The random bits are added below the last place, and a carry out of them rounds up.
    const int count = dtype_ == Float16 ? 13 : 16;
    const Expr missing = cast(wide_, (1 << count) - (cast(Int32, options_.random_bits) & ((1 << count) - 1)));
    return logical_and(size_ > lower, (size_ - lower) / (upper - lower) >= missing * real(std::ldexp(1, -count)));
  }

  Expr rounded_code() const {
    const Expr lower = lower_code();
    const bool stops = is_byte_float(dtype_) || options_.rounding == Rounding::Stochastic;
    const Expr step = goes_up(size_of(lower), size_of(lower + 1));
    const Expr code = lower + cast(Int32, stops ? logical_and(lower < largest_, step) : step);
    const bool keeps_infinity = is_byte_float(dtype_) || !stops || !options_.saturates;
    return keeps_infinity ? code : if_then_else(math("isinf", {value_}), largest_, code);
  }

  /// Whether the value would be rounded beyond the largest magnitude, if there were a next one.
  Expr overflows() const {
    const double top = size_of(largest_);
    const double gap = dtype_ == Float8E8M0 ? top : top - size_of(largest_ - 1);
    if (rounds_to_nearest_even()) return largest_ % 2 == 0 ? size_ > real(top + gap / 2) : size_ >= real(top + gap / 2);
    const bool is_cut = options_.rounding != Rounding::Stochastic;
    return logical_or(math("isinf", {value_}), is_cut ? goes_up(real(top), {}) : size_ >= real(top + gap));
  }

  DType dtype_;
  const CastOptions& options_;
  DType wide_;  ///< holds the value and any result exactly
  Expr value_;
  Expr size_;
  int64_t largest_;
};

}  // namespace

bool is_plain_cast(DType from, DType to, const CastOptions& options) {
  if (from == to || to == Bool) return true;
  if (!is_float(to)) return !is_float(from) || options.rounding == Rounding::Default;
  if (is_byte_float(to) && !options.saturates) return false;
  if (options.rounding == Rounding::Default || (options.rounding == Rounding::Nearest && to != Float8E8M0)) return true;
  return bits_of(to) >= 32 && bits_of(from) < bits_of(to);
}

Expr rounded_cast(DType dtype, const Expr& value, const CastOptions& options) {
  if (is_plain_cast(value.dtype(), dtype, options)) return cast(dtype, value);
  if (!is_float(dtype)) return to_whole_number(dtype, value, options.rounding);
  if (is_int(value.dtype()) && bits_of(value.dtype()) == 64)
    throw error({}, "a cast from {} takes no rounding mode and no sat=False", name_of(value.dtype()));
  return FloatCast(dtype, value, options).run();
}

}  // namespace tilec::T
