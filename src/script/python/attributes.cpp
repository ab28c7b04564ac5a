// Reading and setting attributes.

#include "src/script/kernel/trace.h"
#include "src/script/python/classes.h"
#include "src/script/python/unseen.h"

namespace tilec::script {
namespace {

using Family = Class::Family;
using Method = Function::Method;

/// The attributes of Python's numbers, strings, lists, tuples, dicts and sets, apart from the special ones.
constexpr std::string_view kPlainAttributes =
    " add append as_integer_ratio bit_count bit_length capitalize casefold center clear conjugate copy count "
    "denominator"
    " difference difference_update discard encode endswith expandtabs extend find format format_map from_bytes fromhex"
    " fromkeys get hex imag index insert intersection intersection_update is_integer isalnum isalpha isascii isdecimal"
    " isdigit isdisjoint isidentifier islower isnumeric isprintable isspace issubset issuperset istitle isupper items "
    "join"
    " keys ljust lower lstrip maketrans numerator partition pop popitem real remove removeprefix removesuffix replace"
    " reverse rfind rindex rjust rpartition rsplit rstrip setdefault sort split splitlines startswith strip swapcase"
    " symmetric_difference symmetric_difference_update title to_bytes translate union update upper values zfill ";

Diagnostic not_known(Evaluator& ev, const Value& base, std::string_view name) {
  std::vector<std::string> names;
  for (const auto& member : base.is<Instance>() ? base.as<Instance>()->members : NamedValues())
    names.push_back(member.first);
  return ev.fail("Tilec knows no attribute '{}' of a value of type {}{}", name, base.type_name(),
                 near_miss(name, names));
}

/// A member of `type` as it is seen through `base`, which is the class or one of its objects.
Value through(Evaluator& ev, const Value& member, const Value& base, Class* type, std::string_view name) {
  auto* function = member.as<Function>();
  if (!base.is<Class>() && may_be_method(member)) ev.unseen->hand_over({base}, member);
  if (function == nullptr) return member;
  if (function->method == Method::OfClass) return ev.bound(member, {type});
  if (function->method == Method::Static || (base.is<Class>() && function->method == Method::Bound)) return member;
  if (function->method == Method::Bound) return ev.bound(member, {base});
  if (base.is<Class>()) throw ev.fail("Tilec cannot evaluate a property of a class without an object");
  const Value value = ev.call(member, {base});
  if (function->method == Method::CachedProperty)
    set_named(ev.require<Instance>(base, "an object").members, name, value);
  return value;
}

bool is_property(const std::optional<Value>& member) {
  return member && member->is<Function>() && member->as<Function>()->method == Method::Property;
}

/// For a name that neither the object nor its classes bind.
std::optional<Value> inherited_from_library(Evaluator& ev, const Value& base, const Class& type,
                                            std::string_view name) {
  if (const auto method = method_of(ev, base, name)) return method;
  const bool is_hidden = is_special_name(name) || (base.is<Class>() && (name == "mro" || name == "register"));
  const bool may_be_mixed_in = kPlainAttributes.find(fmt::format(" {} ", name)) != std::string_view::npos;
  const bool has_known_bases =
      type.family == Family::Plain || ((type.family == Family::Enum || type.family == Family::NamedTuple) &&
                                       !name.starts_with('_') && !may_be_mixed_in && name != "name" && name != "value");
  if (is_hidden || !has_known_bases || type.find("__slots__")) throw not_known(ev, base, name);
  return std::nullopt;
}

std::optional<Value> object_attribute(Evaluator& ev, const Value& base, Class& type, std::string_view name) {
  if (name == "__class__") return &type;
  const std::optional<Value> member = type.find(name);
  const auto* instance = base.as<Instance>();
  const Value* own = instance != nullptr && !is_property(member) ? find_named(instance->members, name) : nullptr;
  if (own != nullptr) return *own;
  if (!member) return inherited_from_library(ev, base, type, name);
  try {
    return through(ev, *member, base, &type, name);
  } catch (const Raised& raised) {
    // To `hasattr`, an AttributeError inside a property would mean that there is none.
    if (ev.is_instance(raised.exception, exception_class(ev, "AttributeError"))) throw Diagnostic(raised);
    throw;
  }
}

std::optional<Value> class_attribute(Evaluator& ev, Class& type, std::string_view name) {
  if (name == "__name__" || (name == "__qualname__" && !type.is_nested)) return ev.text(type.name);
  const std::optional<Value> member = type.find(name);
  return member ? through(ev, *member, &type, &type, name) : inherited_from_library(ev, &type, type, name);
}

Value initialise_base(Evaluator& ev, Args args) {
  const Instance& self = ev.require<Instance>(args["self"], "an object");
  if (self.type->family == Family::Exception) set_own_attribute(ev, args["self"], "args", ev.tuple(args.rest));
  if (self.type->family != Family::Exception && !args.rest.empty()) throw ev.fail("object.__init__ takes no arguments");
  return {};
}

Value parent_attribute(Evaluator& ev, const Parents& parents, std::string_view name) {
  if (const auto member = parents.type->find(name, parents.first))
    return through(ev, *member, parents.self, parents.type, name);
  static constexpr Native kInitialise{"object.__init__", "self *", initialise_base, Reach::Takes};
  if (name != "__init__") throw ev.fail("Tilec finds no '{}' in the bases of '{}'", name, parents.type->name);
  return ev.bound(ev.builtin(kInitialise, "object.__init__"), {parents.self});
}

std::optional<Value> module_attribute(Evaluator& ev, ScriptModule& module, std::string_view name) {
  if (const auto found = ev.global(module, name)) return found;
  // Any other part of the program may have imported a module of the package.
  if (const auto inner = ev.module_inside(module, name)) return inner;
  if (is_special_name(name) || module.is_running || ev.global(module, "__getattr__"))
    throw not_known(ev, &module, name);
  return std::nullopt;
}

Value attribute_of_unknown(Evaluator& ev, const Value& base, std::string_view name) {
  const Value value = ev.operate_on(base);
  // The one function of NumPy's and PyTorch's that changes a list.
  return name == "shuffle" ? ev.unknown(*value.as<Unknown>()->reason) : value;
}

}  // namespace

std::optional<Value> Evaluator::special_method(const Value& object, std::string_view name) {
  const auto* instance = object.as<Instance>();
  const auto member = instance != nullptr ? instance->type->find(name) : std::nullopt;
  return member ? std::optional(through(*this, *member, object, instance->type, name)) : std::nullopt;
}

std::optional<Value> Evaluator::find_attribute(const Value& base, std::string_view name) {
  if (base.is<Unknown>()) throw wrong_type(base, "a value");
  if (base.is<Foreign>()) {
    const Values found = items(host->ask("find_attribute", {base, text(name)}));
    return found.empty() ? std::nullopt : std::optional(found[0]);
  }
  if (auto* provided = base.as<Library>()) {
    const auto found = library_attribute(*this, *provided, name);
    if (found || dialect_of(provided->path)) return found;
    throw wrong_type(unknown_attribute(*this, *provided, name), "a value");
  }
  if (auto* module = base.as<ScriptModule>()) return module_attribute(*this, *module, name);
  if (const auto* instance = base.as<Instance>()) return object_attribute(*this, base, *instance->type, name);
  if (auto* type = base.as<Class>()) return class_attribute(*this, *type, name);
  if (const auto* parents = base.as<Parents>()) return parent_attribute(*this, *parents, name);
  if (const auto* sequence = base.as<Sequence>(); sequence != nullptr && sequence->type != nullptr)
    return object_attribute(*this, base, *sequence->type, name);
  if (const auto* function = base.as<Function>()) {
    if (const Value* own = find_named(function->members, name)) return *own;
    if (name == "__name__") return text(function->code->name);
  }
  if (const auto* native = base.as<Builtin>()) {
    if (name == "__name__") return text(native->name.substr(native->name.rfind('.') + 1));
    if (const auto found = builtin_name(*this, fmt::format("{}.{}", native->name, name))) return found;
  }
  if (const auto* bounds = base.as<Bounds>();
      bounds != nullptr && (name == "start" || name == "stop" || name == "step"))
    return name == "start" ? bounds->start : name == "stop" ? bounds->stop : bounds->step;
  if (const auto method = method_of(*this, base, name)) return method;
  const bool may_be_plain =
      is_special_name(name) || kPlainAttributes.find(fmt::format(" {} ", name)) != std::string_view::npos;
  if (is_plain_data(base) && !may_be_plain) return std::nullopt;
  if (const auto found = kernel_attribute(*this, base, name)) return found;
  if (base.is<Device>() || base.is<TileValue>()) return std::nullopt;
  if (base.is<Untyped>()) throw wrong_type(base, "a tensor");
  if (host != nullptr && (is_plain_data(base) || base.type_name() == "dtype"))
    return host->ask("get_attribute", {base, text(name)});
  throw not_known(*this, base, name);
}

Value Evaluator::attribute(const Value& base, std::string_view name) {
  if (base.is<Unknown>()) return attribute_of_unknown(*this, base, name);
  if (auto* foreign = base.as<Foreign>()) {
    const Native* method = find_method(foreign->type.substr(foreign->type.rfind(' ') + 1), name);
    if (method != nullptr && method->reach == Reach::Takes) changing(*foreign);
    return host->ask("get_attribute", {base, text(name)});
  }
  if (auto* provided = base.as<Library>()) {
    // Host code and tables may mention a name that the chosen kernel never uses.
    const auto found = library_attribute(*this, *provided, name);
    const Value value = found ? *found : unknown_attribute(*this, *provided, name);
    if (!found && open_tries > 0) throw wrong_type(value, "a value");
    return value;
  }
  if (const auto found = find_attribute(base, name)) return *found;
  // TileLang's sizes are constant expressions where Tilec's are ints, which therefore stand in for those.
  if (const auto found = base.real() ? kernel_attribute(*this, base, name) : std::nullopt) {
    if (open_tries > 0) throw not_known(*this, base, name);
    return *found;
  }
  std::vector<std::string> names;
  for (const auto& member : base.is<Instance>() ? base.as<Instance>()->members : NamedValues())
    names.push_back(member.first);
  const auto* module = base.as<ScriptModule>();
  const std::string owner =
      module != nullptr ? fmt::format("the module '{}'", module->name) : "a value of type " + base.type_name();
  throw raised("AttributeError", fmt::format("{} has no attribute '{}'{}", owner, name, near_miss(name, names)));
}

void set_own_attribute(Evaluator& ev, const Value& object, std::string_view name, const Value& value) {
  Instance& instance = ev.require<Instance>(object, "an object");
  const std::optional<Value> member = instance.type->find(name);
  if (member && may_be_method(*member)) throw ev.wrong_type(*member, "a value");
  const auto slots = instance.type->find("__slots__");
  const bool has_slot =
      !slots || (slots->is<Sequence>() && ev.truth(ev.compare(ast::Operator::In, ev.text(name), *slots)));
  if (is_property(member) || is_special_name(name) || !has_slot || instance.type->family == Family::Enum ||
      instance.type->name == "object")
    throw ev.fail("Tilec cannot set '{}' of this '{}'", name, instance.type->name);
  ev.changing(instance);
  ev.charge(std::ssize(instance.members) / 16);
  set_named(instance.members, name, value);
}

void Evaluator::set_attribute(const Value& base, std::string_view name, const Value& value) {
  if (const auto* instance = base.as<Instance>()) {
    if (std::ranges::any_of(instance->type->order, &Class::is_frozen))
      throw fail("a '{}' is frozen", instance->type->name);
    return set_own_attribute(*this, base, name, value);
  }
  if (auto* foreign = base.as<Foreign>()) {
    changing(*foreign);
    host->ask("set_attribute", {base, text(name), value});
    return;
  }
  if (auto* module = base.as<ScriptModule>()) {
    if (trace == nullptr || note_rebinding_in_kernel(*this, *module->frame, name, value))
      store(*module->frame, name, value);
    return;
  }
  if (base.is<Unknown>() && may_skip()) return unseen->hand_over({value}, unknown(*base.as<Unknown>()->reason));
  auto* type = base.as<Class>();
  auto* function = base.as<Function>();
  NamedValues* members = base.is<Library>() ? &base.as<Library>()->members : nullptr;
  if (type != nullptr && type->family == Family::Plain && !is_special_name(name)) members = &type->members;
  if (function != nullptr && (!is_special_name(name) || name == "__name__" || name == "__doc__"))
    members = &function->members;
  if (members == nullptr) throw wrong_type(base, fmt::format("something whose '{}' Tilec can set", name));
  changing(*base.as<Thing>());
  set_named(*members, name, value);
}

}  // namespace tilec::script
