#pragma once

#include <optional>
#include <unordered_map>

#include "backends/cpu/architectures.h"
#include "backends/cpu/emit/code.h"
#include "tilec/ir/stmt.h"
#include "tilec/support/function_ref.h"

namespace tilec::cpu {

/// Emits expressions and accesses to flat buffers. Within a vectorized loop, what depends on the loop's variable is a
/// vector, and accesses obey a mask of the lanes that are active.
class ExpressionEmitter {
 public:
  ExpressionEmitter(Code& code, const Architecture& architecture) : code_(code), architecture_(architecture) {}

  /// The value of a variable; for the `data` of a buffer, the address of its storage.
  void bind(const Var& var, Value value) { values_[var.get()] = std::move(value); }
  /// The line to blame for an expression that has none.
  void set_span(const Span& span) { span_ = span ? span : span_; }
  const Span& span() const { return span_; }

  Value value_of(const Expr& expr);
  Value address_of(const Buffer& buffer, const Expr& index);
  void store(const Buffer& buffer, const Expr& index, const Value& value);

  /// Runs `emit` with `var` standing for `first` .. `first + lanes - 1`.
  void in_lanes(const Var& var, const Expr& first, int64_t lanes, FunctionRef<void()> emit);
  /// Runs `emit` with only the lanes active for which the vector `condition` holds.
  void under_mask(const Value& condition, FunctionRef<void()> emit);
  /// The scalar, or zero if no lane is active.
  Value zero_if_idle(const Value& count) const {
    return mask_ ? select(reduce_mask("or"), count, count.like(0)) : count;
  }

 private:
  /// By how much an index in each lane exceeds that in the first; empty unless these are constants.
  using Offsets = std::vector<int64_t>;

  Value operation_value(const Expr& operation);
  Value call_value(const Expr& expr, const Call& applied);
  Value choose(const Expr& condition, const Expr& if_true, const Expr& if_false);
  Value branch_on(const Value& condition, int64_t lanes, FunctionRef<Value()> if_true, FunctionRef<Value()> if_false);
  Value load(const Buffer& buffer, const Expr& index);
  /// Runs `whole`, if the access has such a form, when all lanes are active. Gives `if_idle` when none is, and
  /// otherwise runs `lane_by_lane`.
  Value access_lanes(const Value& if_idle, bool has_whole, FunctionRef<Value()> whole,
                     FunctionRef<Value()> lane_by_lane);
  bool takes_mask(const Offsets& offsets) const;

  Value int64(int64_t number) const { return code_.constant(Scalar::from_int(DType::Int64, number)); }
  Value alignment_of(DType dtype) const { return code_.constant(Scalar::from_int(DType::Int32, bytes_of(dtype))); }
  bool varies(const Expr& expr) const;
  Offsets offsets_of(const Expr& index) const;
  /// For an index that depends on the lane alone.
  Offsets evaluated_offsets(const Expr& index) const;
  Value address_in_first_lane(const Buffer& buffer, const Expr& index);
  /// A lane that is not active gets a harmless place on the stack.
  std::vector<Value> lane_addresses(const Buffer& buffer, const Expr& index);
  Value reduce_mask(const std::string& opcode) const;

  Code& code_;
  const Architecture& architecture_;
  std::unordered_map<const Node*, Value> values_;
  Span span_;
  Var lane_var_;
  Value first_lane_;
  std::optional<int64_t> known_first_lane_;
  int64_t lanes_ = 1;
  Value mask_;  ///< null if all lanes are active
};

/// The type in which memory holds an element.
constexpr DType stored_type(DType dtype) { return dtype == DType::Bool ? DType::UInt8 : dtype; }

}  // namespace tilec::cpu
