#include "src/script/text/expr_reader.h"

#include <cmath>

#include "src/ir/text_format.h"
#include "src/support/errors.h"
#include "src/support/number_text.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/structural.h"

namespace tilec::script {

using ast::ExprKind;

namespace {

constexpr size_t kLongestChain = 10'000;

bool is_negation(const ast::Expr& expr) { return expr.kind == ExprKind::Unary && expr.ops[0] == ast::Operator::Minus; }

bool is_number(const ast::Expr& expr) {
  const ExprKind kind = is_negation(expr) ? expr.items[0]->kind : expr.kind;
  return kind == ExprKind::Int || kind == ExprKind::Float;
}

template <class Number>
bool read_number(std::string_view text, Number& value) {
  const std::optional<Number> parsed = parse_number<Number>(text);
  value = parsed.value_or(value);
  return parsed.has_value();
}

}  // namespace

PrintedCall::PrintedCall(const ast::Tree& tree, const ast::Expr* expr) {
  if (expr == nullptr || expr->kind != ExprKind::Call || expr->items[0]->kind != ExprKind::Attribute) return;
  span_ = tree.span(expr->place);
  name_ = expr->items[0]->text;
  for (const ast::Expr* item : std::span(expr->items).subspan(1)) {
    (item->kind == ExprKind::Keyword ? keywords_ : positional_).push_back(item);
  }
}

const ast::Expr& PrintedCall::operator[](size_t index) const {
  if (index >= positional_.size()) throw error(span_, "T.{} needs at least {} arguments", name_, index + 1);
  return *positional_[index];
}

const ast::Expr* PrintedCall::keyword(std::string_view name) const {
  const auto found = std::ranges::find(keywords_, name, &ast::Expr::text);
  return found != keywords_.end() ? (*found)->items[0] : nullptr;
}

void PrintedCall::allow(size_t most, std::string_view keywords) const {
  if (positional_.size() > most) throw error(span_, "T.{} takes at most {} positional arguments here", name_, most);
  for (const ast::Expr* given : keywords_) {
    if (fmt::format(" {} ", keywords).find(fmt::format(" {} ", given->text)) != std::string::npos) continue;
    throw error(span_, "T.{} has no argument '{}' in printed IR", name_, given->text);
  }
}

Diagnostic ExprReader::malformed(const ast::Expr& found, std::string_view wanted) const {
  return error(span(found.place), "expected {} here", wanted)
      .help("a function with form= is printed IR, which holds no Python; see docs/ir.md");
}

void ExprReader::close_scope(size_t opened) {
  for (; shadowed_.size() > opened; shadowed_.pop_back()) names_[shadowed_.back().first] = shadowed_.back().second;
}

void ExprReader::define(std::string_view name, Object node) {
  shadowed_.emplace_back(name, std::exchange(names_[std::string(name)], std::move(node)));
}

Var ExprReader::define_var(const ast::Expr& target, DType dtype) {
  Var var(name(target), dtype, span(target.place));
  define(target.text, var);
  return var;
}

std::string ExprReader::name(const ast::Expr& expr) const {
  if (expr.kind != ExprKind::Name) throw malformed(expr, "a name");
  return std::string(expr.text);
}

Object ExprReader::lookup(const ast::Expr& expr) const {
  const std::string key =
      expr.kind == ExprKind::Attribute ? fmt::format("{}.{}", name(*expr.items[0]), expr.text) : name(expr);
  const auto found = names_.find(key);
  if (found == names_.end() || !found->second) throw error(span(expr.place), "'{}' is not defined here", key);
  return found->second;
}

Buffer ExprReader::named_buffer(const ast::Expr& expr) const {
  auto found = downcast<Buffer>(lookup(expr));
  if (!found) throw malformed(expr, "a buffer");
  return found;
}

std::vector<const ast::Expr*> ExprReader::items_of(const ast::Expr& expr) {
  if (expr.kind != ExprKind::Tuple && expr.kind != ExprKind::List) return {&expr};
  return {expr.items.begin(), expr.items.end()};
}

Expr ExprReader::literal(const ast::Expr& expr, std::optional<DType> dtype) const {
  const bool negated = is_negation(expr);
  const ast::Expr& digits = negated ? *expr.items[0] : expr;
  const DType type = dtype.value_or(digits.kind == ExprKind::Float ? DType::Float32 : DType::Int32);
  if (uint64_t whole = 0; !is_float(type) && read_number(digits.text, whole)) {
    const auto value = static_cast<int64_t>(negated ? 0 - whole : whole);
    return {IntImm{dtype.value_or(Expr(value).dtype()), value}, span(expr.place)};
  }
  if (float single = 0; type == DType::Float32 && read_number(digits.text, single)) {
    return {FloatImm{type, negated ? -single : single}, span(expr.place)};
  }
  double real = 0;
  if (!is_float(type) || !read_number(digits.text, real)) throw malformed(expr, "a number of that type");
  if (std::isfinite(real)) real = Scalar::from_double(type, real).as_double();
  return {FloatImm{type, negated ? -real : real}, span(expr.place)};
}

Expr ExprReader::expr(const ast::Expr& expr) {
  if (is_number(expr)) return literal(expr, std::nullopt);
  switch (expr.kind) {
    case ExprKind::True:
    case ExprKind::False: return make_bool(expr.kind == ExprKind::True);
    case ExprKind::String: return make_string(std::string(expr.text));
    case ExprKind::Subscript: return {element(expr), span(expr.place)};
    case ExprKind::Call: return applied(expr);
    case ExprKind::Not: return {Unary{UnaryOp::Not, this->expr(*expr.items[0])}, span(expr.place)};
    case ExprKind::Unary:
      if (expr.ops[0] == ast::Operator::Plus) break;
      return {Unary{is_negation(expr) ? UnaryOp::Neg : UnaryOp::BitNot, this->expr(*expr.items[0])}, span(expr.place)};
    case ExprKind::Binary:
    case ExprKind::Compare:
    case ExprKind::And:
    case ExprKind::Or: return operation(expr);
    case ExprKind::Name:
    case ExprKind::Attribute:
      if (auto found = downcast<Expr>(lookup(expr))) return found;
      break;
    default: break;
  }
  throw malformed(expr, "a scalar expression");
}

Exprs ExprReader::exprs(std::span<const ast::Expr* const> items) {
  Exprs values;
  for (const ast::Expr* item : items) values.push_back(expr(*item));
  return values;
}

Expr ExprReader::operation(const ast::Expr& expr) {
  if (expr.kind == ExprKind::Compare && expr.ops.size() > 1) throw malformed(expr, "a single comparison");
  const Span where = span(expr.place);
  if (expr.items.size() > kLongestChain) throw error(where, "this chains more than {} operands", kLongestChain);
  Expr value = this->expr(*expr.items[0]);
  for (size_t i = 1; i < expr.items.size(); ++i) {
    const std::string_view logical = expr.kind == ExprKind::And ? "and" : "or";
    const auto* found =
        std::ranges::find(text_format::kBinaryOps, expr.ops.empty() ? logical : spelling_of(expr.ops[i - 1]));
    if (found == std::end(text_format::kBinaryOps)) throw malformed(expr, "an operator of the IR");
    const auto op = static_cast<BinaryOp>(found - std::begin(text_format::kBinaryOps));
    value = Expr(Binary{op, value, this->expr(*expr.items[i])}, where);
  }
  return value;
}

Expr ExprReader::applied(const ast::Expr& expr) {
  const PrintedCall call = call_of(&expr);
  const Span where = span(expr.place);
  const auto operands = [&](size_t count) {
    call.allow(count);
    call[count - 1];
    return exprs(call.positional());
  };
  if (const auto type = parse_dtype(call.name()); type && !is_vector(*type)) {
    call.allow(1);
    return literal(call[0], type);
  }
  if (const auto op = call.find_in<BinaryOp>(text_format::kBinaryOps)) {
    const Exprs args = operands(2);
    return {Binary{*op, args[0], args[1]}, where};
  }
  if (call.name() == "if_then_else") {
    const Exprs args = operands(3);
    return {Select{args[0], args[1], args[2]}, where};
  }
  if (call.name() == "Shuffle") {
    call.allow(2);
    std::vector<int64_t> lanes;
    for (const ast::Expr* lane : items_of(call[1])) lanes.push_back(integer(lane));
    return shuffle(exprs(items_of(call[0])), std::move(lanes), where);
  }
  if (call.name() == "extract_lane") {
    const Exprs args = operands(2);
    return {ExtractLane{args[0], args[1]}, where};
  }
  if (call.name() == "neg") return {Unary{UnaryOp::Neg, operands(1)[0]}, where};
  if (call.name() == "cast") {
    call.allow(2);
    return {Cast{dtype(&call[1]), this->expr(call[0])}, where};
  }
  if (call.name() == "address_of") {
    call.allow(1);
    Load place = element(call[0]);
    return {Address{place.buffer, std::move(place.indices)}, where};
  }
  return registered_op(expr, call);
}

Expr ExprReader::registered_op(const ast::Expr& expr, const PrintedCall& call) {
  const bool by_string = call.name() == "call";
  const std::string op_name = by_string ? text(&call[0]) : call.name();
  const Op* op = find_op(op_name);
  if (op == nullptr) throw error(span(expr.place), "there is no op named '{}'", op_name);
  call.allow(call.positional().size(), "dtype");
  Exprs args = exprs(std::span(call.positional()).subspan(by_string ? 1 : 0));
  if (op->upgrade != nullptr) args = op->upgrade(std::move(args));
  const DType type = tilec::call(op_name, args, dtype(call.keyword("dtype")), span(expr.place)).dtype();
  return {Call{type, op, std::move(args)}, span(expr.place)};
}

Load ExprReader::element(const ast::Expr& expr) {
  if (expr.kind != ExprKind::Subscript) throw malformed(expr, "an element of a buffer");
  return {named_buffer(*expr.items[0]), exprs(items_of(*expr.items[1]))};
}

std::pair<Expr, Expr> ExprReader::range(const ast::Expr* start, const ast::Expr& stop, std::optional<DType> unsaid) {
  const Expr end = expr(stop);
  if (start == nullptr) return {IntImm{unsaid.value_or(end.dtype()), 0}, end};
  const Expr min = expr(*start);
  const auto length = [&] { return binary(BinaryOp::Sub, end, min, span(stop.place)); };
  if (constant_of(min) && constant_of(end)) return {min, length()};
  const auto* sum = end.as<Binary>();
  const bool adds_extent = sum != nullptr && sum->op == BinaryOp::Add && structural_equal(sum->a, min);
  return {min, adds_extent ? sum->b : length()};
}

Region ExprReader::region(const ast::Expr& expr) {
  if (expr.kind != ExprKind::Subscript) return whole(named_buffer(expr));
  RegionNode part{named_buffer(*expr.items[0])};
  for (const ast::Expr* axis : items_of(*expr.items[1])) {
    const bool is_slice = axis->kind == ExprKind::Slice;
    if (is_slice && (axis->items[1] == nullptr || axis->items[2] != nullptr)) throw malformed(*axis, "start:stop");
    auto [min, extent] =
        is_slice ? range(axis->items[0], *axis->items[1], DType::Int32) : std::pair(this->expr(*axis), Expr(1));
    part.mins.push_back(std::move(min));
    part.extents.push_back(std::move(extent));
  }
  return Region(std::move(part), span(expr.place));
}

Buffer ExprReader::buffer(std::string_view name, ast::Place place, const PrintedCall& type, Scope implied, Var data) {
  type.allow(2, "data scope strides byte_offset alignment padding shared_layout layout unordered");
  BufferNode fields{std::string(name), std::move(data), dtype(&type[1]), exprs(items_of(type[0]))};
  if (const auto* given = type.keyword("data")) fields.data = downcast<Var>(expr(*given));
  if (!fields.data) throw error(span(place), "'{}' needs data=, the storage that it lies on", name);
  const auto scope = parse_scope(text(type.keyword("scope"), name_of(implied)));
  if (!scope) throw malformed(*type.keyword("scope"), "a scope");
  fields.scope = *scope;
  if (const auto* strides = type.keyword("strides")) fields.strides = exprs(items_of(*strides));
  fields.byte_offset = integer(type.keyword("byte_offset"));
  fields.alignment = integer(type.keyword("alignment"));
  if (const auto* padding = type.keyword("padding")) fields.padding = expr(*padding);
  const PrintedCall order = call_of(type.keyword("shared_layout"));
  order.allow(0, "panel chunk period phases");
  fields.shared_layout = {integer(order.keyword("panel")), integer(order.keyword("chunk"), 1),
                          integer(order.keyword("period"), 1), integer(order.keyword("phases"), 1)};
  fields.layout = layout(type.keyword("layout"));
  fields.unordered = flag(type.keyword("unordered"));
  return Buffer(std::move(fields), span(place));
}

Object ExprReader::attribute(const ast::Expr& expr) {
  if (expr.kind == ExprKind::None) return {};
  if (expr.kind == ExprKind::List) {
    ListNode list;
    for (const ast::Expr* item : expr.items) list.items.push_back(attribute(*item));
    return List(std::move(list));
  }
  const PrintedCall call = call_of(&expr);
  if (call.name() == "function_name") return FunctionName({text(&call[0])});
  if (call.name() == "tensor_value") {
    const auto numbers = [&](std::string_view keyword) {
      if (call.keyword(keyword) == nullptr) throw malformed(expr, "a tensor with a shape and bits");
      std::vector<int64_t> values;
      for (const ast::Expr* item : items_of(*call.keyword(keyword))) values.push_back(integer(item));
      return values;
    };
    return TensorValue({dtype(&call[0]), numbers("shape"), numbers("bits")});
  }
  if (expr.kind != ExprKind::Dict) return this->expr(expr);
  DictNode dict;
  for (const ast::Expr* entry : expr.items) {
    if (entry->kind != ExprKind::Pair) throw malformed(*entry, "key: value");
    dict.items.set(text(entry->items[0]), attribute(*entry->items[1]));
  }
  return Dict(std::move(dict));
}

int64_t ExprReader::integer(const ast::Expr* expr, int64_t otherwise) {
  if (expr == nullptr) return otherwise;
  const auto value = constant_of(this->expr(*expr));
  if (!value) throw malformed(*expr, "a constant");
  return *value;
}

std::string ExprReader::text(const ast::Expr* expr, std::string_view otherwise) const {
  if (expr != nullptr && expr->kind != ExprKind::String) throw malformed(*expr, "a string");
  return std::string(expr != nullptr ? expr->text : otherwise);
}

DType ExprReader::dtype(const ast::Expr* expr, DType otherwise) const {
  if (expr == nullptr) return otherwise;
  const auto type = parse_dtype(expr->text);
  if (!type) throw malformed(*expr, "a dtype");
  return *type;
}

size_t ExprReader::choice(const ast::Expr* expr, std::span<const std::string_view> table) const {
  const auto found = std::ranges::find(table, text(expr, table[0]));
  if (found == table.end()) throw malformed(*expr, fmt::format("a word such as \"{}\"", table[0]));
  return found - table.begin();
}

std::vector<Digit> ExprReader::digits(const ast::Expr* expr) {
  std::vector<Digit> result;
  if (expr == nullptr) return result;
  for (const ast::Expr* digit : items_of(*expr)) {
    const auto parts = items_of(*digit);
    if (parts.size() != 3) throw malformed(*digit, "(axis, radix, stride)");
    result.push_back({static_cast<int>(integer(parts[0])), integer(parts[1]), integer(parts[2])});
  }
  return result;
}

std::optional<FragmentLayout> ExprReader::layout(const ast::Expr* expr) {
  if (expr == nullptr) return std::nullopt;
  const PrintedCall call = call_of(expr);
  if (call.name() != "FragmentLayout") throw malformed(*expr, "T.FragmentLayout(...)");
  call.allow(1, "threads registers first_thread");
  std::vector<int64_t> shape;
  for (const ast::Expr* extent : items_of(call[0])) shape.push_back(integer(extent));
  try {
    return FragmentLayout(shape, digits(call.keyword("threads")), digits(call.keyword("registers")),
                          integer(call.keyword("first_thread")));
  } catch (const std::invalid_argument& failure) {
    throw error(span(expr->place), "this layout is malformed: {}", failure.what());
  }
}

}  // namespace tilec::script
