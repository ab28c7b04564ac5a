// Messages, limits, and the making and converting of values.

#include "src/script/python/evaluator.h"

#include <numeric>

#include "src/script/kernel/trace.h"
#include "tilec/ir/printer.h"

namespace tilec::script {
namespace {

size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j < row.size(); ++j) {
      const size_t replaced = diagonal + ((letter | ' ') == (b[j - 1] | ' ') ? 0 : 1);
      diagonal = std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, replaced}));
    }
  }
  return row.back();
}

}  // namespace

std::string near_miss(std::string_view name, const std::vector<std::string>& candidates) {
  constexpr size_t kLongestName = 100;
  size_t best = name.size() > kLongestName ? 0 : (name.size() + 1) / 3 + 1;
  std::string hint;
  for (const std::string& candidate : candidates) {
    const size_t distance = best > 0 && candidate != name ? edit_distance(name, candidate) : best;
    if (distance >= best) continue;
    best = distance;
    hint = fmt::format("; did you mean '{}'?", candidate);
  }
  return hint;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  std::string out;
  for (size_t i = 0; i < items.size(); ++i) out.append(i > 0 ? separator : "").append(items[i]);
  return out;
}

std::string_view last_name(const ast::Expr& expr) {
  if (expr.kind == ast::ExprKind::Call || expr.kind == ast::ExprKind::Subscript) return last_name(*expr.items[0]);
  if (expr.kind == ast::ExprKind::Name || expr.kind == ast::ExprKind::Attribute) return expr.text;
  return {};
}

void walk_statements(const ast::Block& block, FunctionRef<bool(const ast::Stmt&)> visit) {
  for (const ast::Stmt* stmt : block) {
    if (!visit(*stmt)) continue;
    if (stmt->function != nullptr) walk_statements(stmt->function->body, visit);
    for (const ast::Block* inner : {&stmt->body, &stmt->otherwise, &stmt->finally}) walk_statements(*inner, visit);
    for (const ast::Arm& arm : stmt->arms) walk_statements(arm.body, visit);
  }
}

Expr run_time_expr(const Value& value) {
  const auto* device = value.as<Device>();
  return device != nullptr && !scalar_of(device->expr) ? device->expr : Expr();
}

Value as_number(Evaluator& evaluator, const Value& value) {
  const auto* member = value.as<Instance>();
  if (member != nullptr && member->type->inherits("IntEnum")) return evaluator.attribute(value, "value");
  const auto known = value.is<Device>() ? scalar_of(value.as<Device>()->expr) : std::nullopt;
  if (!known) return value;
  return is_float(known->dtype) ? Value(known->as_double()) : Value(known->as_int());
}

const Native* find_native(std::span<const Native> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Native::name);
  return found != table.end() ? &*found : nullptr;
}

Span Evaluator::span_of(ast::Place where) const {
  if (frame == nullptr || where.line == 0) return {};
  if (frame->module->is_library) return frame->call_site;
  const Span span = (frame->text != nullptr ? *frame->text : *frame->module->tree).span(where);
  return frame->call_site ? span.called_from(frame->call_site, frame->callee) : span;
}

Raised Evaluator::raised(std::string_view type, std::string message) {
  const Value exception = call(*builtin_name(*this, std::string(type)), {text(message)});
  return {Diagnostic(here(), std::move(message)), exception};
}

Diagnostic Evaluator::wrong_type(const Value& value, std::string_view wanted) const {
  if (const auto* unknown = value.as<Unknown>()) {
    Diagnostic reason = *unknown->reason;
    const bool is_elsewhere = reason.span().line() != place.line || reason.span().file() != here().file();
    if (here() && is_elsewhere && reason.notes().size() < 4) reason.note(here(), "its value is needed here");
    return reason;
  }
  if (const auto* untyped = value.as<Untyped>()) {
    return fail("'{0}' is used before a statement such as '{0}: T.Tensor(shape, dtype)' gives its type", untyped->name);
  }
  if (const Expr expr = run_time_expr(value)) {
    return fail("expected {} at compile time, but {} is a run-time value", wanted, to_script(expr));
  }
  if (const auto* part = value.as<TileValue>()) {
    return fail("expected {}, but got the {} '{}'", wanted, value.type_name(), to_script(part->tile->region));
  }
  return fail("expected {}, but got {}", wanted, value.is_none() ? "None" : "a value of type " + value.type_name());
}

void Evaluator::warn(const Span& span, std::string_view message) {
  const std::string warning = format_message(span, "warning", message);
  if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
}

void Evaluator::charge(int64_t steps) {
  if (steps > kMostSteps - steps_) {
    throw LimitExceeded{fail("compile-time code took more than {} steps", kMostSteps)
                            .help("look for an endless loop, or a very large list or string")};
  }
  steps_ += steps;
}

Override<int> Evaluator::deeper() {
  charge(1);
  if (depth_ >= kMostDepth) {
    throw LimitExceeded{
        fail("compile-time code nests deeper than {} levels", kMostDepth).help("look for an endless recursion")};
  }
  return {depth_, depth_ + 1};
}

Value Evaluator::text(std::string content) {
  charge(std::ssize(content) / 32);
  auto* made = make<Text>();
  made->text = std::move(content);
  return made;
}

Value Evaluator::tuple(Values items) {
  charge(std::ssize(items));
  auto* made = make<Sequence>();
  made->items = std::move(items);
  return made;
}

Value Evaluator::list(Values items) {
  const Value made = tuple(std::move(items));
  made.as<Sequence>()->is_list = true;
  return made;
}

Value Evaluator::unknown(Diagnostic reason) {
  charge(100);
  auto* made = make<Unknown>();
  made->reason = std::move(reason);
  return made;
}

Value Evaluator::library(const std::string& path) {
  Value& entry = interned_["module " + path];
  if (entry.is_none()) {
    entry = make<Library>();
    entry.as<Library>()->path = path;
  }
  return entry;
}

Value Evaluator::builtin(const Native& native, const std::string& name) {
  Value& entry = interned_[name];
  if (entry.is_none()) {
    entry = make<Builtin>();
    entry.as<Builtin>()->native = &native;
    entry.as<Builtin>()->name = name;
  }
  return entry;
}

Value Evaluator::bound(const Value& callee, Values positional, NamedValues keywords) {
  auto* made = make<Partial>();
  made->callee = callee;
  made->positional = std::move(positional);
  made->keywords = std::move(keywords);
  return made;
}

Value Evaluator::record(const std::string& type, NamedValues members) {
  auto* made = make<Instance>();
  made->type = make<Class>();
  made->type->name = type;
  made->members = std::move(members);
  return made;
}

Evaluator::Measure Evaluator::measure(const Object& expr) {
  if (const auto known = measures_.find(expr.get()); known != measures_.end()) return known->second;
  Measure total;
  for_each_child(expr, [&](const Object& child) {
    const Measure part = measure(child);
    total = {total.nodes + part.nodes, std::max(total.depth, part.depth + 1)};
  });
  return measures_[expr.get()] = total;
}

Value Evaluator::device(const Expr& expr) {
  if (!expr) return {};
  auto* made = make<Device>();
  made->expr = expr;
  if (const Measure size = measure(expr); size.nodes > kMostExprNodes || size.depth > kMostExprDepth) {
    throw LimitExceeded{fail("this expression has more than {} terms or {} levels", kMostExprNodes, kMostExprDepth)
                            .help("inside a kernel or a T.macro, give its parts names")};
  }
  return made;
}

Value Evaluator::size(const Expr& expr) {
  return constant_of(expr) && is_signed_int(expr.dtype()) ? Value(*constant_of(expr)) : device(expr);
}

Value Evaluator::tile(const T::Tile& tile) {
  auto* made = make<TileValue>();
  made->tile = tile;
  return made;
}

Frame* Evaluator::child_frame(Frame* parent) {
  auto* made = make<Frame>();
  made->module = parent->module;
  made->text = parent->text;
  made->parent = parent;
  made->call_site = parent->call_site;
  made->callee = parent->callee;
  return made;
}

T::Builder& Evaluator::builder() {
  if (trace == nullptr)
    throw fail("this belongs in a kernel: a T.prim_func, a T.macro called from one, or an eager function");
  charge(4);
  trace->builder.set_span(here());
  return trace->builder;
}

bool Evaluator::truth(const Value& value) {
  if (const auto number = as_number(*this, value).real()) return *number != 0;
  if (const auto string = value.text()) return !string->empty();
  if (const auto* sequence = value.as<Sequence>()) return !sequence->items.empty();
  if (const auto* table = value.as<Table>()) return !table->entries.empty();
  if (value.is<Bounds>()) return !items(value).empty();
  if (const Expr expr = run_time_expr(value)) {
    throw fail("whether {} is true is known only at run time", to_script(expr))
        .help("only a kernel or a T.macro can branch on it; elsewhere use T.if_then_else, T.min or T.max");
  }
  if (value.is<Unknown>()) throw wrong_type(value, "a condition");
  return !value.is_none();
}

int64_t Evaluator::to_int(const Value& value) {
  const auto whole = as_number(*this, value).integer();
  if (!whole) throw wrong_type(value, "an integer");
  if (*whole != static_cast<int64_t>(*whole)) throw fail("{} does not fit in 64 bits", *whole);
  return static_cast<int64_t>(*whole);
}

double Evaluator::to_real(const Value& value) {
  const auto number = as_number(*this, value).real();
  if (!number) throw wrong_type(value, "a number");
  return *number;
}

std::string Evaluator::to_text(const Value& value) {
  if (!value.text()) throw wrong_type(value, "a string");
  return std::string(*value.text());
}

DType Evaluator::to_dtype(const Value& value) {
  const auto* type = value.as<Builtin>();
  if (type == nullptr && !value.text()) throw wrong_type(value, "a dtype");
  const std::string name = type != nullptr ? type->name : to_text(value);
  if (const auto dtype = parse_dtype(name)) return *dtype;
  std::vector<std::string> known;
  for (int i = static_cast<int>(DType::Bool); i <= static_cast<int>(DType::Float4E2M1); ++i)
    known.emplace_back(name_of(static_cast<DType>(i)));
  throw fail("Tilec has no dtype '{}'", name).help("the dtypes are " + join(known));
}

Expr Evaluator::to_expr(const Value& value) {
  if (const auto* known = value.as<Device>()) return known->expr;
  if (const auto* flag = value.plain<bool>()) return make_bool(*flag);
  if (const auto* number = value.plain<double>()) return *number;
  const auto whole = as_number(*this, value).integer();
  if (!whole) throw wrong_type(value, "a scalar");
  if (*whole > INT64_MAX && *whole <= UINT64_MAX) return make_int(DType::UInt64, static_cast<int64_t>(*whole));
  return to_int(value);
}

Exprs Evaluator::to_exprs(const Value& value) {
  if (!value.is<Sequence>()) return {to_expr(value)};
  Exprs exprs;
  for (const Value& item : items(value)) exprs.push_back(to_expr(item));
  return exprs;
}

Values Evaluator::items(const Value& value) {
  Values out;
  if (const auto* sequence = value.as<Sequence>()) {
    out = sequence->items;
  } else if (const auto* table = value.as<Table>()) {
    for (const auto& entry : table->entries) out.push_back(entry.first);
  } else if (const auto string = value.text()) {
    for (const char letter : *string) out.push_back(text({letter}));
  } else if (const auto* range = value.as<Bounds>(); range != nullptr && range->is_range) {
    const Int stop = to_int(range->stop);
    const Int step = to_int(range->step);
    for (Int at = to_int(range->start); step > 0 ? at < stop : at > stop; at += step) {
      charge(1);
      out.emplace_back(at);
    }
  } else if (const auto* instance = value.as<Instance>();
             instance != nullptr && instance->type->inherits("NamedTuple")) {
    for (const auto& member : instance->members) out.push_back(member.second);
  } else if (const auto* type = value.as<Class>(); type != nullptr && type->inherits("Enum")) {
    for (const auto& member : type->members) {
      if (member.second.is<Instance>()) out.push_back(member.second);
    }
  } else if (value.is<Construct>()) {
    throw fail("{} makes a run-time loop, which only a kernel or a T.macro can hold", value.type_name());
  } else {
    throw wrong_type(value, "something to iterate over");
  }
  charge(std::ssize(out) / 8);
  return out;
}

}  // namespace tilec::script
