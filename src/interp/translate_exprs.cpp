#include "src/interp/translator.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"
#include "tilec/runtime/fault.h"

namespace tilec::interp {
namespace {

/// Whether evaluating it when it is not needed could be noticed.
bool must_be_lazy(const Expr& expr) {
  return contains(expr, [](const Object& node) {
    const auto* call = node.as<Call>();
    return node.as<Load>() != nullptr || (call != nullptr && call->op->evaluate == nullptr);
  });
}

std::vector<int32_t> permutation_of(const SharedLayout& layout, const Extents& shape, int64_t elements) {
  std::vector<int32_t> offsets(elements);
  Extents index(shape.size());
  for (int32_t& offset : offsets) {
    offset = static_cast<int32_t>(layout.offset(shape, index));
    advance_index(index, shape);
  }
  return offsets;
}

}  // namespace

Operand Translator::temporary(DType dtype) {
  program_.registers = std::max(program_.registers, next_register_ + 1);
  return {next_register_++, dtype};
}

Operand Translator::constant(Scalar value) {
  const auto [entry, is_new] = constants_.try_emplace(value.bits, -1 - static_cast<int>(program_.constants.size()));
  if (is_new) program_.constants.push_back(value.bits);
  return {entry->second, value.dtype};
}

int Translator::emit(Instruction instruction) {
  program_.code.push_back(std::move(instruction));
  return here() - 1;
}

Operand Translator::compute(Instruction instruction, DType dtype) {
  instruction.result = temporary(dtype);
  return program_.code[emit(std::move(instruction))].result;
}

Operand Translator::compute(BinaryOp op, const Operand& a, const Operand& b) {
  return compute({.code = Code::Binary, .args = {a, b}, .op = op}, is_comparison(op) ? DType::Bool : a.dtype);
}

Storage& Translator::storage_of(const Buffer& buffer) {
  const auto found = storages_.find(buffer->data.get());
  if (found != storages_.end()) return *found->second;
  const uint64_t handle = around_.values.evaluate(buffer->data).bits;
  if (handle == 0) throw error(span_, "'{}' needs a tensor", buffer->name);
  return around_.globals.at(handle - 1);
}

const Window& Translator::window_of(const Buffer& buffer) {
  if (const auto found = windows_.find(buffer.get()); found != windows_.end()) return *found->second;
  Storage& storage = storage_of(buffer);
  Window window{.buffer = buffer,
                .storage = &storage,
                .dtype = buffer->dtype,
                .element_bytes = bytes_of(buffer->dtype),
                .shape = around_.values.evaluate(buffer->shape),
                .strides = around_.values.strides_of(buffer),
                .begin = storage.origin + buffer->byte_offset};
  const int64_t bytes = Tensor::span_bytes(window.dtype, window.shape, window.strides);
  window.end = window.begin + bytes;
  if (buffer->byte_offset < 0 || window.end > storage.bytes || window.begin % window.element_bytes != 0) {
    const std::string text =
        fmt::format("out of bounds or misaligned: '{}' takes {} bytes from byte {} of a storage of {}", buffer->name,
                    bytes, buffer->byte_offset, storage.bytes - storage.origin);
    throw Fault(format_message(buffer.span() ? buffer.span() : span_, "fault", text));
  }
  if (!buffer->shared_layout.is_row_major()) {
    window.permutation = permutation_of(buffer->shared_layout, window.shape, bytes / window.element_bytes);
  }
  if (buffer->padding) window.padding = around_.values.evaluate(buffer->padding).cast(window.dtype).bits;
  storage.refine(window.element_bytes);
  if (use_.written.contains(buffer->data.get())) program_.written.insert(&storage);
  return *(windows_[buffer.get()] = &program_.windows.emplace_back(std::move(window)));
}

int Translator::site(const Buffer& buffer, const Span& span) {
  around_.sites.push_back({statement_, span ? span : span_, buffer ? &window_of(buffer) : nullptr});
  return static_cast<int>(around_.sites.size()) - 1;
}

// Outside a Parallel that writes it, an access to a fragment acts once for all threads.
bool Translator::can_race(const Buffer& buffer) const {
  return buffer->scope != Scope::Fragment || parallel_use_.written.contains(buffer->data.get());
}

std::vector<Operand> Translator::values_of(const Exprs& exprs) {
  std::vector<Operand> operands;
  operands.reserve(exprs.size());
  for (const Expr& expr : exprs) operands.push_back(value_of(expr));
  return operands;
}

Operand Translator::value_of_variable(const Expr& var) {
  if (const auto found = variables_.find(var.get()); found != variables_.end()) return found->second;
  if (var.dtype() == DType::Handle) return constant({DType::Handle, 0});  // only an opaque op can use it
  return constant(around_.values.evaluate(var));
}

Operand Translator::choose(const Operand& condition, const Expr& true_value, const Expr& false_value) {
  if (!must_be_lazy(true_value) && !must_be_lazy(false_value)) {
    return compute({.code = Code::Select, .args = {condition, value_of(true_value), value_of(false_value)}},
                   true_value.dtype());
  }
  const int to_second = emit({.code = Code::SkipUnless, .args = {condition}});
  const Operand first = value_of(true_value);
  const int to_end = emit({.code = Code::Jump});
  land_here(to_second);
  const Operand second = value_of(false_value);
  land_here(to_end);
  return compute({.code = Code::Select, .args = {condition, first, second}}, first.dtype);
}

Operand Translator::value_of_binary(const Binary& binary) {
  const Operand a = value_of(binary.a);
  if (binary.op == BinaryOp::And) return choose(a, binary.b, make_bool(false));
  if (binary.op == BinaryOp::Or) return choose(a, make_bool(true), binary.b);
  return compute(binary.op, a, value_of(binary.b));
}

Operand Translator::value_of_call(const Expr& expr) {
  const Call& call = *expr.as<Call>();
  Instruction instruction{.code = Code::Pure, .args = values_of(call.args), .node = expr};
  if (call.op->evaluate == nullptr) {
    instruction.code = Code::Model;
    instruction.site = site({}, expr.span());
  }
  return compute(std::move(instruction), call.dtype);
}

Operand Translator::value_of(const Expr& expr) {
  if (const auto value = scalar_of(expr)) return constant(*value);
  if (expr.as<VarNode>() != nullptr) return value_of_variable(expr);
  if (expr.as<Call>() != nullptr) return value_of_call(expr);
  if (const auto* binary = expr.as<Binary>()) return value_of_binary(*binary);
  if (const auto* cast = expr.as<Cast>()) {
    return compute({.code = Code::Cast, .args = {value_of(cast->value)}}, cast->dtype);
  }
  if (const auto* unary = expr.as<Unary>()) {
    return compute({.code = Code::Unary, .args = {value_of(unary->a)}, .node = expr}, expr.dtype());
  }
  if (const auto* select = expr.as<Select>()) {
    return choose(value_of(select->condition), select->true_value, select->false_value);
  }
  if (const auto* load = expr.as<Load>()) {
    return compute({.code = Code::Load,
                    .args = values_of(load->indices),
                    .site = site(load->buffer, expr.span()),
                    .checked = can_race(load->buffer)},
                   expr.dtype());
  }
  if (const auto* address = expr.as<Address>()) {
    const int place = site(address->buffer);
    Operand offset =
        compute({.code = Code::Address, .args = values_of(address->indices), .site = place}, DType::Handle);
    offset.site = place;
    return offset;
  }
  Operand text = constant({DType::Handle, 0});
  text.text = &expr.as<StringImm>()->value;
  return text;
}

}  // namespace tilec::interp
