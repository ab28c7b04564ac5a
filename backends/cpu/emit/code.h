#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "tilec/support/scalar.h"
#include "tilec/support/span.h"

namespace tilec::cpu {

class Code;

/// An operand of LLVM IR: a scalar, or a vector of `lanes`. A float narrower than float32 is held as its bits, a bool
/// as i1 and a handle as a pointer.
struct Value {
  Code* code = nullptr;
  std::string text;
  DType dtype = DType::Void;
  int64_t lanes = 1;

  explicit operator bool() const { return code != nullptr; }
  std::string type() const;
  /// The type and then the operand, as an instruction takes it.
  std::string typed() const { return type() + " " + text; }
  /// A constant of this value's type.
  Value like(double number) const;
};

std::string llvm_type(DType dtype, int64_t lanes = 1);
/// The type as it is written in the name of an intrinsic, such as "v8f32".
std::string mangled(DType dtype, int64_t lanes);
/// In quotes, with every special character escaped.
std::string quoted(std::string_view text);

/// The text of a module while it is written.
class Code {
 public:
  void begin_function(const std::string& header);
  void end_function();
  /// Adds a line outside all functions, once.
  void declare(std::string line) { declarations_.insert(std::move(line)); }
  /// Adds text that the object file will hold as a comment.
  void identify(std::string_view text);
  std::string module_text() const;

  /// Has the lines that follow marked as coming from `origin`, and gives the place that held before.
  Span exchange_origin(Span origin) { return std::exchange(origin_, std::move(origin)); }
  void line(std::string_view instruction);
  /// Writes an instruction that has a result.
  Value define(DType dtype, int64_t lanes, std::string_view instruction);
  /// A name for a result, for an instruction that is written later by `assign`.
  Value reserve(DType dtype, int64_t lanes, std::string_view hint = "t");
  void assign(const Value& result, std::string_view instruction);
  Value stack_slot(std::string_view hint, int64_t bytes);
  Value constant(Scalar value);
  Value string(std::string_view text);
  /// Calls a function, and declares it.
  Value call(const std::string& function, DType dtype, int64_t lanes, const std::vector<Value>& args);

  std::string new_label(std::string_view hint);
  void start_block(const std::string& label);
  const std::string& block() const { return block_; }
  void jump(const std::string& label);
  void branch(const Value& condition, const std::string& if_true, const std::string& if_false);
  /// The metadata, to follow a loop's last jump, that has it unrolled `count` times, or fully if that is 0.
  std::string unroll_hint(int64_t count);

 private:
  std::set<std::string> declarations_;
  std::string functions_;
  std::string metadata_;
  std::string slots_;
  std::string body_;
  std::string block_;
  Span origin_;
  int64_t names_ = 0;
  int64_t globals_ = 0;
};

// Instructions on integers, bools, float32 and float64. Where a scalar meets a vector it is spread over the lanes.

Value spread(const Value& value, int64_t lanes);
Value lane_of(const Value& vector, int64_t lane);
Value with_lane(const Value& vector, int64_t lane, const Value& scalar);
/// The lanes that `picks` numbers, counting through `a` and then `b`, which has the same type or is null.
Value picked(const Value& a, const Value& b, const std::vector<int64_t>& picks);
/// The bits of a vector as one of another type.
Value regrouped(const Value& vector, DType dtype);
/// An instruction such as "xor", with two operands of the result's type.
Value arithmetic(std::string_view opcode, const Value& a, const Value& b);
/// `relation` is "eq", "ne", "lt", "le", "gt" or "ge". Only "ne" holds of a NaN.
Value compare(std::string_view relation, const Value& a, const Value& b);
Value select(const Value& condition, const Value& a, const Value& b);
/// A conversion such as "sext".
Value convert(std::string_view opcode, const Value& value, DType dtype);
Value bits_as(DType dtype, const Value& value);
/// An intrinsic, named without "llvm." and the type, whose arguments have the result's type.
Value intrinsic(std::string_view name, std::vector<Value> args);
/// The address of an element, or a vector of them.
Value element_address(const Value& base, DType dtype, const Value& index);
/// These need only the alignment of one element.
Value load_from(const Value& place, DType dtype, int64_t lanes);
void store_to(const Value& place, const Value& value);
/// Starts to bring a line into the second-level cache. Any address will do.
void prefetch(const Value& place);

Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator*(const Value& a, const Value& b);
/// Integers are truncated.
Value operator/(const Value& a, const Value& b);
Value operator>>(const Value& a, const Value& b);
inline Value operator<<(const Value& a, const Value& b) { return arithmetic("shl", a, b); }
inline Value operator&(const Value& a, const Value& b) { return arithmetic("and", a, b); }
inline Value operator|(const Value& a, const Value& b) { return arithmetic("or", a, b); }
inline Value operator^(const Value& a, const Value& b) { return arithmetic("xor", a, b); }

inline Value operator+(const Value& a, double b) { return a + a.like(b); }
inline Value operator-(const Value& a, double b) { return a - a.like(b); }
inline Value operator*(const Value& a, double b) { return a * a.like(b); }
inline Value operator<<(const Value& a, double b) { return a << a.like(b); }
inline Value operator>>(const Value& a, double b) { return a >> a.like(b); }
inline Value operator&(const Value& a, double b) { return a & a.like(b); }
inline Value operator|(const Value& a, double b) { return a | a.like(b); }
inline Value compare(std::string_view relation, const Value& a, double b) { return compare(relation, a, a.like(b)); }
inline Value negated(const Value& condition) { return condition ^ condition.like(1); }

}  // namespace tilec::cpu
