// Calls, and the matching of arguments to parameters.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

using Kind = ast::Parameter::Kind;

/// A value for each parameter, in order.
Values match_parameters(Evaluator& ev, const Function& function, const Invocation& call) {
  const ast::Function& code = *function.code;
  NamedValues keywords = call.keywords;
  std::vector<std::string> names;
  Values values;
  auto next = call.positional.begin();
  for (const ast::Parameter& param : code.parameters) {
    names.push_back(param.name);
    const auto keyword = std::ranges::find(keywords, param.name, &NamedValues::value_type::first);
    if (param.kind == Kind::Rest) {
      values.push_back(ev.tuple(Values(std::exchange(next, call.positional.end()), call.positional.end())));
    } else if (param.kind == Kind::Keywords) {
      values.emplace_back(ev.make<Table>());
      for (const auto& [name, value] : std::exchange(keywords, {}))
        ev.insert(*values.back().as<Table>(), ev.text(name), value);
    } else if (param.kind == Kind::Positional && next != call.positional.end()) {
      if (keyword != keywords.end()) throw ev.fail("'{}' is given '{}' twice", code.name, param.name);
      values.push_back(*next++);
    } else if (keyword != keywords.end()) {
      values.push_back(keyword->second);
      keywords.erase(keyword);
    } else if (const Value* fallback = find_named(function.defaults, param.name)) {
      values.push_back(*fallback);
    } else {
      throw ev.fail("'{}' needs the argument '{}'", code.name, param.name);
    }
  }
  if (next != call.positional.end()) {
    throw ev.fail("'{}' takes {} positional arguments, not {}", code.name, next - call.positional.begin(),
                  call.positional.size());
  }
  if (!keywords.empty())
    throw ev.fail("'{}' has no argument '{}'{}", code.name, keywords[0].first, near_miss(keywords[0].first, names));
  return values;
}

void fill_record(Evaluator& ev, Instance& instance, const Invocation& call) {
  ast::Function code{.name = instance.type->name};
  Function constructor;
  constructor.code = &code;
  for (const std::string& field : instance.type->fields) {
    code.parameters.push_back({.name = field});
    const Value* given = instance.type->find(field);
    if (given != nullptr && given->type_name() == "dataclasses.Field") {
      const NamedValues& options = given->as<Instance>()->members;
      given = find_named(options, "default");
      if (const Value* factory = find_named(options, "default_factory")) {
        constructor.defaults.emplace_back(field, ev.call(*factory));
      } else if (given == nullptr && find_named(options, "init") != nullptr) {
        constructor.defaults.emplace_back(field, Value());
      }
    }
    if (given != nullptr) constructor.defaults.emplace_back(field, *given);
  }
  const Values values = match_parameters(ev, constructor, call);
  for (size_t i = 0; i < values.size(); ++i) instance.members.emplace_back(code.parameters[i].name, values[i]);
}

Value instantiate(Evaluator& ev, Class& type, Invocation call) {
  if (type.inherits("Enum") && call.positional.size() == 1) {
    for (const Value& member : ev.items(&type)) {
      if (member.same_as(call.positional[0]) || ev.equal(ev.attribute(member, "value"), call.positional[0]))
        return member;
    }
    throw ev.raised("ValueError", fmt::format("{} is not a {}", ev.repr(call.positional[0]), type.name));
  }
  auto* instance = ev.make<Instance>();
  instance->type = &type;
  if (type.inherits("Exception")) instance->members.emplace_back("args", ev.tuple(call.positional));
  if (type.find("__init__") != nullptr) {
    ev.invoke(ev.attribute(instance, "__init__"), std::move(call));
  } else if (type.is_record) {
    fill_record(ev, *instance, call);
    if (type.find("__post_init__") != nullptr) ev.call_method(instance, "__post_init__");
  }
  return instance;
}

Value convert(Evaluator& ev, DType dtype, const Invocation& call) {
  if (call.positional.empty()) return ev.device(Var(call.target.empty() ? "size" : call.target, dtype, ev.here()));
  if (call.positional.size() > 1) throw ev.fail("T.{} takes one argument", name_of(dtype));
  Value value = call.positional[0];
  if (value.text()) value = ev.call(*builtin_name(ev, "float"), {value});
  if (const auto* number = value.plain<double>()) return ev.device(make_float(dtype, *number));
  return ev.device(cast(dtype, ev.to_expr(value), ev.here()));
}

Value call_function(Evaluator& ev, const Function& function, const Invocation& call) {
  const ast::Function& code = *function.code;
  if (function.role == Function::Role::Jit && is_eager(code))
    return ev.unknown(ev.fail("the kernel '{}' cannot be run at compile time", code.name));
  Values values = match_parameters(ev, function, call);
  Frame* callee = ev.function_frame(function);
  const bool is_inner_call = ev.frame != nullptr && ev.frame->module->is_library;
  callee->result_name = is_inner_call ? ev.frame->result_name : call.target;
  if (function.role == Function::Role::Macro) {
    callee->is_traced = true;
    callee->first_block = ev.builder().current_block();
    for (size_t i = 0; i < values.size(); ++i) values[i] = macro_argument(ev, code.parameters[i], values[i]);
  }
  for (size_t i = 0; i < values.size(); ++i) callee->names[code.parameters[i].name] = {values[i]};
  if (code.is_generator) callee->yielded = ev.list({}).as<Sequence>();
  {
    const Evaluator::Entered entered(ev, callee);
    if (code.result != nullptr) callee->result = ev.eval(*code.result);
    ev.exec(code.body);
  }
  if (code.is_generator) return callee->yielded;
  return function.role == Function::Role::Jit ? with_jit_options(ev, callee->result, function.jit_options)
                                              : callee->result;
}

}  // namespace

Arguments::Arguments(Evaluator& evaluator, const Builtin& function, const Invocation& call)
    : callee(function.name), evaluator_(evaluator), target_(call.target) {
  std::vector<size_t> required;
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
      named_.emplace_back(word.substr(0, word.find('?')),
                          next != call.positional.end() ? std::optional(*next++) : std::nullopt);
    }
  }
  if (next != call.positional.end()) {
    throw evaluator.fail("{} takes at most {} positional arguments, not {}", callee, named_.size(),
                         call.positional.size());
  }
  for (const auto& [name, value] : call.keywords) {
    const auto slot = std::ranges::find(named_, name, &decltype(named_)::value_type::first);
    if (slot != named_.end()) {
      if (std::exchange(slot->second, value)) throw evaluator.fail("{} is given '{}' twice", callee, name);
    } else if (takes_keywords) {
      extra.emplace_back(name, value);
    } else {
      std::vector<std::string> names;
      names.reserve(named_.size());
      for (const auto& entry : named_) names.emplace_back(entry.first);
      throw evaluator.fail("{} has no argument '{}'{}", callee, name, near_miss(name, names))
          .help("its arguments are: " + join(names));
    }
  }
  for (const size_t index : required) {
    if (!named_[index].second) throw evaluator.fail("{} needs the argument '{}'", callee, named_[index].first);
  }
}

Value Arguments::operator[](std::string_view name) const {
  const auto slot = std::ranges::find(named_, name, &decltype(named_)::value_type::first);
  return slot != named_.end() ? slot->second.value_or(Value()) : Value();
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
  if (const auto* part = (*this)[name].as<TileValue>()) return *part->tile;
  const auto* element = (*this)[name].as<Device>();
  if (element != nullptr && element->place) return *element->place;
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
  if (const auto* function = callee.as<Function>()) return call_function(*this, *function, call);
  if (const auto* native = callee.as<Builtin>()) return native->native->run(*this, Arguments(*this, *native, call));
  if (const auto* dtype = callee.plain<DType>()) return convert(*this, *dtype, call);
  if (auto* type = callee.as<Class>()) return instantiate(*this, *type, std::move(call));
  if (callee.is<Instance>()) return invoke(attribute(callee, "__call__"), std::move(call));
  if (const auto* partial = callee.as<Partial>()) {
    call.positional.insert(call.positional.begin(), partial->positional.begin(), partial->positional.end());
    for (const auto& [name, value] : partial->keywords) {
      if (find_named(call.keywords, name) == nullptr) call.keywords.emplace_back(name, value);
    }
    return invoke(partial->callee, std::move(call));
  }
  if (callee.is<Unknown>() && frame->open_tries == 0) return callee;
  if (callee.is<TracedKernel>()) return unknown(fail("a kernel cannot be run at compile time"));
  if (const auto* name = callee.as<Library>()) return unknown(fail("Tilec cannot evaluate '{}'", name->path));
  throw wrong_type(callee, "something to call");
}

Frame* Evaluator::function_frame(const Function& function) {
  Frame* made = child_frame(function.closure);
  made->function = &function;
  made->call_site = here();
  made->callee = function.code->name;
  return made;
}

Value Evaluator::make_function(const ast::Function& code) {
  auto* function = make<Function>();
  function->code = &code;
  function->owner = frame->defined_class;
  function->closure = frame->defined_class != nullptr ? frame->parent : frame;
  for (const ast::Parameter& param : code.parameters) {
    if (param.default_value != nullptr)
      function->defaults.emplace_back(param.name, eval_or_unknown(*param.default_value));
  }
  return function;
}

// A decorator that Tilec cannot evaluate, such as a tuner's, leaves the function as it is.
Value Evaluator::decorate(const ast::Stmt& definition, Value value) {
  for (auto at = definition.decorators.rbegin(); at != definition.decorators.rend(); ++at) {
    if (last_name(**at) == "autotune") continue;
    const Value decorator = eval(**at);
    place = (*at)->place;
    if (!decorator.is<Unknown>()) {
      value = call(decorator, {value});
    } else if (last_name(**at) == "prim_func" || last_name(**at) == "macro") {
      return decorator;
    }
  }
  return value;
}

}  // namespace tilec::script
