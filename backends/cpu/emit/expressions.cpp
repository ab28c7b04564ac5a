#include "backends/cpu/emit/expressions.h"

#include <bit>

#include "backends/cpu/emit/numbers.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {

Value ExpressionEmitter::value_of(const Expr& expr) {
  if (const auto known = scalar_of(expr)) return code_.constant(*known);
  if (const auto* conversion = expr.as<Cast>())
    return emit_cast(conversion->dtype, value_of(conversion->value), architecture_);
  if (const auto* operation = expr.as<Unary>()) return emit_unary(operation->op, value_of(operation->a));
  if (const auto* operation = expr.as<Binary>()) return binary_value(*operation);
  if (const auto* choice = expr.as<Select>()) return choose(choice->condition, choice->true_value, choice->false_value);
  if (const auto* read = expr.as<Load>()) return load(read->buffer, read->indices.at(0));
  if (const auto* place = expr.as<Address>()) return address_of(place->buffer, place->indices.at(0));
  if (const auto* applied = expr.as<Call>()) return call_value(*applied);
  if (const auto* text = expr.as<StringImm>()) return code_.string(text->value);
  return values_.at(expr.get());
}

Value ExpressionEmitter::binary_value(const Binary& operation) {
  if (operation.op == BinaryOp::And) return choose(operation.a, operation.b, make_bool(false));
  if (operation.op == BinaryOp::Or) return choose(operation.a, make_bool(true), operation.b);
  const Value a = value_of(operation.a);
  const int64_t by = constant_of(operation.b).value_or(0);
  if (by > 0 && std::has_single_bit<uint64_t>(by) && is_int(a.dtype)) {
    if (operation.op == BinaryOp::FloorDiv) return a >> std::countr_zero<uint64_t>(by);
    if (operation.op == BinaryOp::FloorMod) return a & code_.constant(Scalar::from_int(a.dtype, by - 1));
  }
  return emit_binary(operation.op, a, value_of(operation.b), architecture_);
}

Value ExpressionEmitter::call_value(const Call& applied) {
  Value result;
  if (applied.op->effect == Effect::Pure) {
    std::vector<Value> args;
    args.reserve(applied.args.size());
    for (const Expr& arg : applied.args) args.push_back(value_of(arg));
    result = emit_math(applied.op->name, applied.dtype, std::move(args), architecture_);
  }
  if (!result) throw error(span_, "T.{} cannot run on the CPU", applied.op->name).help("compile the kernel for a GPU");
  return result;
}

Value ExpressionEmitter::choose(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const Value holds = value_of(condition);
  if (holds.lanes == 1 && !(is_arithmetic(if_true) && is_arithmetic(if_false))) {
    const int64_t lanes = varies(if_true) || varies(if_false) ? lanes_ : 1;
    return branch_on(holds, lanes, [&] { return value_of(if_true); }, [&] { return value_of(if_false); });
  }
  const auto arm = [&](const Expr& value, bool taken) {
    if (is_arithmetic(value)) return value_of(value);
    Value result;
    under_mask(taken ? holds : negated(holds), [&] { result = value_of(value); });
    return result;
  };
  const Value first = arm(if_true, true);
  return select(holds, first, arm(if_false, false));
}

Value ExpressionEmitter::branch_on(const Value& condition, int64_t lanes, FunctionRef<Value()> if_true,
                                   FunctionRef<Value()> if_false) {
  const std::string then_label = code_.new_label("then");
  const std::string else_label = code_.new_label("else");
  const std::string join = code_.new_label("chosen");
  code_.branch(condition, then_label, else_label);
  Value value;
  const auto arm = [&](const std::string& label, FunctionRef<Value()> emit) {
    code_.start_block(label);
    value = spread(emit(), lanes);
    code_.jump(join);
    return fmt::format("[{}, %{}]", value.text, code_.block());
  };
  const std::string first = arm(then_label, if_true);
  const std::string second = arm(else_label, if_false);
  code_.start_block(join);
  return code_.define(value.dtype, lanes, fmt::format("phi {} {}, {}", value.type(), first, second));
}

bool ExpressionEmitter::varies(const Expr& expr) const {
  return lanes_ > 1 && contains(expr, [&](const Object& node) {
           return node.kind() == NodeKind::VarNode && values_.at(node.get()).lanes > 1;
         });
}

// An int32 index that wraps between two lanes is out of bounds in the later one, so widening it keeps its stride.
std::optional<int64_t> ExpressionEmitter::stride_of(const Expr& index) const {
  if (!varies(index)) return 0;
  if (!is_index_type(index.dtype())) return std::nullopt;
  if (index.same_as(lane_var_)) return 1;
  if (const auto* conversion = index.as<Cast>()) return stride_of(conversion->value);
  const LinearForm form = LinearForm::of(index);
  if (form.lone_atom().same_as(index)) return std::nullopt;
  int64_t total = 0;
  for (const LinearForm::Term& term : form.terms) {
    const auto stride = stride_of(term.atom);
    int64_t part = 0;
    if (!stride || __builtin_mul_overflow(*stride, term.factor, &part) || __builtin_add_overflow(total, part, &total))
      return std::nullopt;
  }
  return total;
}

Value ExpressionEmitter::address_of(const Buffer& buffer, const Expr& index) {
  Value base = values_.at(buffer->data.get());
  if (buffer->byte_offset != 0) {
    base = element_address(base, DType::UInt8, code_.constant(Scalar::from_int(DType::Int64, buffer->byte_offset)));
  }
  return element_address(base, buffer->dtype, emit_cast(DType::Int64, value_of(index), architecture_));
}

Value ExpressionEmitter::address_in_first_lane(const Buffer& buffer, const Expr& index) {
  const Value all_lanes = std::exchange(values_[lane_var_.get()], first_lane_);
  const Value place = address_of(buffer, index);
  bind(lane_var_, all_lanes);
  return lane_of(place, 0);
}

Value ExpressionEmitter::active_lanes() const {
  return mask_ ? mask_ : spread(code_.constant({DType::Bool, 1}), lanes_);
}

Value ExpressionEmitter::alignment_of(DType dtype) const {
  return code_.constant(Scalar::from_int(DType::Int32, bytes_of(dtype)));
}

Value ExpressionEmitter::plain_load(const Value& place, DType dtype, int64_t lanes) {
  return code_.define(dtype, lanes,
                      fmt::format("load {}, {}, align {}", llvm_type(dtype, lanes), place.typed(), bytes_of(dtype)));
}

Value ExpressionEmitter::load(const Buffer& buffer, const Expr& index) {
  const DType dtype = stored_type(buffer->dtype);
  const Value zero = code_.constant({dtype, 0});
  Value value;
  if (!varies(index)) {
    const Value place = address_of(buffer, index);
    if (mask_) {
      const Value any = code_.call("llvm.vector.reduce.or." + mangled(DType::Bool, lanes_), DType::Bool, 1, {mask_});
      value = branch_on(any, 1, [&] { return plain_load(place, dtype, 1); }, [&] { return Value(zero); });
    } else {
      value = plain_load(place, dtype, 1);
    }
  } else {
    const bool is_contiguous = stride_of(index) == 1;
    const Value place = is_contiguous ? address_in_first_lane(buffer, index) : address_of(buffer, index);
    const std::string function = fmt::format("llvm.masked.{}.{}.{}", is_contiguous ? "load" : "gather",
                                             mangled(dtype, lanes_), mangled(DType::Handle, place.lanes));
    value = is_contiguous && !mask_ ? plain_load(place, dtype, lanes_)
                                    : code_.call(function, dtype, lanes_,
                                                 {place, alignment_of(dtype), active_lanes(), spread(zero, lanes_)});
  }
  return emit_cast(buffer->dtype, value, architecture_);
}

void ExpressionEmitter::store(const Buffer& buffer, const Expr& index, const Value& value) {
  const DType dtype = stored_type(buffer->dtype);
  const Value stored = spread(emit_cast(dtype, value, architecture_), lanes_);
  const bool is_contiguous = stride_of(index) == 1;
  const Value place = is_contiguous ? address_in_first_lane(buffer, index) : spread(address_of(buffer, index), lanes_);
  if (lanes_ == 1 || (is_contiguous && !mask_)) {
    return code_.line(fmt::format("store {}, {}, align {}", stored.typed(), place.typed(), bytes_of(dtype)));
  }
  const std::string function = fmt::format("llvm.masked.{}.{}.{}", is_contiguous ? "store" : "scatter",
                                           mangled(dtype, lanes_), mangled(DType::Handle, place.lanes));
  code_.call(function, DType::Void, 1, {stored, place, alignment_of(dtype), active_lanes()});
}

void ExpressionEmitter::in_lanes(const Var& var, const Value& first, int64_t lanes, FunctionRef<void()> emit) {
  std::string steps;
  for (int64_t lane = 0; lane < lanes; ++lane)
    steps += fmt::format("{}{} {}", lane == 0 ? "<" : ", ", first.type(), lane);
  bind(var, first + Value{&code_, steps + ">", first.dtype, lanes});
  lane_var_ = var;
  first_lane_ = first;
  lanes_ = lanes;
  emit();
  lanes_ = 1;
}

void ExpressionEmitter::under_mask(const Value& condition, FunctionRef<void()> emit) {
  const Value outer = mask_;
  mask_ = outer ? select(outer, condition, condition.like(0)) : condition;
  emit();
  mask_ = outer;
}

}  // namespace tilec::cpu
