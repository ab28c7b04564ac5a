// Calls, and the matching of arguments to parameters.

#include "src/script/kernel/vectors.h"
#include "src/script/python/origins.h"
#include "src/script/python/unseen.h"

namespace tilec::script {
namespace {

using Kind = ast::Parameter::Kind;

/// A value for each parameter, in order.
Values match_parameters(Evaluator& ev, const Function& function, const Invocation& call) {
  const ast::Function& code = *function.code;
  NamedValues keywords = call.keywords;
  Values values;
  auto next = call.positional.begin();
  ev.charge(std::ssize(code.parameters) * (1 + std::ssize(keywords) + std::ssize(function.defaults)) / 64);
  for (const ast::Parameter& param : code.parameters) {
    const auto keyword = param.kind == Kind::PositionalOnly
                             ? keywords.end()
                             : std::ranges::find(keywords, param.name, &NamedValues::value_type::first);
    if (param.kind == Kind::Rest) {
      values.push_back(ev.tuple(Values(std::exchange(next, call.positional.end()), call.positional.end())));
    } else if (param.kind == Kind::Keywords) {
      values.emplace_back(ev.make<Table>());
      for (const auto& [name, value] : std::exchange(keywords, {}))
        ev.insert(*values.back().as<Table>(), ev.text(name), value);
    } else if (param.kind <= Kind::Positional && next != call.positional.end()) {
      if (keyword != keywords.end())
        throw ev.raised("TypeError", fmt::format("'{}' is given '{}' twice", code.name, param.name));
      values.push_back(*next++);
    } else if (keyword != keywords.end()) {
      values.push_back(keyword->second);
      keywords.erase(keyword);
    } else if (const Value* fallback = find_named(function.defaults, param.name)) {
      values.push_back(*fallback);
    } else {
      throw ev.raised("TypeError", fmt::format("'{}' needs the argument '{}'", code.name, param.name));
    }
  }
  if (next != call.positional.end()) {
    throw ev.raised("TypeError", fmt::format("'{}' takes {} positional arguments, not {}", code.name,
                                             next - call.positional.begin(), call.positional.size()));
  }
  if (keywords.empty()) return values;
  std::vector<std::string> names;
  for (const ast::Parameter& param : code.parameters) names.emplace_back(param.name);
  throw ev.raised("TypeError", fmt::format("'{}' has no argument '{}'{}", code.name, keywords[0].first,
                                           near_miss(keywords[0].first, names)));
}

Values all_arguments(const Invocation& call) {
  Values all = call.positional;
  for (const auto& keyword : call.keywords) all.push_back(keyword.second);
  return all;
}

/// A call that Tilec does not make. The Unknown `why` stands for its result.
Value call_unseen(Evaluator& ev, const Value& why, const Values& given) {
  // In a kernel, it may have been meant to compute something.
  if (!ev.may_skip()) throw ev.wrong_type(why, "something to call");
  // What a library makes of a function, as torch.compile does, can do whatever that function does.
  const auto is_data = [&](const Value& value) { return is_plain_throughout(ev, value) && !may_be_method(value); };
  const bool is_code = why.as<Unknown>()->only_reads && !std::ranges::all_of(given, is_data);
  ev.unseen->hand_over(given, why);
  return is_code ? ev.unknown(*why.as<Unknown>()->reason) : ev.operate_on(why);
}

/// The Unknown for the result of running a kernel, which changes no Python object.
Value kernel_run(Evaluator& ev) {
  const Value why = ev.unknown(ev.fail("a kernel cannot be run at compile time"));
  why.as<Unknown>()->only_reads = true;
  return why;
}

Value convert(Evaluator& ev, DType dtype, const Invocation& call) {
  if (call.positional.empty()) {
    const Value variable = ev.device(Var(call.target.empty() ? "size" : call.target, dtype, ev.here()));
    variable.as<Device>()->is_unbound = true;
    return variable;
  }
  if (is_vector(dtype)) return ev.device(construct_vector(ev, dtype, call.positional));
  if (call.positional.size() > 1) throw ev.fail("T.{} takes one argument", name_of(dtype));
  Value value = call.positional[0];
  if (value.text()) value = ev.call(*builtin_name(ev, "float"), {value});
  if (const auto* number = value.plain<double>()) return ev.device(make_float(dtype, *number));
  const Expr given = ev.to_expr_for(dtype, value);
  return ev.device(cast(vector_of(dtype, lane_count(given.dtype())), given, ev.here()));
}

Value call_function(Evaluator& ev, Function& function, const Invocation& call) {
  const ast::Function& code = *function.code;
  if (code.is_async) throw ev.fail("Tilec cannot evaluate an async function");
  if (function.role == Function::Role::Jit && is_eager(code)) {
    const Value why = kernel_run(ev);
    if (ev.may_skip()) ev.unseen->skip_call(function, call, why);
    return call_unseen(ev, why, {});
  }
  Values values = match_parameters(ev, function, call);
  Frame* callee = ev.child_frame(function.closure);
  callee->function = &function;
  callee->call_site = ev.here();
  callee->callee = code.name;
  const bool is_inner_call = ev.frame != nullptr && ev.frame->module->is_library;
  callee->result_name = is_inner_call ? ev.frame->result_name : call.target;
  if (function.role == Function::Role::Macro) {
    callee->is_traced = true;
    ev.builder();
    for (size_t i = 0; i < values.size(); ++i) values[i] = macro_argument(ev, code.parameters[i], values[i]);
  }
  for (size_t i = 0; i < values.size(); ++i) ev.store(*callee, code.parameters[i].name, values[i]);
  if (code.is_generator) return generator(ev, callee);
  {
    const Evaluator::Entered entered(ev, callee);
    if (code.result != nullptr) callee->result = ev.eval_or_skip(*code.result);
    ev.exec(code.body);
  }
  return function.role == Function::Role::Jit ? with_jit_options(ev, callee->result, function.jit_options)
                                              : callee->result;
}

bool can_change(const Value& value) {
  const auto* sequence = value.as<Sequence>();
  if (sequence != nullptr) return sequence->is_list || std::ranges::any_of(sequence->items, can_change);
  return value.is<Table>() || value.is<Iterator>() || (value.is<Instance>() && !value.as<Instance>()->type->is_frozen);
}

Value call_with_memo(Evaluator& ev, Function& function, const Invocation& call) {
  Memo& memo = *function.memo;
  Values parts = call.positional;
  for (const auto& [name, value] : call.keywords) parts.insert(parts.end(), {&memo, ev.text(name), value});
  const Value key = ev.tuple(parts);
  if (const Value* known = ev.find(*memo.results, key)) {
    const Values& entry = known->as<Sequence>()->items;
    if (std::ranges::equal(entry[0].as<Sequence>()->items, parts, {}, &Value::type_name, &Value::type_name) &&
        memo.results->entries.size() <= memo.capacity &&
        !(memo.doubted_at && memo.capacity != SIZE_MAX && can_change(entry[1])))
      return entry[1];
    throw ev.fail("Tilec cannot tell whether the cache of '{}' holds a result for these arguments",
                  function.code->name);
  }
  const bool is_stale = memo.doubted_at && *memo.doubted_at != ev.unseen->changes();
  const Value result = call_function(ev, function, call);
  if (memo.doubted_at) {
    const Value why =
        ev.unknown(ev.fail("code that Tilec did not run may have filled the cache of '{}'", function.code->name));
    if (is_stale || can_change(result)) return call_unseen(ev, why, {result});
    ev.unseen->hand_over({}, why);
  }
  const Override<Trace*> untraced(ev.trace, nullptr);
  ev.changing(*memo.results);
  ev.insert(*memo.results, key, ev.tuple({key, result}));
  return result;
}

Value call_native(Evaluator& ev, const Builtin& function, const Invocation& call) {
  const bool is_of_language = function.name.starts_with("T.");
  const Override<DType> literals(ev.literal_type,
                                 is_of_language ? literal_type_among(all_arguments(call)) : DType::Float32);
  return function.native->run(ev, Arguments(ev, function, call));
}

/// The decorators of a tuner, whose work a kernel's arguments make needless.
bool is_tuner(Evaluator& ev, const ast::Expr& decorator) {
  if (decorator.kind != ast::ExprKind::Call || last_name(decorator) != "autotune") return false;
  const Value callee = ev.eval(*decorator.items[0]);
  return callee.is<Builtin>() && callee.as<Builtin>()->name == "tilelang.autotune";
}

}  // namespace

Arguments::Arguments(Evaluator& evaluator, const Builtin& function, const Invocation& call)
    : callee(function.name), evaluator_(evaluator), target_(call.target) {
  std::vector<size_t> required;
  std::vector<std::pair<std::string_view, std::string_view>> other_names;
  bool takes_keywords = false;
  auto next = call.positional.begin();
  for (std::string_view words = function.native->signature; !words.empty();) {
    const std::string_view word = words.substr(0, words.find(' '));
    words.remove_prefix(std::min(word.size() + 1, words.size()));
    if (word == "*") {
      rest.assign(std::exchange(next, call.positional.end()), call.positional.end());
    } else if (word == "**") {
      takes_keywords = true;
    } else {
      if (!word.ends_with('?')) required.push_back(named_.size());
      const std::string_view names = word.substr(0, word.find('?'));
      const size_t bar = names.find('|');
      if (bar != names.npos) other_names.emplace_back(names.substr(bar + 1), names.substr(0, bar));
      named_.emplace_back(names.substr(0, bar), next != call.positional.end() ? std::optional(*next++) : std::nullopt);
    }
  }
  if (next != call.positional.end()) {
    throw evaluator.fail("{} takes at most {} positional arguments, not {}", callee, named_.size(),
                         call.positional.size());
  }
  for (const auto& [name, value] : call.keywords) {
    const auto other = std::ranges::find(other_names, name, &decltype(other_names)::value_type::first);
    const auto slot = std::ranges::find(named_, other != other_names.end() ? other->second : std::string_view(name),
                                        &decltype(named_)::value_type::first);
    if (slot != named_.end()) {
      if (std::exchange(slot->second, value)) throw evaluator.fail("{} is given '{}' twice", callee, name);
    } else if (takes_keywords) {
      extra.emplace_back(name, value);
    } else {
      std::vector<std::string> names;
      names.reserve(named_.size());
      for (const auto& entry : named_) names.emplace_back(entry.first);
      Diagnostic mistake = evaluator.fail("{} has no argument '{}'{}", callee, name, near_miss(name, names));
      mistake.help("its arguments are: " + join(names));
      if (callee.starts_with("T.")) throw_as(evaluator, "TypeError", mistake);
      throw std::move(mistake);
    }
  }
  for (const size_t index : required) {
    if (!named_[index].second) throw evaluator.fail("{} needs the argument '{}'", callee, named_[index].first);
  }
  // TileLang's options may also stand among the annotations, whose other entries are hints.
  const auto* annotations = (*this)["annotations"].as<Table>();
  for (size_t n = 0; annotations != nullptr && n < annotations->entries.size(); ++n) {
    const auto& [key, value] = annotations->entries[n];
    const auto slot = std::ranges::find(named_, key.text().value_or(""), &decltype(named_)::value_type::first);
    if (slot != named_.end()) slot->second = value;
  }
}

Value Arguments::operator[](std::string_view name) const {
  const auto slot = std::ranges::find(named_, name, &decltype(named_)::value_type::first);
  return slot != named_.end() ? slot->second.value_or(Value()) : Value();
}

bool Arguments::is_given(std::string_view name) const {
  const auto slot = std::ranges::find(named_, name, &decltype(named_)::value_type::first);
  return slot != named_.end() && slot->second.has_value();
}

Diagnostic Arguments::wrong(std::string_view name, std::string_view wanted) const {
  return evaluator_.wrong_type((*this)[name], fmt::format("{} for '{}' of {}", wanted, name, callee));
}

int64_t Arguments::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  return !has(name) && otherwise ? *otherwise : evaluator_.to_int((*this)[name]);
}

bool Arguments::flag(std::string_view name, bool otherwise) const {
  return has(name) ? evaluator_.truth((*this)[name]) : otherwise;
}

std::string Arguments::text(std::string_view name, std::optional<std::string_view> otherwise) const {
  if (!has(name) && otherwise) return std::string(*otherwise);
  if (!(*this)[name].text()) throw wrong(name, "a string");
  return std::string(*(*this)[name].text());
}

DType Arguments::dtype(std::string_view name, std::optional<DType> otherwise) const {
  return !has(name) && otherwise ? *otherwise : evaluator_.to_dtype((*this)[name]);
}

Expr Arguments::expr(std::string_view name) const { return evaluator_.to_expr((*this)[name]); }

T::Tile Arguments::tile(std::string_view name) const {
  constexpr std::string_view kTakeVectors[] = {"copy",    "fill",       "clear",      "view",
                                               "reshape", "address_of", "access_ptr", "print"};
  const auto suits = [&](const T::Tile& tile) {
    return !is_vector(tile.buffer()->dtype) || std::ranges::count(kTakeVectors, short_name()) > 0;
  };
  if (const auto* part = (*this)[name].as<TileValue>()) {
    if (suits(*part->tile)) return *part->tile;
    throw evaluator_.fail("'{}' holds vectors, on which this operation does not work", part->tile->buffer()->name)
        .help("give it a T.view under the dtype of a lane");
  }
  const auto* element = (*this)[name].as<Device>();
  if (element != nullptr && element->place)
    return suits(*element->place) ? *element->place : as_row_of_lanes(evaluator_, *element->place);
  if (const auto* address = element != nullptr ? element->expr.as<Address>() : nullptr)
    return T::at(address->buffer, {address->indices.begin(), address->indices.end()});
  if (element != nullptr)
    throw evaluator_.fail("'{}' of {} must be a buffer, a region or an element, not a computed value", name, callee);
  throw wrong(name, "a buffer, a region or an element");
}

Buffer Arguments::buffer(std::string_view name) const {
  const T::Tile part = tile(name);
  if (part.kind != T::Tile::Kind::Whole) throw wrong(name, "a whole buffer");
  return part.buffer();
}

Value Evaluator::invoke(const Value& callee, Invocation call) {
  const auto level = deeper();
  if (const auto result = host != nullptr ? call_in_host(*this, callee, call) : std::nullopt) return *result;
  if (auto* function = callee.as<Function>())
    return (function->memo != nullptr ? call_with_memo : call_function)(*this, *function, call);
  if (const auto* native = callee.as<Builtin>()) return call_native(*this, *native, call);
  if (const auto* dtype = callee.plain<DType>()) return convert(*this, *dtype, call);
  if (auto* type = callee.as<Class>()) return instantiate(*this, *type, std::move(call));
  if (const auto method = special_method(callee, "__call__")) return invoke(*method, std::move(call));
  if (const auto* partial = callee.as<Partial>()) {
    call.positional.insert(call.positional.begin(), partial->positional.begin(), partial->positional.end());
    NamedValues keywords = partial->keywords;
    for (const auto& [name, value] : call.keywords) set_named(keywords, name, value);
    call.keywords = std::move(keywords);
    return invoke(partial->callee, std::move(call));
  }
  if (callee.is<Unknown>()) return call_unseen(*this, callee, all_arguments(call));
  if (callee.is<TracedKernel>()) return call_unseen(*this, kernel_run(*this), all_arguments(call));
  if (const auto* name = callee.as<Library>()) {
    const Value why = unknown(fail("Tilec cannot evaluate '{}'", name->path));
    why.as<Unknown>()->only_reads = only_reads(*name);
    return call_unseen(*this, why, all_arguments(call));
  }
  if (is_plain_data(callee)) throw raised("TypeError", fmt::format("a {} cannot be called", callee.type_name()));
  throw wrong_type(callee, "something to call");
}

Value Evaluator::make_function(const ast::Function& code) {
  auto* function = make<Function>();
  function->code = &code;
  function->owner = frame->defined_class;
  function->closure = frame->defined_class != nullptr ? frame->parent : frame;
  for (const ast::Parameter& param : code.parameters) {
    if (param.default_value != nullptr) function->defaults.emplace_back(param.name, eval_or_skip(*param.default_value));
  }
  return function;
}

void Evaluator::define(const ast::Stmt& definition) {
  std::vector<std::pair<Value, ast::Place>> decorators;
  for (const ast::Expr* decorator : definition.decorators) {
    if (!is_tuner(*this, *decorator)) decorators.emplace_back(eval_or_skip(*decorator), decorator->place);
  }
  place = definition.place;
  Value value = definition.function != nullptr ? make_function(*definition.function) : make_class(definition);
  if (auto* function = value.as<Function>()) keep_annotations(*this, *function);
  for (; !decorators.empty(); decorators.pop_back()) {
    place = decorators.back().second;
    value = call(decorators.back().first, {value});
  }
  place = definition.place;
  bind(definition.name, value);
}

}  // namespace tilec::script
