// Classes and attributes.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

/// A member of `type` as it is seen through `base`, which is the class or an instance.
Value through(Evaluator& ev, const Value& member, const Value& base, Class* type) {
  const auto* function = member.as<Function>();
  if (function == nullptr || function->method == Function::Method::Static) return member;
  if (function->method == Function::Method::OfClass) return ev.bound(member, {type});
  if (!base.is<Instance>()) return member;
  return function->method == Function::Method::Property ? ev.call(member, {base}) : ev.bound(member, {base});
}

std::optional<Value> instance_attribute(Evaluator& ev, Instance& instance, const std::string& name) {
  // What super() gives stands for another object, and has only the ancestors of the calling method's class.
  if (const Value* self = find_named(instance.members, "super of")) {
    if (const Value* member = instance.type->find(name)) return through(ev, *member, *self, instance.type);
    static constexpr Native kEmptyInit{"object.__init__", "* **", [](Evaluator&, Args) { return Value(); }};
    return name == "__init__" ? std::optional(ev.builtin(kEmptyInit, "object.__init__")) : std::nullopt;
  }
  if (const Value* own = find_named(instance.members, name)) return *own;
  if (const Value* member = instance.type->find(name)) return through(ev, *member, &instance, instance.type);
  return name == "__class__" ? std::optional<Value>(instance.type) : std::nullopt;
}

void inherit(Evaluator& ev, Class& type, const Value& base) {
  const auto add = [](auto& into, const auto& items) {
    for (const auto& item : items) {
      if (std::ranges::count(into, item) == 0) into.push_back(item);
    }
  };
  if (const auto* parent = base.as<Class>()) {
    ev.charge(std::ssize(parent->ancestors) * std::ssize(parent->ancestors) / 16);
    type.ancestors.push_back(parent);
    type.lineage.push_back(parent->name);
    add(type.ancestors, parent->ancestors);
    add(type.lineage, parent->lineage);
    add(type.fields, parent->fields);
    type.is_record = type.is_record || parent->is_record;
  } else if (const auto* provided = base.as<Library>()) {
    type.lineage.push_back(provided->path.substr(provided->path.rfind('.') + 1));
    if (provided->path.starts_with("enum.")) type.lineage.emplace_back("Enum");
    type.is_record = type.is_record || type.inherits("NamedTuple");
  } else if (const auto* native = base.as<Builtin>()) {
    type.lineage.push_back(native->name);
    if (native->name.ends_with("Error")) type.lineage.emplace_back("Exception");
  }
}

void make_enumerators(Evaluator& ev, Class& type) {
  int count = 0;
  for (auto& [name, member] : type.members) {
    if (member.is<Function>() || name.starts_with('_')) continue;
    auto* enumerator = ev.make<Instance>();
    enumerator->type = &type;
    ++count;
    enumerator->members = {{"name", ev.text(name)}, {"value", member.is_none() ? Value(count) : member}};
    member = enumerator;
  }
}

}  // namespace

Value Evaluator::make_class(const ast::Stmt& stmt) {
  auto* type = make<Class>();
  type->name = stmt.name;
  for (const ast::Expr* base : stmt.items) {
    if (base->kind != ast::ExprKind::Keyword) inherit(*this, *type, eval_or_unknown(*base));
  }
  const Entered entered(*this, child_frame(frame));
  frame->defined_class = type;
  exec(stmt.body);
  if (type->inherits("Enum")) make_enumerators(*this, *type);
  return type;
}

std::optional<Value> Evaluator::find_attribute(const Value& base, const std::string& name) {
  if (base.is<Unknown>()) return base;
  if (const auto* provided = base.as<Library>()) return library_attribute(*this, provided->path, name);
  if (auto* module = base.as<ScriptModule>()) return module_attribute(*module, name);
  if (auto* instance = base.as<Instance>()) return instance_attribute(*this, *instance, name);
  if (auto* type = base.as<Class>()) {
    if (name == "__name__") return text(type->name);
    return type->find(name) != nullptr ? std::optional(through(*this, *type->find(name), base, type)) : std::nullopt;
  }
  if (const auto* function = base.as<Function>(); function != nullptr && name == "__name__")
    return text(function->code->name);
  if (const auto* native = base.as<Builtin>()) {
    return name == "__name__" ? text(native->name) : builtin_name(*this, native->name + '.' + name);
  }
  if (const auto* bounds = base.as<Bounds>();
      bounds != nullptr && (name == "start" || name == "stop" || name == "step")) {
    return name == "start" ? bounds->start : name == "stop" ? bounds->stop : bounds->step;
  }
  if (const auto found = kernel_attribute(*this, base, name)) return found;
  return method_of(*this, base, name);
}

Value Evaluator::attribute(const Value& base, const std::string& name) {
  if (const auto found = find_attribute(base, name)) return *found;
  if (const auto* provided = base.as<Library>()) {
    // Host code and tables may mention a name that the chosen kernel never uses.
    if (const auto dialect = dialect_of(provided->path)) return unknown(missing_name(*this, *dialect, name));
    return unknown(fail("Tilec cannot evaluate '{}.{}'", provided->path, name)
                       .help("no Python runs here; pass the value that the kernel needs with -D"));
  }
  if (base.is<Untyped>()) return unknown(wrong_type(base, "a tensor"));
  std::vector<std::string> names;
  if (const auto* instance = base.as<Instance>()) {
    for (const auto& member : instance->members) names.push_back(member.first);
  }
  const auto* module = base.as<ScriptModule>();
  const std::string owner =
      module != nullptr ? fmt::format("the module '{}'", module->name) : "a value of type " + base.type_name();
  throw raised("AttributeError", fmt::format("{} has no attribute '{}'{}", owner, name, near_miss(name, names)));
}

void Evaluator::set_attribute(const Value& base, const std::string& name, const Value& value) {
  if (auto* instance = base.as<Instance>()) return set_named(instance->members, name, value);
  if (auto* type = base.as<Class>()) return set_named(type->members, name, value);
  if (auto* module = base.as<ScriptModule>()) return set_named(module->assigned, name, value);
  const bool is_host_object = base.is<Unknown>() || base.is<Library>() || base.is<Function>();
  if (!is_host_object) throw fail("cannot set an attribute of a value of type {}", base.type_name());
}

bool Evaluator::is_instance(const Value& value, const Value& type) {
  const auto level = deeper();
  if (value.is<Unknown>()) throw wrong_type(value, "a value");
  if (type.is<Sequence>())
    return std::ranges::any_of(items(type), [&](const Value& one) { return is_instance(value, one); });
  if (type.is<Unknown>()) return false;
  std::string name;
  if (const auto* own = type.as<Class>()) name = own->name;
  if (const auto* native = type.as<Builtin>()) name = native->name;
  if (const auto* provided = type.as<Library>()) name = provided->path;
  if (name.empty()) throw wrong_type(type, "a class");
  name.erase(0, name.rfind('.') + 1);
  if (const auto* instance = value.as<Instance>()) return instance->type->inherits(name) || name == "object";
  if (const auto* scalar = value.as<Device>()) {
    return name == "PrimExpr" || (name == "Var" && scalar->expr.as<VarNode>() != nullptr) ||
           (name == "IntImm" && constant_of(scalar->expr));
  }
  if (value.type_name() == "buffer") return name == "Buffer" || name == "Tensor";
  if (value.plain<DType>() != nullptr) return name == "dtype" || name == "DataType" || name == "str";
  return name == value.type_name() || name == "object" || (name == "int" && value.integer());
}

}  // namespace tilec::script
