// Dataclasses and named tuples. As in CPython, their methods are written out as source and then run.

#include "src/script/python/classes.h"

namespace tilec::script {
namespace {

using Fields = std::vector<Field>;

/// Methods for a class, with the values that their source refers to.
class Methods {
 public:
  Methods(Evaluator& ev, Class& type) : ev_(ev), type_(type) {}

  std::string name_of(const Value& value) {
    values_.emplace_back(fmt::format("_value_{}", values_.size()), value);
    return values_.back().first;
  }
  std::string builtin(std::string_view name) { return name_of(*builtin_name(ev_, name)); }

  void add(std::string_view name, std::string_view parameters, std::string_view body) {
    source_ += fmt::format("def {}({}):\n  {}\n", name, parameters, body);
    names_.emplace_back(name);
  }

  /// The one that has the name of the class becomes the member `maker`.
  void install(std::string_view maker = {}) {
    ScriptModule& module = ev_.generated_module(source_, values_);
    for (const std::string& name : names_)
      set_named(type_.members, name == type_.name ? maker : name, *ev_.global(module, name));
  }

 private:
  Evaluator& ev_;
  Class& type_;
  std::string source_;
  NamedValues values_;
  std::vector<std::string> names_;
};

/// "(object.a, object.b, )"
std::string tuple_of(const Fields& fields, std::string_view object) {
  std::string items;
  for (const Field& field : fields) items += field.is_compared ? fmt::format("{}.{}, ", object, field.name) : "";
  return "(" + items + ")";
}

std::string parameters_of(Evaluator& ev, const Fields& fields, Methods& methods, const std::string& missing) {
  std::string positional;
  std::string keywords;
  bool has_had_default = false;
  for (const Field& field : fields) {
    if (!field.in_init) continue;
    const bool has_default = field.fallback || !field.factory.is_none();
    if (!field.is_keyword && std::exchange(has_had_default, has_default) && !has_default)
      throw ev.raised("TypeError", fmt::format("the field '{}' has no default, but follows one that has", field.name));
    const std::string fallback = field.fallback ? "=" + methods.name_of(*field.fallback)
                                 : has_default  ? "=" + missing
                                                : "";
    (field.is_keyword ? keywords : positional) += field.name + fallback + ", ";
  }
  return positional + (keywords.empty() ? "" : "*, " + keywords);
}

void add_init(Evaluator& ev, const Class& type, Methods& methods) {
  const std::string set = methods.builtin("object.__setattr__");
  const std::string missing = methods.name_of(ev.record("object", {}));
  std::string body;
  for (const Field& field : *type.fields) {
    const std::string made = field.factory.is_none() ? "" : methods.name_of(field.factory) + "()";
    if (!field.in_init && made.empty()) continue;
    const std::string value = made.empty()     ? field.name
                              : !field.in_init ? made
                                               : fmt::format("{0} if {1} is {2} else {1}", made, field.name, missing);
    body += fmt::format("{}(_self, '{}', {})\n  ", set, field.name, value);
  }
  methods.add("__init__", "_self, " + parameters_of(ev, *type.fields, methods, missing),
              body + (type.find("__post_init__") ? "_self.__post_init__()" : "pass"));
}

/// `{!r}` for each field of `self`, between its class's name and a bracket.
void add_repr(const Fields& fields, std::string_view name_attribute, Methods& methods) {
  std::vector<std::string> parts;
  for (const Field& field : fields) {
    if (field.in_repr) parts.push_back(fmt::format("{0}={{self.{0}!r}}", field.name));
  }
  methods.add("__repr__", "self", fmt::format("return f'{{self.__class__.{}}}({})'", name_attribute, join(parts)));
}

Field field_of(Evaluator& ev, Class& type, const std::string& name, bool is_keyword) {
  if (name.empty()) throw ev.fail("Tilec cannot evaluate a dataclass with InitVar or KW_ONLY");
  Field field{.name = name, .fallback = type.find(name), .is_keyword = is_keyword};
  if (field.fallback && field.fallback->type_name() == "dataclasses.Field") {
    const NamedValues options = field.fallback->as<Instance>()->members;
    field.fallback.reset();
    for (const auto& [option, value] : options) {
      if (option == "default") field.fallback = value;
      if (option == "default_factory") field.factory = value;
      if (option == "init") field.in_init = ev.truth(value);
      if (option == "repr") field.in_repr = ev.truth(value);
      if (option == "compare") field.is_compared = ev.truth(value);
      if (option == "kw_only") field.is_keyword = ev.truth(value);
    }
    std::erase_if(type.members, [&](const auto& member) { return member.first == name; });
    if (field.fallback) type.members.emplace_back(name, *field.fallback);
  }
  if (field.fallback && may_be_method(*field.fallback)) throw ev.wrong_type(*field.fallback, "a default");
  if (field.fallback && (field.fallback->type_name() == "list" ||
                         (field.fallback->is<Table>() && !field.fallback->as<Table>()->is_frozen)))
    throw ev.raised("ValueError", fmt::format("the default of '{}' is mutable; use default_factory", name));
  return field;
}

Fields fields_of(Evaluator& ev, Class& type, bool is_keyword) {
  Fields fields;
  const auto add = [&](const Field& field) {
    ev.charge(1 + std::ssize(fields) / 16);
    const auto same = std::ranges::find(fields, field.name, &Field::name);
    same != fields.end() ? void(*same = field) : fields.push_back(field);
  };
  for (size_t i = type.order.size(); i-- > 1;) {
    if (!type.order[i]->fields) continue;
    if (type.order[i]->is_frozen != type.is_frozen)
      throw ev.fail("a dataclass and its bases are all frozen, or none is");
    std::ranges::for_each(*type.order[i]->fields, add);
  }
  for (const std::string& name : type.annotated) add(field_of(ev, type, name, is_keyword));
  return fields;
}

Value dataclass(Evaluator& ev, Args args) {
  const auto option = [&](std::string_view name, bool usual) {
    return args.is_given(name) ? ev.truth(args[name]) : usual;
  };
  if (!args.has("cls")) {
    NamedValues options;
    for (const char* name : {"init", "repr", "eq", "order", "unsafe_hash", "frozen", "kw_only", "slots"}) {
      if (args.is_given(name)) options.emplace_back(name, args[name]);
    }
    return ev.bound(*record_attribute(ev, "dataclasses.dataclass"), {}, options);
  }
  Class& type = ev.require<Class>(args["cls"], "a class");
  if (type.family > Class::Family::Exception) throw ev.fail("'{}' cannot be a dataclass", type.name);
  const auto lacks = [&](std::string_view name) { return find_named(type.members, name) == nullptr; };
  type.is_frozen = option("frozen", false);
  type.fields = fields_of(ev, type, option("kw_only", false));
  Methods methods(ev, type);
  const auto add_comparison = [&](std::string_view name, std::string_view op) {
    methods.add(name, "self, other",
                fmt::format("return {} {} {} if other.__class__ is self.__class__ else NotImplemented",
                            tuple_of(*type.fields, "self"), op, tuple_of(*type.fields, "other")));
  };
  if (option("init", true) && lacks("__init__")) add_init(ev, type, methods);
  if (option("repr", true) && lacks("__repr__")) add_repr(*type.fields, "__qualname__", methods);
  if (option("eq", true) && lacks("__eq__")) add_comparison("__eq__", "==");
  for (const auto& [name, op] : {std::pair("__lt__", "<"), {"__le__", "<="}, {"__gt__", ">"}, {"__ge__", ">="}}) {
    if (option("order", false) && !lacks(name))
      throw ev.raised("TypeError", fmt::format("order=True cannot replace {}", name));
    if (option("order", false)) add_comparison(name, op);
  }
  if (lacks("__hash__") || find_named(type.members, "__hash__")->is_none()) {
    if (option("unsafe_hash", false) || (option("eq", true) && type.is_frozen)) {
      methods.add("__hash__", "self", "return hash(" + tuple_of(*type.fields, "self") + ")");
    } else if (option("eq", true)) {
      set_named(type.members, "__hash__", {});
    }
  }
  methods.install();
  return &type;
}

const Fields& fields_of_object(Evaluator& ev, const Value& object) {
  for (const Class* type : ev.require<Instance>(object, "a dataclass").type->order) {
    if (type->fields) return *type->fields;
  }
  throw ev.wrong_type(object, "a dataclass");
}

Value replace_fields(Evaluator& ev, Args args) {
  Invocation call{.keywords = args.extra};
  for (const Field& field : fields_of_object(ev, args["object"])) {
    const bool is_given = find_named(call.keywords, field.name) != nullptr;
    if (is_given && !field.in_init) throw ev.fail("the field '{}' cannot be replaced", field.name);
    if (!is_given && field.in_init) call.keywords.emplace_back(field.name, ev.attribute(args["object"], field.name));
  }
  return ev.invoke(ev.require<Instance>(args["object"], "a dataclass").type, call);
}

/// What `asdict` makes of a field: a copy, with dicts for dataclasses.
Value as_plain(Evaluator& ev, const Value& value) {
  const auto level = ev.deeper();
  const auto* instance = value.as<Instance>();
  if (!value.is<Thing>() || value.is<Text>() || (instance != nullptr && instance->type->family == Class::Family::Enum))
    return value;
  if (const auto* sequence = value.as<Sequence>(); sequence != nullptr && sequence->type == nullptr) {
    Values items = ev.items(value);
    for (Value& item : items) item = as_plain(ev, item);
    return sequence->is_list ? ev.list(items) : ev.tuple(items);
  }
  auto* copy = ev.make<Table>();
  if (instance == nullptr && value.type_name() == "dict") {
    for (const Value& key : ev.items(value))
      ev.insert(*copy, as_plain(ev, key), as_plain(ev, ev.subscript(value, key)));
    return copy;
  }
  for (const Field& field : fields_of_object(ev, value))
    ev.insert(*copy, ev.text(field.name), as_plain(ev, ev.attribute(value, field.name)));
  return copy;
}

void add_tuple_methods(Evaluator& ev, Class& type) {
  const auto is_word = [](char letter) {
    return letter == '_' || std::isalnum(static_cast<unsigned char>(letter)) != 0;
  };
  const auto check_name = [&](const std::string& name) {
    if (name.empty() || !std::ranges::all_of(name, is_word))
      throw ev.fail("'{}' cannot be a name in a named tuple", name);
  };
  check_name(type.name);
  std::string names;
  Values texts;
  Methods methods(ev, type);
  for (const Field& field : *type.fields) {
    check_name(field.name);
    if (field.name.starts_with('_') || field.name == type.name ||
        std::ranges::count(*type.fields, field.name, &Field::name) > 1)
      throw ev.fail("'{}' cannot be a field of this named tuple", field.name);
    methods.add(field.name, "self", fmt::format("return self[{}]", texts.size()));
    names += field.name + ", ";
    texts.push_back(ev.text(field.name));
  }
  const std::string as_dict =
      fmt::format("{}({}(self._fields, self))", methods.builtin("dict"), methods.builtin("zip"));
  methods.add(type.name, parameters_of(ev, *type.fields, methods, ""), "return (" + names + ")");
  methods.add("_asdict", "self", "return " + as_dict);
  methods.add("_replace", "self, /, **changes",
              fmt::format("if [name for name in changes if name not in self._fields]:\n    raise {}('no such field')\n"
                          "  return self.__class__(**{{**{}, **changes}})",
                          methods.builtin("ValueError"), as_dict));
  add_repr(*type.fields, "__name__", methods);
  methods.install(kTupleMaker);
  type.members.emplace_back("_fields", ev.tuple(texts));
  for (const Field& field : *type.fields) type.find(field.name)->as<Function>()->method = Function::Method::Property;
}

Value named_tuple(Evaluator& ev, Args args) {
  Class* type = ev.new_class(args.text("typename"), Class::Family::NamedTuple);
  Value names = args["field_names"];
  if (names.text()) names = ev.call_method(ev.call_method(names, "replace", {ev.text(","), ev.text(" ")}), "split");
  Fields& fields = type->fields.emplace();
  for (const Value& name : ev.items(names)) fields.push_back({ev.to_text(name)});
  const Values defaults = args.has("defaults") ? ev.items(args["defaults"]) : Values();
  if (defaults.size() > fields.size()) throw ev.raised("TypeError", "there are more defaults than fields");
  for (size_t i = 0; i < defaults.size(); ++i) fields[fields.size() - defaults.size() + i].fallback = defaults[i];
  add_tuple_methods(ev, *type);
  return type;
}

Value field(Evaluator& ev, Args args) {
  NamedValues options;
  for (const char* name : {"default", "default_factory", "init", "repr", "compare", "kw_only"}) {
    if (args.is_given(name)) options.emplace_back(name, args[name]);
  }
  return ev.record("dataclasses.Field", options);
}

constexpr Native kRecordFunctions[] = {
    {"collections.namedtuple", "typename field_names * defaults?", named_tuple, Reach::Takes},
    {"dataclasses.asdict", "object", [](Evaluator& ev, Args args) { return as_plain(ev, args["object"]); }},
    {"dataclasses.dataclass", "cls? * init? repr? eq? order? unsafe_hash? frozen? kw_only? slots?", dataclass,
     Reach::Takes},
    {"dataclasses.field", "* default? default_factory? init? repr? compare? kw_only? metadata?", field, Reach::Takes},
    {"dataclasses.replace", "object **", replace_fields, Reach::Takes},
    {"enum.auto", "", [](Evaluator& ev, Args) { return ev.library("enum.auto()"); }},
};

}  // namespace

void finish_named_tuple(Evaluator& ev, Class& type) {
  Fields& fields = type.fields.emplace();
  for (const std::string& name : type.annotated) fields.push_back({name, type.find(name)});
  add_tuple_methods(ev, type);
}

std::optional<Value> record_attribute(Evaluator& evaluator, const std::string& full_name) {
  const Native* native = find_native(kRecordFunctions, full_name);
  return native != nullptr ? std::optional(evaluator.builtin(*native, full_name)) : std::nullopt;
}

}  // namespace tilec::script
