// Messages, limits, and the making and converting of values.

#include "src/script/python/evaluator.h"

#include <numeric>

#include "src/script/kernel/vectors.h"
#include "src/script/python/unseen.h"
#include "tilec/ir/printer.h"
#include "tilec/support/file_store.h"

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

/// Adds the note unless the report already shows its line.
Diagnostic with_note(Diagnostic report, const Span& span, std::string text) {
  const auto is_there = [&](const Span& shown) { return shown.line() == span.line() && shown.file() == span.file(); };
  if (span && !is_there(report.span()) && std::ranges::none_of(report.notes(), is_there, &Diagnostic::Note::span))
    report.note(span, std::move(text));
  return report;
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

Expr run_time_expr(const Value& value) {
  const auto* device = value.as<Device>();
  return device != nullptr && !scalar_of(device->expr) ? device->expr : Expr();
}

Value as_number(const Value& value) {
  const auto known = value.is<Device>() ? scalar_of(value.as<Device>()->expr) : std::nullopt;
  if (!known) return value;
  if (is_float(known->dtype)) return known->as_double();
  return is_unsigned_int(known->dtype) ? Value(Int{known->bits}) : Value(known->as_int());
}

bool is_plain_data(const Value& value) {
  if (!value.is<Thing>()) return value.plain<DType>() == nullptr;
  if (value.is<Text>()) return true;
  return value.is<Table>() || (value.is<Sequence>() && value.as<Sequence>()->type == nullptr);
}

bool may_be_method(const Value& member) { return member.is<Unknown>() && !member.as<Unknown>()->only_reads; }

bool is_special_name(std::string_view name) { return name.starts_with("__") && name.ends_with("__"); }

DType literal_type_among(std::span<const Value> values) {
  const auto is_wide = [](const Value& value) {
    if (const auto* scalar = value.as<Device>()) return lane_type(scalar->expr.dtype()) == DType::Float64;
    if (const auto* part = value.as<TileValue>()) return lane_type(part->tile->buffer()->dtype) == DType::Float64;
    return value.text() == "float64" || value.text() == "double";
  };
  return std::ranges::any_of(values, is_wide) ? DType::Float64 : DType::Float32;
}

const Native* find_native(std::span<const Native> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &Native::name);
  return found != table.end() ? &*found : nullptr;
}

Evaluator::Evaluator(const LoadOptions& load_options)
    : options(load_options),
      unseen(std::make_unique<Unseen>(*this)),
      files_(options.files ? options.files : std::make_shared<FileStore>()) {}

Evaluator::~Evaluator() = default;

Span Evaluator::span_of(ast::Place where) const {
  if (frame == nullptr || where.line == 0) return {};
  if (frame->module->is_library) return frame->call_site;
  const Span span = (frame->text != nullptr ? *frame->text : *frame->module->tree).span(where);
  return frame->call_site ? span.called_from(frame->call_site, frame->callee) : span;
}

Diagnostic Evaluator::wrong_type(const Value& value, std::string_view wanted) const {
  if (const auto* unknown = value.as<Unknown>()) {
    last_needed_ = unknown;
    return with_note(*unknown->reason, here(), "its value is needed here");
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

Value Evaluator::poison_for(const Diagnostic& failure) {
  // A chain of unknown values is told by its start, the first statement that it held up, and its last use.
  const bool is_known = last_needed_ != nullptr && last_needed_->reason->message() == failure.message() &&
                        last_needed_->reason->span().line() == failure.span().line();
  Diagnostic reason = is_known ? *last_needed_->reason : failure;
  if (reason.notes().size() < 2)
    reason = with_note(
        reason, here(),
        "so this cannot be evaluated, and what it may change is unknown (python -m tilec runs all of Python)");
  return unknown(std::move(reason.locate(here())));
}

Value Evaluator::operate_on(const Value& unknown) {
  if (open_tries > 0) throw wrong_type(unknown, "a value");
  unseen->hand_over({}, unknown);
  const Unknown& known = *unknown.as<Unknown>();
  return known.dtype_name.empty() ? unknown : this->unknown(*known.reason);
}

void Evaluator::warn(const Span& span, std::string_view message) {
  const std::string warning = format_message(span, "warning", message);
  charge(std::ssize(warnings));
  if (std::ranges::count(warnings, warning) == 0) warnings.push_back(warning);
}

void Evaluator::exceed_steps() const {
  throw LimitExceeded{fail("compile-time code took more than {} steps", steps_each_)
                          .help("look for an endless loop, or a very large list or string")};
}

void Evaluator::changing(Thing& thing) {
  if (thing.is_watched) unseen->note_change(true);
  if (trace != nullptr) note_change_in_kernel(*this, thing);
}

Override<int> Evaluator::deeper() {
  charge(1);
  if (depth_ >= kMostDepth) {
    throw LimitExceeded{
        fail("compile-time code nests deeper than {} levels", kMostDepth).help("look for an endless recursion")};
  }
  return {depth_, depth_ + 1};
}

Value Evaluator::text(std::string_view content) {
  charge(std::ssize(content) / 32);
  auto* made = make<Text>();
  made->text = content;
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
  charge(20);
  auto* made = make<Unknown>();
  made->reason = std::move(reason);
  return made;
}

Value Evaluator::interned(const std::string& key, FunctionRef<Value()> make) {
  const auto found = interned_.find(key);
  return found != interned_.end() ? found->second : interned_.emplace(key, make()).first->second;
}

Value Evaluator::library(const std::string& path) {
  return interned("module " + path, [&] {
    auto* made = make<Library>();
    made->path = path;
    return made;
  });
}

Value Evaluator::builtin(const Native& native, const std::string& name) {
  return interned(name, [&] {
    auto* made = make<Builtin>();
    made->native = &native;
    made->name = name;
    return made;
  });
}

Value Evaluator::bound(const Value& callee, Values positional, NamedValues keywords) {
  auto* made = make<Partial>();
  made->callee = callee;
  made->positional = std::move(positional);
  made->keywords = std::move(keywords);
  return made;
}

Class* Evaluator::new_class(std::string_view name, Class::Family family) {
  auto* made = make<Class>();
  made->name = name;
  made->order = {made};
  made->family = family;
  return made;
}

Value Evaluator::record(const std::string& type, NamedValues members) {
  auto* made = make<Instance>();
  made->type = interned("class " + type, [&] { return new_class(type, Class::Family::Record); }).as<Class>();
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

Value Evaluator::sizes(const Exprs& exprs) {
  Values items;
  for (const Expr& expr : exprs) items.push_back(size(expr));
  return list(items);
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

std::string Evaluator::way_to_give(std::string_view name) const {
  return fmt::format("{}{}=...", host != nullptr ? "the keyword " : "-D ", name);
}

bool Evaluator::truth(const Value& value) {
  if (value.is<Foreign>()) return truth(host->ask("truth", {value}));
  if (const auto method = special_method(value, "__bool__")) {
    const Value answer = call(*method);
    if (answer.plain<bool>() == nullptr) throw wrong_type(answer, "a bool from __bool__");
    return *answer.plain<bool>();
  }
  if (special_method(value, "__len__")) return length(value) > 0;
  if (const auto number = as_number(value).real()) return *number != 0;
  if (const auto string = value.text()) return !string->empty();
  const bool is_range = value.is<Bounds>() && value.as<Bounds>()->is_range;
  if (value.is<Sequence>() || value.is<Table>() || value.is<DictView>() || is_range) return length(value) > 0;
  if (const Expr expr = run_time_expr(value)) {
    throw fail("whether {} is true is known only at run time", to_script(expr))
        .help("only a kernel or a T.macro can branch on it; elsewhere use T.if_then_else, T.min or T.max");
  }
  if (value.is<Unknown>() || value.is<Hash>()) throw wrong_type(value, "a condition");
  return !value.is_none();
}

int64_t Evaluator::to_int(const Value& value) {
  const auto whole = as_number(value.is<Foreign>() ? plain(value) : value).integer();
  if (!whole) throw wrong_type(value, "an integer");
  if (*whole != static_cast<int64_t>(*whole)) throw fail("{} does not fit in 64 bits", *whole);
  return static_cast<int64_t>(*whole);
}

double Evaluator::to_real(const Value& value) {
  const auto number = as_number(value).real();
  if (!number) throw wrong_type(value, "a number");
  return *number;
}

std::string Evaluator::to_text(const Value& value) {
  if (!value.text()) throw wrong_type(value, "a string");
  return std::string(*value.text());
}

std::string Evaluator::to_ascii(const Value& value) {
  std::string string = to_text(value);
  if (std::ranges::any_of(string, [](char letter) { return (letter & 0x80) != 0; }))
    throw fail("Tilec works on the single characters of ASCII text only");
  return string;
}

DType Evaluator::to_dtype(const Value& value) {
  const DType dtype = to_element_type(value);
  if (is_vector(dtype)) throw fail("this takes the dtype of a scalar, not {}", name_of(dtype));
  return dtype;
}

DType Evaluator::to_element_type(const Value& value) {
  const auto* type = value.as<Builtin>();
  if (type == nullptr && !value.text()) throw wrong_type(value, "a dtype");
  const std::string name = type != nullptr ? type->name : to_text(value);
  if (const auto dtype = parse_dtype(name)) return *dtype;
  std::vector<std::string> known;
  for (int i = static_cast<int>(DType::Bool); i <= static_cast<int>(kLastDType); ++i)
    known.emplace_back(name_of(static_cast<DType>(i)));
  throw fail("Tilec has no dtype '{}'", name).help("the dtypes are " + join(known));
}

Expr Evaluator::to_expr(const Value& given) {
  const Value value = given.is<Foreign>() ? plain(given) : given;
  if (const auto* known = value.as<Device>()) {
    if (known->literals.empty() || literal_type != DType::Float64) return known->expr;
    Expr exact = make_float(DType::Float64, known->literals[0]);
    for (const double literal : std::span(known->literals).subspan(1))
      exact = if_then_else(tilec::equal(known->expr, literal), make_float(DType::Float64, literal), exact);
    return exact;
  }
  if (const auto* flag = value.plain<bool>()) return make_bool(*flag);
  if (const auto* number = value.plain<double>()) return make_float(literal_type, *number);
  if (is_short_row(value)) return read_row(*this, value);
  const auto whole = value.integer();
  if (!whole) throw wrong_type(value, "a scalar");
  if (*whole > INT64_MAX && *whole <= UINT64_MAX) return make_int(DType::UInt64, static_cast<int64_t>(*whole));
  return to_int(value);
}

Expr Evaluator::to_expr_for(DType element, const Value& value) {
  const DType dtype = lane_type(element);
  // A literal is rounded once. One that becomes an integer keeps all its digits until then.
  const bool is_direct = value.plain<double>() != nullptr && is_float(dtype) && !is_four_bit(dtype);
  const bool is_exact = dtype == DType::Float64 || (value.plain<double>() != nullptr && is_int(dtype));
  const Override<DType> type(literal_type, is_direct ? dtype : is_exact ? DType::Float64 : DType::Float32);
  return to_expr(value);
}

Exprs Evaluator::to_exprs(const Value& given) {
  const Value value = plain(given);
  if (!value.is<Sequence>()) return {to_expr(value)};
  Exprs exprs;
  for (const Value& item : items(value)) exprs.push_back(to_expr(item));
  return exprs;
}

}  // namespace tilec::script
