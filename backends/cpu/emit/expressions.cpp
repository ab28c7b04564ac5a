#include "backends/cpu/emit/expressions.h"

#include <numeric>
#include <utility>

#include "backends/cpu/emit/numbers.h"
#include "backends/cpu/ops/processor_ops.h"
#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/arith/linear_form.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// Lanes whose elements lie within this many vectors' lengths are read together and then shuffled.
constexpr int64_t kMostVectorsShuffled = 4;

bool are_adjacent(const std::vector<int64_t>& offsets) {
  int64_t next = 0;
  return !offsets.empty() && std::ranges::all_of(offsets, [&](int64_t offset) { return offset == next++; });
}

int64_t span_of(const std::vector<int64_t>& offsets) {
  return offsets.empty() ? 0 : std::ranges::max(offsets) - std::ranges::min(offsets) + 1;
}

}  // namespace

Value ExpressionEmitter::value_of(const Expr& expr) {
  if (const auto known = scalar_of(expr)) return code_.constant(*known);
  if (expr.kind() == NodeKind::Cast || expr.kind() == NodeKind::Unary) return operation_value(expr);
  if (const auto* operation = expr.as<Binary>()) {
    if (operation->op == BinaryOp::And) return choose(operation->a, operation->b, make_bool(false));
    return operation->op == BinaryOp::Or ? choose(operation->a, make_bool(true), operation->b) : operation_value(expr);
  }
  if (const auto* choice = expr.as<Select>()) return choose(choice->condition, choice->true_value, choice->false_value);
  if (const auto* read = expr.as<Load>()) return load(read->buffer, read->indices.at(0));
  if (const auto* place = expr.as<Address>()) return address_of(place->buffer, place->indices.at(0));
  if (const auto* applied = expr.as<Call>()) return call_value(expr, *applied);
  if (const auto* text = expr.as<StringImm>()) return code_.string(text->value);
  return values_.at(expr.get());
}

Value ExpressionEmitter::operation_value(const Expr& operation) {
  return emit_operation(operation, [&](const Expr& operand) { return value_of(operand); }, architecture_);
}

Value ExpressionEmitter::call_value(const Expr& expr, const Call& applied) {
  if (applied.op->name == kWorkersOp) return {&code_, "%workers", DType::Int32};
  Value result = applied.op->effect == Effect::Pure ? operation_value(expr) : Value();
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
    value = emit();
    if (value) value = spread(value, lanes);
    code_.jump(join);
    return fmt::format("[{}, %{}]", value.text, code_.block());
  };
  const std::string first = arm(then_label, if_true);
  const std::string second = arm(else_label, if_false);
  code_.start_block(join);
  if (!value) return {};
  return code_.define(value.dtype, lanes, fmt::format("phi {} {}, {}", value.type(), first, second));
}

bool ExpressionEmitter::varies(const Expr& expr) const {
  return lanes_ > 1 && contains(expr, [&](const Object& node) {
           return node.kind() == NodeKind::VarNode && values_.at(node.get()).lanes > 1;
         });
}

// An index that is within bounds in every lane has not wrapped between them, so a cast keeps its offsets.
ExpressionEmitter::Offsets ExpressionEmitter::offsets_of(const Expr& index) const {
  Offsets offsets(lanes_);
  if (!varies(index)) return offsets;
  if (!is_index_type(index.dtype())) return {};
  if (index.same_as(lane_var_)) {
    std::iota(offsets.begin(), offsets.end(), 0);
    return offsets;
  }
  if (const auto* conversion = index.as<Cast>()) return offsets_of(conversion->value);
  const LinearForm form = LinearForm::of(index);
  if (form.lone_atom().same_as(index)) return evaluated_offsets(index);
  for (const LinearForm::Term& term : form.terms) {
    const Offsets part = offsets_of(term.atom);
    if (part.empty()) return {};
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      int64_t scaled = 0;
      if (__builtin_mul_overflow(part[lane], term.factor, &scaled) ||
          __builtin_add_overflow(offsets[lane], scaled, &offsets[lane]) || !std::in_range<int32_t>(offsets[lane]))
        return {};
    }
  }
  return offsets;
}

ExpressionEmitter::Offsets ExpressionEmitter::evaluated_offsets(const Expr& index) const {
  Offsets offsets;
  for (int64_t lane = 0; known_first_lane_ && lane < lanes_; ++lane) {
    const int64_t position = *known_first_lane_ + lane;
    const auto value = evaluate(index, {&lane_var_, 1}, {&position, 1});
    if (!value || !std::in_range<int32_t>(*value)) return {};
    offsets.push_back(*value);
  }
  const int64_t first = offsets.empty() ? 0 : offsets.front();
  for (int64_t& offset : offsets) offset -= first;
  return offsets;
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

std::vector<Value> ExpressionEmitter::lane_addresses(const Buffer& buffer, const Expr& index) {
  std::vector<Value> places;
  places.reserve(lanes_);
  if (const Offsets offsets = mask_ ? Offsets() : offsets_of(index); !offsets.empty()) {
    const Value first = address_in_first_lane(buffer, index);
    for (const int64_t offset : offsets) places.push_back(element_address(first, buffer->dtype, int64(offset)));
    return places;
  }
  Value all = address_of(buffer, index);
  if (mask_) all = select(mask_, all, code_.stack_slot("idle_lanes", sizeof(uint64_t)));
  for (int64_t lane = 0; lane < lanes_; ++lane) places.push_back(lane_of(all, lane));
  return places;
}

Value ExpressionEmitter::reduce_mask(const std::string& opcode) const {
  const std::string function = fmt::format("llvm.vector.reduce.{}.{}", opcode, mangled(DType::Bool, lanes_));
  return code_.call(function, DType::Bool, 1, {mask_});
}

Value ExpressionEmitter::access_lanes(const Value& if_idle, bool has_whole, FunctionRef<Value()> whole,
                                      FunctionRef<Value()> lane_by_lane) {
  const auto unless_idle = [&] {
    return branch_on(reduce_mask("or"), if_idle.lanes, lane_by_lane, [&] { return Value(if_idle); });
  };
  if (!has_whole) return mask_ ? unless_idle() : lane_by_lane();
  return mask_ ? branch_on(reduce_mask("and"), if_idle.lanes, whole, unless_idle) : whole();
}

// With AVX2, LLVM 19 crashes on a masked access whose mask is partly constant, or ignores the mask.
bool ExpressionEmitter::takes_mask(const Offsets& offsets) const {
  return mask_ && architecture_.has("masks") && are_adjacent(offsets);
}

Value ExpressionEmitter::load(const Buffer& buffer, const Expr& index) {
  const DType dtype = stored_type(buffer->dtype);
  const int64_t lanes = varies(index) ? lanes_ : 1;
  const Value zeros = spread(code_.constant({dtype, 0}), lanes);
  Offsets offsets = lanes > 1 ? offsets_of(index) : Offsets();
  if (takes_mask(offsets)) {
    const Value read = code_.call(fmt::format("llvm.masked.load.{}.p0", mangled(dtype, lanes)), dtype, lanes,
                                  {address_in_first_lane(buffer, index), alignment_of(dtype), mask_, zeros});
    return emit_cast(buffer->dtype, read, architecture_);
  }
  const int64_t span = span_of(offsets);
  const auto whole = [&] {
    const Value first = address_in_first_lane(buffer, index);
    if (are_adjacent(offsets)) return load_from(first, dtype, lanes);
    const int64_t least = std::ranges::min(offsets);
    for (int64_t& offset : offsets) offset -= least;
    const Value run = load_from(element_address(first, dtype, int64(least)), dtype, span);
    return span == 1 ? spread(run, lanes) : picked(run, {}, offsets);
  };
  const auto lane_by_lane = [&] {
    if (lanes == 1) return load_from(address_of(buffer, index), dtype, 1);
    const std::vector<Value> places = lane_addresses(buffer, index);
    Value gathered = zeros;
    for (int64_t lane = 0; lane < lanes; ++lane)
      gathered = with_lane(gathered, lane, load_from(places[lane], dtype, 1));
    return gathered;
  };
  const bool is_near = !offsets.empty() && span <= kMostVectorsShuffled * lanes;
  return emit_cast(buffer->dtype, access_lanes(zeros, is_near, whole, lane_by_lane), architecture_);
}

void ExpressionEmitter::store(const Buffer& buffer, const Expr& index, const Value& value) {
  const Value stored = emit_cast(stored_type(buffer->dtype), value, architecture_);
  if (lanes_ == 1) return store_to(address_of(buffer, index), stored);
  const Offsets offsets = offsets_of(index);
  if (takes_mask(offsets)) {
    code_.call(fmt::format("llvm.masked.store.{}.p0", mangled(stored.dtype, lanes_)), DType::Void, 1,
               {spread(stored, lanes_), address_in_first_lane(buffer, index), alignment_of(stored.dtype), mask_});
    return;
  }
  const auto whole = [&] {
    const Value place = address_in_first_lane(buffer, index);
    store_to(place, spread(stored, lanes_));
    return Value();
  };
  const auto lane_by_lane = [&] {
    const std::vector<Value> places = lane_addresses(buffer, index);
    for (int64_t lane = 0; lane < lanes_; ++lane) store_to(places[lane], lane_of(stored, lane));
    return Value();
  };
  access_lanes({}, are_adjacent(offsets), whole, lane_by_lane);
}

void ExpressionEmitter::in_lanes(const Var& var, const Expr& first, int64_t lanes, FunctionRef<void()> emit) {
  first_lane_ = value_of(first);
  known_first_lane_ = constant_of(first);
  std::string steps;
  for (int64_t lane = 0; lane < lanes; ++lane)
    steps += fmt::format("{}{} {}", lane == 0 ? "<" : ", ", first_lane_.type(), lane);
  bind(var, first_lane_ + Value{&code_, steps + ">", first.dtype(), lanes});
  lane_var_ = var;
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
