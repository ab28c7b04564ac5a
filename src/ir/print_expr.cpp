#include "src/ir/print_expr.h"

#include <cmath>
#include <cstdlib>

#include <fmt/format.h>

#include "src/ir/text_format.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/structural.h"

namespace tilec {
namespace {

using namespace text_format;

constexpr std::string_view kReservedWords[] = {
    "False", "I",      "None",     "T",      "True", "and",   "as",     "assert",   "async",   "await",
    "break", "class",  "continue", "def",    "del",  "elif",  "else",   "except",   "finally", "for",
    "from",  "global", "if",       "import", "in",   "is",    "lambda", "nonlocal", "not",     "or",
    "pass",  "raise",  "return",   "try",    "type", "while", "with",   "yield"};

enum Binding : uint8_t { kOr, kAnd, kNot, kCompare, kBitOr, kBitXor, kBitAnd, kShift, kSum, kProduct, kSign, kAtom };

Binding binding_of(BinaryOp op) {
  constexpr Binding kBindings[] = {kSum,  kSum,    kProduct, kProduct, kProduct, kProduct, kAtom, kAtom, kAtom,
                                   kAtom, kBitAnd, kBitOr,   kBitXor,  kShift,   kShift,   kAnd,  kOr};
  return is_comparison(op) ? kCompare : kBindings[static_cast<size_t>(op)];
}

Binding binding_of(const Expr& value) {
  if (const auto* binary = value.as<Binary>()) return binding_of(binary->op);
  if (const auto* unary = value.as<Unary>()) return unary->op == UnaryOp::Not ? kNot : kSign;
  return kAtom;
}

/// How tightly an operand must bind to go without parentheses. Bit operators keep more than Python needs.
int weakest_operand(BinaryOp op, const Expr& operand, bool is_left) {
  const Binding own = binding_of(op);
  const auto* inner = operand.as<Binary>();
  if (own >= kBitOr && own <= kShift) return is_left && inner != nullptr && inner->op == op ? own : kSign;
  return is_left && own != kCompare ? own : own + 1;
}

bool is_int32(const Expr& value) { return value.as<IntImm>() != nullptr && value.dtype() == DType::Int32; }

std::string print_int(const IntImm& value) {
  if (value.dtype == DType::Bool) return value.value != 0 ? "True" : "False";
  if (value.dtype == DType::Int32) return std::to_string(value.value);
  if (value.dtype == DType::UInt64) return fmt::format("T.uint64({})", static_cast<uint64_t>(value.value));
  return fmt::format("T.{}({})", name_of(value.dtype), value.value);
}

std::string print_float(const FloatImm& value) {
  if (std::isnan(value.value)) return fmt::format("T.{}(\"nan\")", name_of(value.dtype));
  if (std::isinf(value.value)) return fmt::format("T.{}(\"{}\")", name_of(value.dtype), value.value);
  const auto narrow = static_cast<float>(value.value);
  std::string digits = value.dtype == DType::Float32 ? fmt::format("{}", narrow) : fmt::format("{}", value.value);
  if (digits.find_first_of(".e") == std::string::npos) digits += ".0";
  return value.dtype == DType::Float32 ? digits : fmt::format("T.{}({})", name_of(value.dtype), digits);
}

std::string tuple(const std::vector<std::string>& items) {
  return fmt::format("({}{})", join_arguments(items), items.size() == 1 ? "," : "");
}

bool names_a_node(std::string_view name) {
  const auto has = [&](const auto& table) { return std::ranges::find(table, name) != std::end(table); };
  return has(kNodeNames) || has(kBinaryOps) || has(kAllocators) || has(kAtomics) || has(kTileAtomics) ||
         has(kReductions) || has(kScans) || parse_dtype(name);
}

std::string print_digits(const std::vector<Digit>& digits) {
  std::vector<std::string> items;
  items.reserve(digits.size());
  for (const Digit& digit : digits) items.push_back(fmt::format("({}, {}, {})", digit.axis, digit.radix, digit.stride));
  return fmt::format("[{}]", join_arguments(items));
}

}  // namespace

std::string quote_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) {
    if (c == '\n') {
      out += "\\n";
    } else if (static_cast<unsigned char>(c) < ' ') {
      out += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
  return out + '"';
}

std::string make_identifier(std::string_view name) {
  std::string out;
  for (const char c : name) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || static_cast<unsigned char>(c) >= 0x80;
    out += is_letter || (c >= '0' && c <= '9') ? c : '_';
  }
  if (out.empty() || (out[0] >= '0' && out[0] <= '9')) out.insert(0, "v");
  if (std::ranges::find(kReservedWords, out) != std::end(kReservedWords)) out += '_';
  return out;
}

std::string join_arguments(const std::vector<std::string>& items) {
  std::string out;
  for (const std::string& item : items) {
    if (!item.empty()) out += out.empty() ? item : ", " + item;
  }
  return out;
}

std::string print_layout(const FragmentLayout& layout) {
  std::vector<std::string> shape;
  for (const int64_t extent : layout.shape()) shape.push_back(std::to_string(extent));
  const std::string first = layout.first_thread() != 0 ? fmt::format(", first_thread={}", layout.first_thread()) : "";
  return fmt::format("T.FragmentLayout({}, threads={}, registers={}{})", tuple(shape), print_digits(layout.threads()),
                     print_digits(layout.registers()), first);
}

void ExprPrinter::close_scope(size_t opened) {
  for (; defined_.size() > opened; defined_.pop_back()) {
    const Definition& definition = defined_.back();
    taken_.erase(definition.name);
    names_.erase(definition.node);
    if (!definition.shadowed.empty()) names_[definition.node] = definition.shadowed;
  }
}

std::string ExprPrinter::unused_name(const Object& node) const {
  const auto* buffer = node.as<BufferNode>();
  const std::string base = make_identifier(buffer != nullptr ? buffer->name : node.as<VarNode>()->name);
  if (!taken_.contains(base)) return base;
  // Suffixes are taken in order, so a search by halves finds a free one quickly among thousands.
  const auto is_taken = [&](size_t suffix) { return taken_.contains(fmt::format("{}_{}", base, suffix)); };
  size_t low = 0;
  size_t high = 1;
  for (; is_taken(high); high *= 2) low = high;
  while (high - low > 1) {
    const size_t middle = (low + high) / 2;
    (is_taken(middle) ? low : high) = middle;
  }
  return fmt::format("{}_{}", base, high);
}

std::string ExprPrinter::define(const Object& node) {
  if (!node) return "<null>";
  std::string name = unused_name(node);
  taken_.insert(name);
  defined_.push_back({node.get(), name, std::exchange(names_[node.get()], name)});
  return mark(node, std::move(name));
}

void ExprPrinter::define_as(const Var& var, std::string text) {
  std::erase_if(text, [](char c) { return c == kMarkStart || c == kMarkEnd; });
  defined_.push_back({var.get(), {}, std::exchange(names_[var.get()], std::move(text))});
}

// What is used without a definition keeps its name to the end.
std::string ExprPrinter::name_of_use(const Object& node) {
  if (!node) return "<null>";
  if (!is_defined(node)) taken_.insert(names_[node.get()] = unused_name(node));
  return names_[node.get()];
}

std::string ExprPrinter::mark(const Object& node, std::string text) {
  if (!marked_ || !node.same_as(marked_)) return text;
  marked_ = {};
  return kMarkStart + text + kMarkEnd;
}

std::string ExprPrinter::expr(const Expr& value) { return value ? mark(value, unmarked(value)) : "<null>"; }

std::vector<std::string> ExprPrinter::exprs(const Exprs& values) {
  std::vector<std::string> items;
  items.reserve(values.size());
  for (const Expr& value : values) items.push_back(expr(value));
  return items;
}

std::string ExprPrinter::operand(const Expr& value, int weakest) {
  return binding_of(value) < weakest ? fmt::format("({})", expr(value)) : expr(value);
}

// Goes down the left operands in a loop, since sums of many terms lean that way.
std::string ExprPrinter::chain(const Expr& value) {
  std::vector<const Binary*> spine{value.as<Binary>()};
  while (true) {
    const Binary& last = *spine.back();
    const Binding next = binding_of(last.a);
    if (last.a.as<Binary>() == nullptr || next == kAtom || last.a.same_as(marked_)) break;
    if (next < weakest_operand(last.op, last.a, true)) break;
    spine.push_back(last.a.as<Binary>());
  }
  std::string out = operand(spine.back()->a, weakest_operand(spine.back()->op, spine.back()->a, true));
  for (; !spine.empty(); spine.pop_back()) {
    const Binary& link = *spine.back();
    out += fmt::format(" {} {}", spell(kBinaryOps, link.op), operand(link.b, weakest_operand(link.op, link.b, false)));
  }
  return out;
}

std::string ExprPrinter::applied(const Call& call) {
  const std::string& name = call.op->name;
  std::vector<std::string> args = exprs(call.args);
  if (call.op->result == nullptr) args.push_back("dtype=" + quote_string(name_of(call.dtype)));
  const bool by_string = names_a_node(name) || make_identifier(name) != name;
  if (by_string) args.insert(args.begin(), quote_string(name));
  return fmt::format("T.{}({})", by_string ? "call" : name, join_arguments(args));
}

std::string ExprPrinter::unmarked(const Expr& value) {
  if (const auto* integer = value.as<IntImm>()) return print_int(*integer);
  if (const auto* real = value.as<FloatImm>()) return print_float(*real);
  if (const auto* text = value.as<StringImm>()) return quote_string(text->value);
  if (const auto* load = value.as<Load>()) return element(load->buffer, load->indices);
  if (const auto* call = value.as<Call>()) return applied(*call);
  if (const auto* place = value.as<Address>()) {
    return fmt::format("T.address_of({})", element(place->buffer, place->indices));
  }
  if (const auto* cast = value.as<Cast>()) {
    return fmt::format("T.cast({}, \"{}\")", expr(cast->value), name_of(cast->dtype));
  }
  if (const auto* chosen = value.as<Shuffle>())
    return fmt::format("T.Shuffle([{}], [{}])", join_arguments(exprs(chosen->parts)), fmt::join(chosen->lanes, ", "));
  if (const auto* one = value.as<ExtractLane>())
    return fmt::format("T.extract_lane({})", join_arguments(exprs({one->vector, one->lane})));
  if (const auto* select = value.as<Select>()) {
    return fmt::format("T.if_then_else({})",
                       join_arguments(exprs({select->condition, select->true_value, select->false_value})));
  }
  if (const auto* unary = value.as<Unary>()) {
    if (unary->op == UnaryOp::Not) return "not " + operand(unary->a, kSign);
    if (unary->op == UnaryOp::Neg && scalar_of(unary->a)) return fmt::format("T.neg({})", expr(unary->a));
    return (unary->op == UnaryOp::Neg ? "-" : "~") + operand(unary->a, kAtom);
  }
  if (const auto* binary = value.as<Binary>()) {
    if (binding_of(binary->op) != kAtom) return chain(value);
    return fmt::format("T.{}({})", spell(kBinaryOps, binary->op), join_arguments(exprs({binary->a, binary->b})));
  }
  return name_of_use(value);
}

std::string ExprPrinter::element(const Buffer& buffer, const Exprs& indices) {
  const std::string name = mark(buffer, name_of_use(buffer));
  return fmt::format("{}[{}]", name, indices.empty() ? "()" : join_arguments(exprs(indices)));
}

std::pair<std::string, std::string> ExprPrinter::bounds(const Expr& min, const Expr& extent, DType unsaid_type) {
  if (constant_of(min) == 0 && min.dtype() == unsaid_type) return {{}, expr(extent)};
  std::string start = expr(min);
  if (is_int32(min) && is_int32(extent)) {
    const Expr stop(*constant_of(min) + *constant_of(extent));
    if (is_int32(stop)) return {start, mark(extent, expr(stop))};
  }
  return {start, expr(Binary{BinaryOp::Add, min, extent})};
}

std::string ExprPrinter::region(const Region& region) {
  if (!region) return "<null>";
  const std::string name = mark(region->buffer, name_of_use(region->buffer));
  const size_t rank = std::min(region->mins.size(), region->extents.size());
  bool is_whole = rank == region->buffer->shape.size();
  std::vector<std::string> axes;
  for (size_t axis = 0; axis < rank; ++axis) {
    const Expr& min = region->mins[axis];
    const Expr& extent = region->extents[axis];
    is_whole = is_whole && is_int32(min) && constant_of(min) == 0 && !extent.same_as(marked_) &&
               structural_equal(extent, region->buffer->shape[axis]);
    if (is_int32(extent) && constant_of(extent) == 1) {
      axes.push_back(expr(min));
      continue;
    }
    const auto [start, stop] = bounds(min, extent, DType::Int32);
    axes.push_back(fmt::format("{}:{}", start.empty() && is_int32(extent) ? "0" : start, stop));
  }
  return mark(region, is_whole ? name : fmt::format("{}[{}]", name, join_arguments(axes)));
}

std::vector<std::string> ExprPrinter::buffer_type(const Buffer& buffer, Scope implied, bool with_data) {
  std::vector<std::string> args{tuple(exprs(buffer->shape)), quote_string(name_of(buffer->dtype))};
  if (with_data) args.push_back("data=" + expr(buffer->data));
  if (buffer->scope != implied) args.push_back("scope=" + quote_string(name_of(buffer->scope)));
  if (!buffer->strides.empty()) args.push_back("strides=" + tuple(exprs(buffer->strides)));
  if (buffer->byte_offset != 0) args.push_back(fmt::format("byte_offset={}", buffer->byte_offset));
  if (buffer->alignment != 0) args.push_back(fmt::format("alignment={}", buffer->alignment));
  if (buffer->padding) args.push_back("padding=" + expr(buffer->padding));
  if (const SharedLayout& order = buffer->shared_layout; order != SharedLayout{}) {
    args.push_back(fmt::format("shared_layout=T.SharedLayout(panel={}, chunk={}, period={}, phases={})", order.panel,
                               order.chunk, order.period, order.phases));
  }
  if (buffer->unordered) args.emplace_back("unordered=True");
  if (buffer->layout) args.push_back("layout=" + print_layout(*buffer->layout));
  return args;
}

std::string ExprPrinter::attribute(const Object& value) {
  if (const auto* dict = value.as<DictNode>()) return mark(value, attributes(dict->items));
  if (const auto* function = value.as<FunctionNameNode>())
    return mark(value, fmt::format("T.function_name({})", quote_string(function->name)));
  if (const auto* tensor = value.as<TensorValueNode>()) {
    return mark(value, fmt::format("T.tensor_value({}, shape=[{}], bits=[{}])", quote_string(name_of(tensor->dtype)),
                                   fmt::join(tensor->shape, ", "), fmt::join(tensor->bits, ", ")));
  }
  const auto* list = value.as<ListNode>();
  if (list == nullptr) return value ? expr(downcast<Expr>(value)) : "None";
  std::vector<std::string> items;
  for (const Object& item : list->items) items.push_back(attribute(item));
  return mark(value, fmt::format("[{}]", join_arguments(items)));
}

std::string ExprPrinter::attributes(const Attrs& attrs) {
  std::vector<std::string> items;
  for (const auto& [key, value] : attrs) items.push_back(fmt::format("{}: {}", expr(key), attribute(value)));
  return fmt::format("{{{}}}", join_arguments(items));
}

}  // namespace tilec
