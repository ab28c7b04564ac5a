// What the host can ask of the evaluator.

#include "src/script/host/session.h"
#include "src/script/kernel/trace.h"
#include "src/script/syntax/parser.h"
#include "tilec/ir/verifier.h"
#include "tilec/script/dialect.h"

namespace tilec::script::host {
namespace {

using ast::Operator;

Operator operator_of(Args args, Operator first, Operator last) {
  for (auto op = static_cast<int>(first); op <= static_cast<int>(last); ++op) {
    if (spelling_of(static_cast<Operator>(op)) == args.text("op")) return static_cast<Operator>(op);
  }
  throw internal_error("there is no operator '{}'", args.text("op"));
}

Value operate(Evaluator& ev, Args args) {
  const Operator op = operator_of(args, Operator::Add, Operator::Ge);
  const Value a = ev.host->plain(args["a"]);
  const Value b = ev.host->plain(args["b"]);
  // The host tries the other operand next.
  if (a.is<Foreign>() || b.is<Foreign>()) return {};
  return op >= Operator::Eq ? ev.compare(op, a, b) : ev.binary(op, a, b);
}

Value call(Evaluator& ev, Args args) {
  return ev.invoke(args["callee"], {ev.items(args["positional"]), pairs_of(ev, args["keywords"])});
}

/// A tuple of the attribute, or an empty one.
Value find_attribute(Evaluator& ev, Args args) {
  const Value object = args["object"];
  const bool is_open = object.is<Instance>() || object.is<Device>() || object.is<TileValue>() || object.is<Library>();
  try {
    const auto found = ev.find_attribute(object, args.text("name"));
    return ev.tuple(found ? Values{*found} : Values());
  } catch (const Raised&) {
    throw;
  } catch (const Diagnostic&) {
    if (is_open && !is_special_name(args.text("name"))) throw;
    return ev.tuple({});
  }
}

/// What tells a buffer or an expression from all others, whichever proxy stands for it.
Value identity(Evaluator& /*ev*/, Args args) {
  const Value value = args["object"];
  const void* address = value.as<Thing>();
  if (value.is<Device>()) address = value.as<Device>()->expr.get();
  if (value.is<TileValue>())
    address = value.type_name() == "buffer" ? value.as<TileValue>()->tile->buffer().get()
                                            : value.as<TileValue>()->tile->region.get();
  return static_cast<int64_t>(reinterpret_cast<intptr_t>(address));
}

Value text_of(Evaluator& ev, Args args) {
  const Value value = args["object"];
  if (const auto* type = value.as<TensorType>()) {
    Values shape;
    for (const Expr& extent : type->shape) shape.push_back(ev.size(extent));
    return ev.text(fmt::format("T.Tensor({}, '{}')", ev.repr(ev.tuple(shape)), name_of(type->dtype)));
  }
  return ev.text(value.is<Device>() || value.is<TileValue>() ? ev.repr(value) : fmt::format("<{}>", value.type_name()));
}

Value names(Evaluator& ev, Args args) {
  Values all;
  for (const std::string& name : dialect_names(args.text("dialect"))) all.push_back(ev.text(name));
  return ev.tuple(all);
}

/// The name that `path.name` is an alias of, or that itself. None if there is none.
Value resolve(Evaluator& ev, Args args) {
  const auto found = library_attribute(ev, *ev.library(args.text("path")).as<Library>(), args.text("name"));
  if (!found) return {};
  if (found->is<Builtin>())
    return ev.text(found->as<Builtin>()->name.substr(found->as<Builtin>()->name.rfind('.') + 1));
  return found->is<Function>() && found->as<Function>()->closure->parent == nullptr
             ? ev.text(found->as<Function>()->code->name)
             : args["name"];
}

Value why_missing(Evaluator& ev, Args args) {
  const Value unknown = unknown_attribute(ev, *ev.library(args.text("path")).as<Library>(), args.text("name"));
  return ev.text(unknown.as<Unknown>()->reason->message());
}

Value parse(Evaluator& ev, Args args) {
  if (args["text"].text()->size() > kMostFileBytes)
    throw ev.fail("'{}' is larger than {} bytes", args.text("path"), kMostFileBytes);
  auto* file = ev.make<ParsedFile>();
  file->tree = parse_python(std::make_shared<SourceFile>(args.text("path"), args.text("text")));
  return file;
}

std::map<std::string, TensorInfo> inputs_of(Evaluator& ev, const Value& tensors) {
  std::map<std::string, TensorInfo> inputs;
  for (const auto& [name, facts] : pairs_of(ev, tensors)) {
    TensorInfo& input = inputs[name] = {ev.to_dtype(ev.subscript(facts, 0))};
    for (const Value& extent : ev.items(ev.subscript(facts, 1))) input.shape.push_back(ev.to_int(extent));
    for (const Value& stride : ev.items(ev.subscript(facts, 2))) input.strides.push_back(ev.to_int(stride));
  }
  return inputs;
}

/// Gives the program, whether another target might have given another program, and its 4-bit tensors and dtypes.
Value trace(Evaluator& ev, Args args) {
  Session& session = session_of(ev);
  Function& function = session.function_of(args["function"]);
  if (args.flag("is_eager")) function.role = Function::Role::Jit;
  const Override<LoadOptions> options(session.options, {.inputs = inputs_of(ev, args["tensors"]),
                                                        .target = session.python.target(args.text("target"))});
  const Override<bool> asked(ev.has_asked_about_target, false);
  const Value traced = trace_function(ev, function, pairs_of(ev, args["values"]));
  const TracedKernel& kernel = ev.require<TracedKernel>(traced, "a kernel");
  auto* program = ev.make<Program>();
  program->module = make_module(kernel.func, std::string(function.code->name));
  verify(program->module);
  Values names;
  for (const auto& [name, dtype] : kernel.packed) names.push_back(ev.tuple({ev.text(name), dtype}));
  return ev.tuple({program, ev.has_asked_about_target, ev.tuple(names)});
}

Value as_value(Evaluator& ev, const tilec::Object& attribute) {
  if (const auto* text = attribute.as<StringImm>()) return ev.text(text->value);
  if (const auto* list = attribute.as<ListNode>()) {
    Values items;
    for (const tilec::Object& item : list->items) items.push_back(as_value(ev, item));
    return ev.list(items);
  }
  if (const auto* dict = attribute.as<DictNode>()) {
    auto* table = ev.make<Table>();
    for (const auto& entry : dict->items) ev.insert(*table, ev.text(Attrs::name_of(entry)), as_value(ev, entry.second));
    return table;
  }
  const Value number = as_number(ev.device(downcast<Expr>(attribute)));
  return downcast<Expr>(attribute) && downcast<Expr>(attribute).dtype() == DType::Bool ? Value(ev.truth(number))
                                                                                       : number;
}

/// The name of a program's entry, each parameter with its buffer or None, and the attributes.
Value signature(Evaluator& ev, Args args) {
  const Module& module = ev.require<Program>(args["program"], "a program").module;
  const PrimFunc func = entry_of(module);
  Values params;
  for (const Var& param : func->params) {
    const Buffer buffer = buffer_of(func, param);
    params.push_back(ev.tuple({ev.device(param), buffer ? ev.tile(buffer) : Value()}));
  }
  return ev.tuple({ev.text(module->entry), ev.tuple(params), as_value(ev, Dict({func->attrs}))});
}

/// A program with the `out_idx`, `pass_configs` and `compile_flags` that are among the options.
Value with_options(Evaluator& ev, Args args) {
  const Module& module = ev.require<Program>(args["program"], "a program").module;
  auto* kernel = ev.make<TracedKernel>();
  kernel->func = entry_of(module);
  ModuleNode changed = *module;
  changed.functions.set(
      module->entry,
      with_jit_options(ev, kernel, pairs_of(ev, ev.host->plain(args["options"]))).as<TracedKernel>()->func);
  auto* program = ev.make<Program>();
  program->module = Module(std::move(changed), module.span());
  return program;
}

Value canonical_dtype(Evaluator& ev, Args args) {
  const auto dtype = parse_dtype(args.text("name"));
  return dtype ? ev.text(name_of(*dtype)) : Value();
}

/// The bytes of the rows within which a layout permutes a buffer, or None if it is no swizzle of the hardware's.
Value swizzle_bytes(Evaluator& ev, Args args) {
  const Buffer buffer = args.buffer("buffer");
  const auto swizzle = as_swizzle(buffer, &ev.require<LayoutValue>(args["layout"], "a layout"));
  return swizzle ? Value(swizzle->panel * bytes_of(buffer->dtype)) : Value();
}

Value next(Evaluator& ev, Args args) {
  const auto item = ev.next(args["iterator"]);
  return ev.tuple(item ? Values{*item} : Values());
}

Value set_item(Evaluator& ev, Args args) {
  ev.set_subscript(args["object"], args["index"], args["value"]);
  return {};
}

Value set_attribute(Evaluator& ev, Args args) {
  ev.set_attribute(args["object"], args.text("name"), args["value"]);
  return {};
}

/// The number that it stands for, which must be known at compile time.
Value number(Evaluator& /*ev*/, Args args) {
  const Value known = as_number(args["object"]);
  if (!known.real()) throw args.wrong("object", "a number");
  return known;
}

constexpr Native kOperations[] = {
    {"binary", "op a b", operate},
    {"call", "callee positional keywords", call},
    {"canonical_dtype", "name", canonical_dtype},
    {"find_attribute", "object name", find_attribute},
    {"get_item", "object index", [](Evaluator& ev, Args args) { return ev.subscript(args["object"], args["index"]); }},
    {"identity", "object", identity},
    {"is_eager", "function",
     [](Evaluator& ev, Args args) -> Value { return is_eager(*session_of(ev).function_of(args["function"]).code); }},
    {"is_tracing", "", [](Evaluator& ev, Args) -> Value { return ev.trace != nullptr; }},
    {"iterate", "object", [](Evaluator& ev, Args args) { return ev.iterate(args["object"]); }},
    {"names", "dialect", names},
    {"next", "iterator", next},
    {"number", "object", number},
    {"parse", "path text", parse},
    {"resolve", "path name", resolve},
    {"set_attribute", "object name value", set_attribute},
    {"set_item", "object index value", set_item},
    {"signature", "program", signature},
    {"swizzle_bytes", "layout buffer", swizzle_bytes},
    {"text", "object", text_of},
    {"trace", "function is_eager values tensors target", trace},
    {"truth", "object", [](Evaluator& ev, Args args) -> Value { return ev.truth(args["object"]); }},
    {"unary", "op a",
     [](Evaluator& ev, Args args) { return ev.unary(operator_of(args, Operator::Plus, Operator::Invert), args["a"]); }},
    {"why_missing", "path name", why_missing},
    {"with_options", "program options", with_options},
};

}  // namespace

std::span<const Native> operations() { return kOperations; }

}  // namespace tilec::script::host
