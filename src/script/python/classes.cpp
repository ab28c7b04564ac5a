// Making classes and their objects, and telling what a value is an instance of.

#include "src/script/python/classes.h"

namespace tilec::script {
namespace {

using Family = Class::Family;

/// These change how every use of a class or of its objects works.
constexpr std::string_view kRefusedMembers[] = {
    "__class__", "__class_getitem__", "__del__",          "__delattr__",       "__delete__",
    "__get__",   "__getattr__",       "__getattribute__", "__init_subclass__", "__new__",
    "__set__",   "__set_name__",      "__setattr__",      "__subclasshook__"};

/// Python's C3 order.
void order_ancestors(Evaluator& ev, Class& type, const std::vector<Class*>& bases) {
  std::vector<std::span<Class* const>> lists;
  lists.reserve(bases.size() + 1);
  for (const Class* base : bases) lists.emplace_back(base->order);
  lists.emplace_back(bases);
  while (std::erase_if(lists, [](const auto& list) { return list.empty(); }), !lists.empty()) {
    const auto is_free = [&](const auto& candidate) {
      return std::ranges::none_of(lists, [&](const auto& list) {
        ev.charge(1 + std::ssize(list) / 16);
        return std::ranges::count(list.subspan(1), candidate[0]) > 0;
      });
    };
    const auto chosen = std::ranges::find_if(lists, is_free);
    if (chosen == lists.end()) throw ev.raised("TypeError", "these bases have no consistent order");
    type.order.push_back((*chosen)[0]);
    for (auto& list : lists) list = list.subspan(list[0] == type.order.back() ? 1 : 0);
  }
}

void join_family(Evaluator& ev, Class& type, Family family) {
  if (family != Family::Plain && type.family != Family::Plain && type.family != family)
    throw ev.fail("Tilec cannot combine these bases");
  if (family != Family::Plain) type.family = family;
}

void add_library_base(Evaluator& ev, Class& type, const Value& base) {
  const std::string name = base.is<Library>()   ? base.as<Library>()->path
                           : base.is<Builtin>() ? base.as<Builtin>()->name
                                                : "";
  constexpr std::string_view kKnown[] = {"abc.ABC",      "enum.Enum",      "enum.IntEnum",
                                         "enum.StrEnum", "typing.Generic", "typing.NamedTuple",
                                         "int",          "object",         "str"};
  if (std::ranges::count(kKnown, name) == 0) throw ev.wrong_type(base, "a base class that Tilec can evaluate");
  type.library_bases.push_back(name);
  if (name == "typing.NamedTuple") join_family(ev, type, Family::NamedTuple);
  if (!name.starts_with("enum.")) return;
  join_family(ev, type, Family::Enum);
  type.library_bases.insert(type.library_bases.end(), {"enum.Enum", name == "enum.IntEnum"   ? "int"
                                                                    : name == "enum.StrEnum" ? "str"
                                                                                             : name});
}

void inherit(Evaluator& ev, Class& type, const ast::Exprs& written) {
  std::vector<Class*> bases;
  for (const ast::Expr* expr : written) {
    if (expr->kind == ast::ExprKind::Keyword) throw ev.fail("Tilec cannot evaluate a class with '{}='", expr->text);
    const Value base = ev.eval(*expr);
    auto* parent = base.as<Class>();
    if (parent == nullptr) {
      add_library_base(ev, type, base);
      continue;
    }
    if (!parent->enumerators.empty() || parent->family == Family::Record)
      throw ev.fail("'{}' cannot be a base", parent->name);
    bases.push_back(parent);
    join_family(ev, type, parent->family);
    for (const std::string& name : parent->library_bases) {
      if (!has_base(type, name)) type.library_bases.push_back(name);
    }
  }
  if (type.family != Family::Enum && (has_base(type, "int") || has_base(type, "str")))
    throw ev.fail("Tilec cannot evaluate a class that derives from int or str, other than an enum");
  order_ancestors(ev, type, bases);
}

bool is_abstract(const Class& type) {
  return has_base(type, "abc.ABC") && std::ranges::any_of(type.order, [&](const Class* ancestor) {
           return std::ranges::any_of(ancestor->members, [&](const auto& member) {
             const auto* method = type.find(member.first)->template as<Function>();
             return method != nullptr && method->is_abstract;
           });
         });
}

bool is_instance_of_library(Evaluator& ev, const Value& value, const std::string& name) {
  const auto* instance = value.as<Instance>();
  const auto* scalar = value.as<Device>();
  if (name == "object") return true;
  if (name == "int") return value.integer().has_value();
  if (name == "str") return value.text().has_value();
  if (name == "type" && !value.is<Builtin>() && !value.is<Library>()) return value.is<Class>();
  for (const std::string_view own :
       {"bool", "dict", "float", "frozenset", "list", "NoneType", "range", "set", "slice", "tuple"}) {
    if (name == own) return instance == nullptr && value.type_name() == name;
  }
  if (name.starts_with("enum.") || name == "abc.ABC") return instance != nullptr && has_base(*instance->type, name);
  const std::string_view last = std::string_view(name).substr(name.rfind('.') + 1);
  if (last == "dtype" || last == "DataType") return value.type_name() == "dtype";
  if (last == "Buffer" || last == "Tensor") return value.type_name() == "buffer" && instance == nullptr;
  if (last == "PrimExpr") return scalar != nullptr;
  if (last == "Var") return scalar != nullptr && scalar->expr.as<VarNode>() != nullptr;
  if (last == "IntImm") return scalar != nullptr && constant_of(scalar->expr);
  if (name.starts_with("T.") && is_plain_data(value)) return false;
  throw ev.fail("Tilec cannot tell what is an instance of '{}'", name);
}

}  // namespace

bool has_base(const Class& type, std::string_view library_base) {
  return std::ranges::count(type.library_bases, library_base) > 0;
}

Value Evaluator::make_class(const ast::Stmt& stmt) {
  Class* type = new_class(stmt.name);
  type->is_nested = frame->parent != nullptr;
  inherit(*this, *type, stmt.items);
  {
    const Entered entered(*this, child_frame(frame->defined_class != nullptr ? frame->parent : frame));
    frame->defined_class = type;
    walk_statements(stmt.body, [&](const ast::Stmt& inner) {
      if (inner.value != nullptr || inner.kind != ast::StmtKind::Annotated)
        for_each_bound_name(inner, [&](std::string_view name) { frame->entry(name); });
      return inner.kind != ast::StmtKind::Def && inner.kind != ast::StmtKind::Class;
    });
    exec(stmt.body);
  }
  place = stmt.place;
  for (const auto& [name, member] : type->members) {
    const bool changes_tuple = type->family == Family::NamedTuple && is_special_name(name) && name != "__slots__";
    if (changes_tuple || std::ranges::count(kRefusedMembers, name) > 0)
      throw fail("Tilec cannot evaluate a class that has '{}'", name);
  }
  if (find_named(type->members, "__eq__") != nullptr && find_named(type->members, "__hash__") == nullptr)
    type->members.emplace_back("__hash__", Value());
  if (type->family == Family::Enum) finish_enum(*this, *type);
  if (type->family == Family::NamedTuple && !type->find(kTupleMaker)) finish_named_tuple(*this, *type);
  return type;
}

Value instantiate(Evaluator& ev, Class& type, Invocation call) {
  if (type.family == Family::Enum) {
    if (call.positional.size() != 1 || !call.keywords.empty()) throw ev.fail("an enum is called with one value");
    return enumerator_of(ev, type, call.positional[0]);
  }
  if (type.family == Family::NamedTuple) {
    const Value made = ev.invoke(*type.find(kTupleMaker), std::move(call));
    ev.require<Sequence>(made, "a named tuple").type = &type;
    return made;
  }
  if (is_abstract(type)) throw ev.raised("TypeError", fmt::format("'{}' has abstract methods", type.name));
  auto* instance = ev.make<Instance>();
  instance->type = &type;
  const bool is_exception = type.family == Family::Exception;
  if (is_exception) instance->members.emplace_back("args", ev.tuple(call.positional));
  if (const auto initialise = ev.special_method(instance, "__init__")) {
    const Value result = ev.invoke(*initialise, std::move(call));
    if (!result.is_none()) throw ev.wrong_type(result, "None from __init__");
  } else if (!call.keywords.empty() || (!is_exception && !call.positional.empty())) {
    throw ev.fail("'{}' takes no arguments", type.name);
  }
  return instance;
}

Value parents(Evaluator& ev, Args args) {
  const Function* method = ev.frame->function;
  const bool is_implicit = args.rest.empty();
  if (is_implicit ? method == nullptr || method->owner == nullptr || method->code->parameters.empty()
                  : args.rest.size() != 2)
    throw ev.fail("super() must stand in a method, or have two arguments");
  auto* made = ev.make<Parents>();
  const Class* after = is_implicit ? method->owner : &ev.require<Class>(args.rest[0], "a class");
  made->self = is_implicit ? ev.lookup(method->code->parameters[0].name) : args.rest[1];
  made->type =
      made->self.is<Instance>() ? made->self.as<Instance>()->type : &ev.require<Class>(made->self, "an object");
  if (!made->type->inherits(after)) throw ev.fail("'{}' does not derive from '{}'", made->type->name, after->name);
  made->first = std::ranges::find(made->type->order, after) - made->type->order.begin() + 1;
  return made;
}

bool Evaluator::is_instance(const Value& value, const Value& type) {
  const auto level = deeper();
  if (value.is<Foreign>() || type.is<Foreign>()) return truth(call(*builtin_name(*this, "isinstance"), {value, type}));
  if (value.is<Unknown>() || value.is<Hash>()) throw wrong_type(value, "a value");
  if (type.type_name() == "tuple")
    return std::ranges::any_of(items(type), [&](const Value& one) { return is_instance(value, one); });
  if (const auto* wanted = type.as<Class>()) {
    const Class* own = value.is<Instance>()   ? value.as<Instance>()->type
                       : value.is<Sequence>() ? value.as<Sequence>()->type
                                              : nullptr;
    return own != nullptr && own->inherits(wanted);
  }
  // No plain value is of a class that PyTorch, NumPy or TVM defines.
  if (type.is<Unknown>() && type.as<Unknown>()->only_reads && is_plain_data(value)) return false;
  if (!type.is<Builtin>() && !type.is<Library>()) throw wrong_type(type, "a class");
  return is_instance_of_library(*this, value, type.is<Builtin>() ? type.as<Builtin>()->name : type.as<Library>()->path);
}

}  // namespace tilec::script
