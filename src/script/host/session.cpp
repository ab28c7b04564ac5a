#include "src/script/host/session.h"

#include "src/script/kernel/trace.h"
#include "src/support/startup.h"

namespace tilec::script::host {

/// Either a copy of a thing that refers to no other, or a value with the heap that it lies in.
struct Kept {
  std::function<Value(Evaluator&)> copy;
  Value value;
  std::shared_ptr<Heap> heap;
  const Evaluator* maker = nullptr;  ///< of a Construct, which no other can run
};

namespace {

thread_local Session* open_session = nullptr;

template <class... Kinds>
std::function<Value(Evaluator&)> copier_of(const Value& value) {
  std::function<Value(Evaluator&)> copy;
  const auto try_kind = [&]<class Kind>(const Kind* thing) {
    if (thing != nullptr) copy = [own = *thing](Evaluator& ev) -> Value { return ev.copy_of(own); };
  };
  (try_kind(value.as<Kinds>()), ...);
  return copy;
}

/// The class of proxy that the host gives it.
std::string kind_of(const Value& value) {
  if (const auto* scalar = value.as<Device>()) {
    if (scalar_of(scalar->expr)) return is_float(scalar->expr.dtype()) ? "FloatImm" : "IntImm";
    return scalar->expr.as<VarNode>() != nullptr ? "Var"
           : scalar->expr.as<Load>() != nullptr  ? "BufferLoad"
                                                 : "PrimExpr";
  }
  if (value.is<TileValue>()) return value.type_name() == "buffer" ? "Buffer" : "BufferRegion";
  if (const auto* layout = value.as<LayoutValue>()) return layout->fragment ? "Fragment" : "Layout";
  return value.is<Iterator>() ? "Iterator" : value.is<TensorType>() ? "TensorType" : "Value";
}

/// What the host raises for a failure: the very exception if that is its own, or else one of a fitting class.
Exception as_exception(Session& session, const Diagnostic& failure) {
  const auto* raised = dynamic_cast<const Raised*>(&failure);
  Evaluator& ev = session.ev;
  Value own = raised != nullptr && raised->exception.is<Foreign>() ? raised->exception : Value();
  const auto* instance = raised != nullptr ? raised->exception.as<Instance>() : nullptr;
  Values classes;
  for (const Class* type : instance != nullptr ? instance->type->order : std::vector<Class*>())
    classes.push_back(ev.text(type->name));
  const Value made =
      session.ask("exception", {own, ev.tuple(classes), ev.text(failure.what()), static_cast<bool>(failure.span())});
  return {made.as<Foreign>()->object};
}

}  // namespace

NamedValues pairs_of(Evaluator& ev, const Value& pairs) {
  NamedValues named;
  for (const Value& pair : ev.items(pairs))
    named.emplace_back(ev.to_text(ev.subscript(pair, 0)), ev.subscript(pair, 1));
  return named;
}

Session::Session(Python& host) : python(host), ev(options) {
  ev.host = this;
  ev.defined = [](const std::string&) { return std::nullopt; };
  ev.frame = ev.generated_module("", {}).frame;
}

Session& session_of(Evaluator& ev) { return static_cast<Session&>(*ev.host); }

Item Session::call(std::string_view function, const Items& arguments) {
  try {
    return python.ask(function, arguments);
  } catch (const Exception& thrown) {
    auto* exception = ev.make<Foreign>();
    exception->object = thrown.object;
    throw Raised(ev.fail("this raises the exception"), exception);
  }
}

Value Session::ask(std::string_view function, const Values& arguments) {
  const auto level = ev.deeper();
  Items given;
  for (const Value& argument : arguments) given.push_back(give(argument));
  // What the host does may use the evaluator in turn, in the frame that is current now.
  const Evaluator::Entered unchanged(ev, ev.frame);
  const Item answer = call(function, given);
  const Override<uint32_t> age(age_of_new_objects_, function == "call" ? ev.clock : 0);
  return take(answer);
}

Value Session::plain(const Value& value) {
  const auto level = ev.deeper();
  if (value.is<Foreign>()) {
    const Values tagged = ev.items(ask("plain", {value}));
    if (tagged.empty()) return value;
    if (tagged[0].text() == "value") return tagged[1].is<Foreign>() ? tagged[1] : plain(tagged[1]);
    if (tagged[0].text() == "list") return ev.list(ev.items(plain(tagged[1])));
    return ev.call(*builtin_name(ev, "dict"), {plain(tagged[1])});
  }
  const auto* table = value.as<Table>();
  if (table != nullptr && !table->is_set) {
    const Value pairs = ev.tuple(ev.items(ev.call_method(value, "items")));
    const Value plain_pairs = plain(pairs);
    return plain_pairs.same_as(pairs) ? value : ev.call(*builtin_name(ev, "dict"), {plain_pairs});
  }
  const auto* sequence = value.as<Sequence>();
  if (sequence == nullptr) return value;
  Values items = sequence->items;
  for (Value& item : items) item = plain(item);
  if (std::ranges::equal(items, sequence->items, &Value::same_as)) return value;
  return sequence->is_list ? ev.list(items) : ev.tuple(items);
}

Function& Session::function_of(const Value& description) {
  const Values parts = ev.items(description);
  const auto& tree = ev.require<ParsedFile>(parts[0], "a parsed file").tree;
  const int64_t line = ev.to_int(parts[1]);
  const std::string name = ev.to_text(parts[2]);
  auto* function = ev.make<Function>();
  walk_statements(tree->body, [&](const ast::Stmt& stmt) {
    const int first_line = stmt.decorators.empty() ? stmt.place.line : stmt.decorators[0]->place.line;
    if (stmt.function != nullptr && stmt.function->name == name && first_line == line) function->code = stmt.function;
    return function->code == nullptr && first_line <= line;
  });
  if (function->code == nullptr) {
    throw error(tree->span({static_cast<int>(line), 1, 1}), "there is no 'def {}' on this line", name)
        .help("a kernel or a macro must be written with 'def', and its file must not change before it is traced");
  }
  auto* module = ev.make<ScriptModule>();
  module->tree = tree;
  module->host_names = parts[3];
  function->closure = module->frame = ev.make<Frame>();
  module->frame->module = module;
  function->defaults = pairs_of(ev, parts[4]);
  function->annotations = pairs_of(ev, parts[5]);
  return *function;
}

/// Of what `tilec._bridge.classify` says about an object that is more to the evaluator than a foreign one.
Value Session::meaning_of(const Values& tagged) {
  const std::string_view tag = *tagged[0].text();
  if (tag == "value") return tagged[1];
  if (tag == "dtype") return parse_dtype(*tagged[1].text()) ? Value(*parse_dtype(*tagged[1].text())) : tagged[1];
  if (tag == "builtin") return *builtin_name(ev, *tagged[1].text());
  if (tag == "name") return ev.attribute(ev.library(ev.to_text(tagged[1])), *tagged[2].text());
  if (tag == "macro") {
    Function& macro = function_of(tagged[1]);
    macro.role = Function::Role::Macro;
    return &macro;
  }
  return ev.call(*builtin_name(ev, tag), Values(tagged.begin() + 1, tagged.end()));
}

Value Session::take_object(const std::shared_ptr<Object>& object) {
  if (const auto known = known_.find(object->identity()); known != known_.end()) return known->second.second;
  const Value said = take(call("classify", {{object}}));
  Value value;
  if (said.is<Sequence>()) {
    value = meaning_of(ev.items(said));
  } else {
    auto* foreign = ev.make<Foreign>();
    foreign->object = object;
    foreign->type = *said.text();
    foreign->made_at = age_of_new_objects_;
    value = foreign;
  }
  known_[object->identity()] = {object, value};
  return value;
}

Value Session::take_kept(const Kept& kept) {
  if (kept.copy) return kept.copy(ev);
  if (kept.maker != nullptr && (kept.maker != &ev || kept.heap != ev.heap))
    throw ev.fail("{} must be called in the kernel that uses it", kept.value.type_name());
  // From here on each heap may refer to the other.
  ev.heap->share_with(kept.heap);
  return kept.value;
}

Value Session::take(const Item& item) {
  const auto level = ev.deeper();
  const auto convert = [&]<class Kind>(const Kind& content) -> Value {
    if constexpr (std::is_same_v<Kind, std::monostate>) {
      return {};
    } else if constexpr (std::is_same_v<Kind, std::string>) {
      return ev.text(content);
    } else if constexpr (std::is_same_v<Kind, Items>) {
      Values items;
      for (const Item& inner : content) items.push_back(take(inner));
      return ev.tuple(std::move(items));
    } else if constexpr (std::is_same_v<Kind, Module>) {
      auto* program = ev.make<Program>();
      program->module = content;
      return program;
    } else if constexpr (std::is_same_v<Kind, std::shared_ptr<Object>>) {
      return take_object(content);
    } else if constexpr (std::is_same_v<Kind, std::shared_ptr<Kept>>) {
      return take_kept(*content);
    } else {
      return content;
    }
  };
  return std::visit(convert, item.content);
}

Item Session::give_thing(Thing& thing) {
  const Value value(&thing);
  const auto made = [&](std::string_view by, const Values& parts) { return call(by, {give(ev.tuple(parts))}); };
  const auto* sequence = value.as<Sequence>();
  const auto* table = value.as<Table>();
  if (sequence != nullptr || table != nullptr) {
    const bool is_dict = table != nullptr && !table->is_set;
    const Values parts = is_dict ? ev.items(ev.call_method(value, "items")) : ev.unordered_items(value);
    const Item object = call("construct", {{thing.type_name()}, give(ev.tuple(parts))});
    // The host may change it, so from now on there is only the host's.
    const Override<uint32_t> age(age_of_new_objects_, thing.made_at);
    thing.poison = take(object).as<Thing>();
    return object;
  }
  if (const auto* bounds = value.as<Bounds>();
      bounds != nullptr &&
      !(bounds->is_range && (bounds->start.is<Device>() || bounds->stop.is<Device>() || bounds->step.is<Device>())))
    return made(bounds->is_range ? "make_range" : "make_slice", {bounds->start, bounds->stop, bounds->step});
  if (const auto* kernel = value.as<TracedKernel>()) return call("prim_func", {{make_module(kernel->func)}});
  const std::string name = value.is<Builtin>() ? value.as<Builtin>()->name
                           : value.is<Class>() ? value.as<Class>()->name
                                               : "";
  const auto builtin = name.empty() || name.find('.') != std::string::npos ? std::nullopt : builtin_name(ev, name);
  if (builtin && builtin->same_as(value)) return call("builtin", {{name}});
  auto kept = std::make_shared<Kept>(Kept{copier_of<Device, TileValue, TensorType, LayoutValue, ParsedFile>(value)});
  if (!kept->copy) *kept = {nullptr, value, ev.heap, value.is<Construct>() ? &ev : nullptr};
  return call("proxy", {{kind_of(value)}, {kept}});
}

Item Session::give(const Value& value) {
  const auto level = ev.deeper();
  if (value.is_none()) return {};
  if (const auto* flag = value.plain<bool>()) return {*flag};
  if (const auto* whole = value.plain<Int>()) return {*whole};
  if (const auto* real = value.plain<double>()) return {*real};
  if (const auto* dtype = value.plain<DType>()) return call("dtype", {{std::string(name_of(*dtype))}});
  if (const auto* text = value.as<Text>()) return {text->text};
  if (const auto* foreign = value.as<Foreign>()) return {foreign->object};
  if (const auto* program = value.as<Program>()) return {program->module};
  if (value.is<Unknown>()) throw ev.wrong_type(value, "a value");
  if (value.type_name() != "tuple" || !is_plain_data(value)) return give_thing(*value.as<Thing>());
  Items items;
  for (const Value& item : ev.items(value)) items.push_back(give(item));
  return {std::move(items)};
}

Item evaluate(Python& python, std::string_view operation, const Items& arguments) {
  require_builtins();
  std::optional<Session> own;
  Session& session = open_session != nullptr ? *open_session : own.emplace(python);
  const Override<Session*> opened(open_session, &session);
  Evaluator& ev = session.ev;
  const Native* native = find_native(operations(), operation);
  if (native == nullptr) throw internal_error("the evaluator has no operation '{}'", operation);
  try {
    Invocation call;
    for (const Item& argument : arguments) call.positional.push_back(session.take(argument));
    return session.give(ev.invoke(ev.builtin(*native, fmt::format("host.{}", operation)), call));
  } catch (Diagnostic& failure) {
    throw as_exception(session, failure.locate(ev.here()));
  } catch (const LimitExceeded& limit) {
    throw Diagnostic(limit.reason);
  }
}

}  // namespace tilec::script::host
