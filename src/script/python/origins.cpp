#include "src/script/python/origins.h"

namespace tilec::script {
namespace {

Values values_of(const NamedValues& named) {
  Values values;
  for (const auto& entry : named) values.push_back(entry.second);
  return values;
}

/// Of a list, a tuple, a dict, a set or a slice.
Values contents_of(const Value& value) {
  if (const auto* sequence = value.as<Sequence>()) return sequence->items;
  if (const auto* bounds = value.as<Bounds>()) return {bounds->start, bounds->stop, bounds->step};
  Values contents;
  if (const auto* table = value.as<Table>()) {
    for (const auto& [key, item] : table->entries) contents.insert(contents.end(), {key, item});
  }
  return contents;
}

bool is_container(const Value& value) { return value.is<Sequence>() || value.is<Table>() || value.is<Bounds>(); }
bool is_callback(const Value& value) { return value.is<Function>() || value.is<Partial>(); }

/// Whether a script library defines it. Such a function changes no list or dict of the file's.
bool is_of_language(const Function& function) {
  return function.closure->module->is_library && !function.closure->module->name.empty();
}

bool is_library(const Value& value, std::string_view path) {
  return value.is<Library>() && value.as<Library>()->path == path;
}

/// Every argument together.
Origins all_of(const PossibleCall& call) {
  Origins all = call.spread;
  for (const Origins& argument : call.positional) merge(all, argument);
  for (const auto& argument : call.keywords) merge(all, argument.second);
  return all;
}

}  // namespace

bool is_plain_throughout(Evaluator& ev, const Value& value) {
  std::set<Thing*> seen;
  for (Values waiting{value}; !waiting.empty();) {
    const Value next = waiting.back();
    waiting.pop_back();
    ev.charge(1);
    if (!next.is<Thing>() || next.is<Text>() || next.is<Unknown>() || !seen.insert(next.as<Thing>()).second) continue;
    if (!is_container(next)) return false;
    std::ranges::copy(contents_of(next), std::back_inserter(waiting));
  }
  return true;
}

PossibleEffects::PossibleEffects(Evaluator& evaluator)
    : ev_(evaluator), unknown_(evaluator.make<Unknown>()), reader_(evaluator.make<Unknown>()) {
  reader_->only_reads = true;
}

void PossibleEffects::blame(std::function<Value()> make_poison) {
  make_poison_ = std::move(make_poison);
  poison_.reset();
}

const Value& PossibleEffects::poison() {
  if (!poison_) poison_ = make_poison_();
  return *poison_;
}

Origins PossibleEffects::origins_of(const Value& value) {
  if (const auto* unknown = value.as<Unknown>()) return {{unknown->only_reads ? reader_ : unknown_}};
  if (!value.is<Thing>() || value.is<Text>() || value.is<Device>() || value.is<TileValue>()) return {};
  return {{value.as<Thing>()}};
}

Origins PossibleEffects::inside_new(const Origins& origins) const {
  Origins wrapped = anything();
  for (const Origin& origin : origins) wrapped.insert({origin.thing, !Value(origin.thing).is<Unknown>()});
  return wrapped;
}

void PossibleEffects::poison_binding(Frame& owner, std::string_view name) {
  const std::optional<Value> old = owner.entry(name).value;
  if (old && old->is<Unknown>() && !old->as<Unknown>()->only_reads) return;
  ev_.store(owner, name, poison());
  // The name may still stand for it.
  if (old) escape(origins_of(*old));
}

void PossibleEffects::escape_module(ScriptModule& module, bool with_bindings) {
  if (module.is_library) return;
  std::vector<std::string> names;
  Origins values;
  for (const auto& [name, binding] : module.frame->names) {
    if (!binding.value) continue;
    names.push_back(name);
    merge(values, origins_of(*binding.value));
  }
  ev_.charge(std::ssize(names));
  module.frame->is_watched = true;
  if (with_bindings && lost_modules_.insert(&module).second) module.star_sources.push_back(poison());
  for (const std::string& name : with_bindings ? names : std::vector<std::string>())
    poison_binding(*module.frame, name);
  escape(values);
}

/// The methods of a class may be called, and what it holds is within reach of its objects.
void PossibleEffects::expose(Class& type, Values& further) {
  for (Class* ancestor : type.order) {
    exposed_.insert(ancestor);
    ancestor->is_watched = true;
    for (const Value& member : values_of(ancestor->members)) {
      auto* method = member.as<Function>();
      if (method != nullptr && method->method == Function::Method::OfClass) {
        escape(call({{method}}, {.positional = {{{&type}}}, .spread = anything()}));
      } else {
        further.push_back(member);
      }
    }
  }
}

void PossibleEffects::expose_again() {
  Values further;
  for (Class* type : std::set(exposed_)) expose(*type, further);
  for (const Value& member : further) escape(origins_of(member));
}

void PossibleEffects::escape_thing(Thing& thing, Values& further) {
  const Value value(&thing);
  const auto add = [&](const Values& values) { std::ranges::copy(values, std::back_inserter(further)); };
  const auto* sequence = value.as<Sequence>();
  auto* instance = value.as<Instance>();
  auto* type = value.as<Class>();
  auto* iterator = value.as<Iterator>();
  const bool can_change =
      (sequence != nullptr && sequence->is_list) || (value.is<Table>() && !value.as<Table>()->is_frozen) ||
      (instance != nullptr && !instance->type->is_frozen && instance->type->family != Class::Family::Enum) ||
      (type != nullptr && type->family == Class::Family::Plain) || iterator != nullptr;
  if (!can_change && !escaped_.insert(&thing).second) return;
  add(contents_of(value));
  if (const auto* view = value.as<DictView>()) add({view->table});
  if (const auto* parents = value.as<Parents>()) add({parents->self});
  if (const auto* partial = value.as<Partial>()) {
    add({partial->callee});
    add(partial->positional);
    add(values_of(partial->keywords));
  }
  if (auto* function = value.as<Function>(); function != nullptr && !is_of_language(*function)) {
    add(values_of(function->members));
    escape(follow(*function, nullptr));
  }
  if (auto* module = value.as<ScriptModule>()) escape_module(*module, true);
  if (is_library(value, "sys.modules")) escape(items_of({{&thing}}));
  if (can_change) thing.poison = poison().as<Thing>();
  if (instance != nullptr) add(values_of(instance->members));
  if (Class* own = instance != nullptr ? instance->type : sequence != nullptr ? sequence->type : type)
    expose(*own, further);
  if (iterator != nullptr) {
    add(iterator->sources);
    if (iterator->frame != nullptr) follow_rest(*iterator);
  }
}

void PossibleEffects::escape(const Origins& origins) {
  const auto level = ev_.deeper();
  Values waiting;
  for (const Origin& origin : origins) waiting.emplace_back(origin.thing);
  while (!waiting.empty()) {
    const Value next = waiting.back();
    waiting.pop_back();
    if (!next.is<Thing>() || next.is<Unknown>() || next.is<Text>()) continue;
    ev_.charge(1);
    escape_thing(*next.as<Thing>(), waiting);
  }
}

void PossibleEffects::change(const Origins& origins) {
  for (const Origin& origin : origins) {
    if (!origin.is_inside) escape({origin});
  }
}

void PossibleEffects::touch(const Origins& origins) {
  for (const Origin& origin : origins) {
    const Value value(origin.thing);
    if (value.is<Iterator>()) escape({origin});
    const auto* instance = value.as<Instance>();
    for (const Class* type : instance != nullptr ? instance->type->order : std::vector<Class*>()) {
      for (const auto& [name, member] : NamedValues(type->members)) {
        auto* method = member.as<Function>();
        const bool is_operator = is_special_name(name) && !name.ends_with("init__") && name != "__call__";
        if (method == nullptr || !is_operator || method->closure->module->is_library) continue;
        escape(call({{method}}, {.positional = {{{origin.thing}}}, .spread = anything()}));
      }
    }
  }
}

Origins PossibleEffects::items_of(const Origins& origins) {
  touch(origins);
  Origins items;
  for (const Origin& origin : origins) {
    const Value value =
        Value(origin.thing).is<DictView>() ? Value(origin.thing).as<DictView>()->table : Value(origin.thing);
    if (origin.is_inside) {
      merge(items, {origin, {origin.thing}});
    } else if (is_container(value)) {
      value.as<Thing>()->is_watched = true;
      const Values contents = contents_of(value);
      ev_.charge(std::ssize(contents) / 4);
      Origins own;
      for (const Value& item : contents) merge(own, origins_of(item));
      merge(items, own);
      if (Value(origin.thing).is<DictView>()) merge(items, inside_new(own));
    } else if (const auto* type = value.as<Class>()) {
      for (const Value& member : type->enumerators) merge(items, origins_of(member));
      items.insert(origin);
    } else if (is_library(value, "sys.modules")) {
      for (const auto& entry : ev_.modules()) items.insert({entry.second});
    } else if (value.is<Builtin>() || value.is<Library>() || value.is<Unknown>()) {
      merge(items, origins_of(value));
    } else {
      merge(items, anything());
    }
  }
  return items;
}

Origins PossibleEffects::all_classes(const Origins& objects) {
  Origins classes;
  for (const Origin& origin : objects) {
    if (const auto* instance = Value(origin.thing).as<Instance>()) classes.insert({instance->type});
    if (!Value(origin.thing).is<Unknown>()) continue;
    for (Class* type : exposed_) classes.insert({type});
  }
  return classes;
}

Origins PossibleEffects::bound_member(const Value& member, Thing* self, Class* type) {
  auto* function = member.as<Function>();
  if (self != nullptr && may_be_method(member)) escape({{self}});
  if (function == nullptr || function->method == Function::Method::Static) return origins_of(member);
  if (function->method == Function::Method::OfClass) self = type;
  if (self == nullptr) return {{function}};
  if (function->method == Function::Method::CachedProperty) {
    escape({{self}});
    return anything();
  }
  if (function->method == Function::Method::Property) return call({{function}}, {.positional = {{{self}}}});
  Value& bound = bound_[{self, function}];
  if (bound.is_none()) bound = ev_.bound(function, {self});
  return origins_of(bound);
}

Origins PossibleEffects::attribute_of(Thing& thing, std::string_view name) {
  const Value value(&thing);
  if (const auto* unknown = value.as<Unknown>()) {
    if (name == "__class__") return all_classes({{&thing}});
    return {{unknown->only_reads && name != "shuffle" ? reader_ : unknown_}};
  }
  if (is_library(value, "sys.modules")) return inside_new(items_of({{&thing}}));
  thing.is_watched = true;
  if (auto* provided = value.as<Library>()) {
    const auto found = library_attribute(ev_, *provided, name);
    return found ? origins_of(*found) : Origins{{only_reads(*provided) ? reader_ : unknown_}};
  }
  if (auto* module = value.as<ScriptModule>(); module != nullptr && name != "__dict__") {
    module->frame->entry(name).is_watched = true;
    const auto found = ev_.global(*module, name);
    return found ? origins_of(*found) : anything();
  }
  if (name == "__name__" || name == "__qualname__" || name == "__doc__") return {};
  if (name == "__class__") return all_classes({{&thing}});
  auto* instance = value.as<Instance>();
  auto* function = value.as<Function>();
  const NamedValues* members = instance != nullptr   ? &instance->members
                               : function != nullptr ? &function->members
                                                     : nullptr;
  Origins found;
  if (const Value* own = members != nullptr ? find_named(*members, name) : nullptr) found = origins_of(*own);
  if (Class* type = instance != nullptr    ? instance->type
                    : value.is<Sequence>() ? value.as<Sequence>()->type
                                           : value.as<Class>()) {
    for (Class* ancestor : type->order) ancestor->is_watched = true;
    if (const auto member = type->find(name)) {
      merge(found, bound_member(*member, value.is<Class>() ? nullptr : &thing, type));
      return found;
    }
    if (value.is<Sequence>()) return inside_new(items_of({{&thing}}));
  }
  if (members != nullptr && find_named(*members, name) != nullptr) return found;
  if (const auto method = method_of(ev_, value, name)) {
    Value& bound = bound_[{&thing, method->as<Partial>()->callee.as<Thing>()}];
    if (bound.is_none()) bound = *method;
    return origins_of(bound);
  }
  // Of a function, this may be `compile` or `__wrapped__`; of anything else, a method that changes it.
  if (function != nullptr && !is_special_name(name)) return {{function}};
  if (!value.is<Builtin>()) escape({{&thing}});
  return anything();
}

Origins PossibleEffects::attribute_of(const Origins& origins, std::string_view name) {
  Origins found;
  for (const Origin& origin : origins)
    merge(found, origin.is_inside ? Origins{origin, {origin.thing}, {unknown_}} : attribute_of(*origin.thing, name));
  return found;
}

void PossibleEffects::set_attribute(const Origins& origins, std::string_view name) {
  for (const Origin& origin : origins) {
    const Value value(origin.thing);
    auto* provided = value.as<Library>();
    auto* function = value.as<Function>();
    if (origin.is_inside) continue;
    if (auto* module = value.as<ScriptModule>()) {
      poison_binding(*module->frame, name);
      module->frame->entry(name).is_watched = true;
    } else if (provided != nullptr || function != nullptr) {
      escape(attribute_of(*origin.thing, name));
      set_named(provided != nullptr ? provided->members : function->members, name, poison());
    } else if (!value.is<Unknown>()) {
      escape({origin});
      origin.thing->poison = poison().as<Thing>();
    }
  }
}

Origins PossibleEffects::call_native(const Builtin& function, const PossibleCall& arguments) {
  const Origins all = all_of(arguments);
  const Reach reach = function.native->reach;
  if (function.name == "type" && arguments.positional.size() == 1) return all_classes(all);
  if (reach == Reach::Names && (function.name != "vars" || arguments.positional.empty())) lose_variables(function.name);
  if (reach >= Reach::Takes || function.name == "type") {
    escape(all);
    return anything();
  }
  const Origins items = items_of(all);
  touch(items);
  for (const Origin& origin : all) {
    if (is_callback(origin.thing)) escape({origin});
  }
  if (reach == Reach::Reads) return anything();
  Origins result = arguments.spread;
  for (size_t i = 0; i < arguments.positional.size(); ++i) {
    merge(result, items_of(arguments.positional[i]));
    const bool is_choice = arguments.positional.size() > 1 && (i > 0 || !arguments.is_method);
    if (reach == Reach::Picks && is_choice) merge(result, arguments.positional[i]);
  }
  for (const auto& [name, argument] : arguments.keywords) merge(result, argument);
  const auto is_key = [](const auto& keyword) { return keyword.first == "key"; };
  if (std::ranges::any_of(arguments.keywords, is_key) || !arguments.spread.empty()) escape(result);
  const Origins holder = inside_new(result);
  if (reach == Reach::Parts) return holder;
  merge(result, holder);
  return result;
}

Origins PossibleEffects::call_one(Thing& callee, const PossibleCall& arguments) {
  const Value value(&callee);
  if (auto* function = value.as<Function>()) {
    if (!is_of_language(*function)) return follow(*function, &arguments);
    for (const Origin& origin : all_of(arguments)) {
      if (is_callback(origin.thing) || Value(origin.thing).is<Instance>()) escape({origin});
    }
    return anything();
  }
  if (const auto* native = value.as<Builtin>()) return call_native(*native, arguments);
  if (const auto* partial = value.as<Partial>()) {
    PossibleCall whole{.keywords = arguments.keywords, .spread = arguments.spread, .is_method = true};
    for (const Value& argument : partial->positional) whole.positional.push_back(origins_of(argument));
    whole.positional.insert(whole.positional.end(), arguments.positional.begin(), arguments.positional.end());
    for (const auto& [name, argument] : partial->keywords) whole.keywords.emplace_back(name, origins_of(argument));
    return call(origins_of(partial->callee), whole);
  }
  if (value.is<Instance>()) return call(attribute_of(callee, "__call__"), arguments);
  if (is_container(value)) return {};
  Origins given = all_of(arguments);
  const auto is_plain = [&](const Origin& origin) { return is_plain_throughout(ev_, origin.thing); };
  if (&callee == reader_ && std::ranges::all_of(given, is_plain))
    return {{given.contains({unknown_}) ? unknown_ : reader_}};
  if (auto* type = value.as<Class>()) {
    Values further;
    expose(*type, further);
    for (const Value& member : further) merge(given, origins_of(member));
  }
  escape(given);
  return anything();
}

Origins PossibleEffects::call(const Origins& callees, const PossibleCall& arguments) {
  const auto level = ev_.deeper();
  Origins results;
  for (const Origin& callee : callees)
    merge(results, callee.is_inside ? Origins{callee, {callee.thing}} : call_one(*callee.thing, arguments));
  // Even a method of a string gives something new.
  if (results.empty()) results = anything();
  return results;
}

}  // namespace tilec::script
