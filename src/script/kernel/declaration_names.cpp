// The names of the language that declare functions, types, sizes and buffers.

#include "src/script/kernel/trace.h"

namespace tilec::script {
namespace {

Value prim_func(Evaluator& ev, Args args) {
  if (!args.has("func")) return *dialect_attribute(ev, "common", args.callee.substr(2));
  if (!args["func"].is<Function>()) throw args.wrong("func", "a function");
  if (args.callee == "T.prim_func") return trace_function(ev, *args["func"].as<Function>(), {});
  Function* macro = ev.copy_of(*args["func"].as<Function>());
  macro->role = Function::Role::Macro;
  return macro;
}

Exprs strides_of(Evaluator& ev, Args args) { return args.has("strides") ? ev.to_exprs(args["strides"]) : Exprs(); }

Value alias(Evaluator& ev, Args args) {
  const auto data = args["data"].is<Device>() ? downcast<Var>(args.expr("data")) : Var();
  if (!data) throw args.wrong("data", "the .data of a buffer");
  const DType dtype = args.dtype("dtype", DType::Float32);
  const int64_t offset_bits = args.integer("elem_offset", 0) * bits_of(dtype);
  if (offset_bits % 8 != 0) throw ev.fail("the elem_offset of a {} buffer must be even", name_of(dtype));
  return ev.tile(ev.builder().alias(args.target_or(data.name()), data, ev.to_exprs(args["shape"]), dtype,
                                    strides_of(ev, args), offset_bits / 8));
}

Value tensor_type(Evaluator& ev, Args args) {
  if (args.has("data")) return alias(ev, args);
  auto* type = ev.make<TensorType>();
  type->shape = ev.to_exprs(args["shape"]);
  type->strides = strides_of(ev, args);
  const bool holds_addresses = args["dtype"].is<Builtin>() && args["dtype"].as<Builtin>()->name == "T.ptr";
  type->dtype = holds_addresses ? DType::Int64 : args.dtype("dtype", DType::Float32);
  return type;
}

/// A parameter that is a T.ptr becomes a tensor like any other, and is checked at launch.
Value make_tensor(Evaluator& ev, Args args) {
  const Exprs shape = ev.to_exprs(args["shape"]);
  const DType dtype = args.dtype("dtype", DType::Float32);
  T::Builder& builder = ev.builder();
  if (args.text("storage_scope", "global") != "global" || !args.rest.empty())
    throw ev.fail("{} makes a global tensor from a pointer, a shape, a dtype and strides", args.callee);
  const auto* pointer = args["ptr"].as<Untyped>();
  if (pointer == nullptr)
    return ev.tile(builder.tensor_at(args.target_or("tensor"), args.expr("ptr"), shape, dtype, strides_of(ev, args)));
  if (ev.trace->params.contains(pointer->name))
    throw ev.fail("'{}' is already a tensor", pointer->name).help("use T.view to see it in another way");
  const Buffer tensor = builder.tensor(pointer->name, shape, dtype, strides_of(ev, args));
  ev.trace->params[pointer->name] = tensor->data;
  return ev.tile(tensor);
}

Value pointer_type(Evaluator& ev, Args /*args*/) { return *dialect_attribute(ev, "common", "ptr"); }

Value sizes(Evaluator& ev, Args args) {
  const bool has_commas = args.text("name").find(',') != std::string::npos;
  const DType dtype = args.dtype("dtype", DType::Int32);
  Values made;
  for (const Value& part : ev.items(ev.call_method(args["name"], "split", {has_commas ? ev.text(",") : Value()}))) {
    const std::string name = ev.to_text(ev.call_method(part, "strip"));
    if (name.empty()) continue;
    made.push_back(args.callee == "T.const" ? constant_size(ev, name, dtype) : ev.device(Var(name, dtype, ev.here())));
  }
  return made.size() == 1 ? made[0] : ev.tuple(made);
}

Value empty(Evaluator& ev, Args args) {
  Values shape = args.rest;
  DType dtype = args.dtype("dtype", DType::Float32);
  if (shape.size() > 1 && (shape.back().text() || shape[0].is<Sequence>())) {
    dtype = ev.to_dtype(shape.back());
    shape.pop_back();
  }
  T::Builder& builder = ev.builder();
  const std::string name = args.target_or(fmt::format("output_{}", ev.trace->outputs.size()));
  return ev.tile(ev.trace->outputs.emplace_back(
      builder.tensor(name, ev.to_exprs(shape.size() == 1 ? shape[0] : ev.tuple(shape)), dtype)));
}

template <Scope kScope>
Value allocate(Evaluator& ev, Args args) {
  if (args.has("data")) return alias(ev, args);
  const auto scope = parse_scope(args.text("scope", name_of(kScope)));
  if (!scope) throw ev.fail("there is no scope '{}'", args.text("scope"));
  return ev.tile(ev.builder().alloc(args.target_or("buffer"), ev.to_exprs(args["shape"]),
                                    args.dtype("dtype", DType::Float32), *scope));
}

Value alloc_var(Evaluator& ev, Args args) {
  Expr init = args.expr_or("init", {});
  for (const Value& value : args.rest) {
    if (!value.text() && !value.is_none()) init = ev.to_expr(value);
  }
  const Buffer buffer = ev.builder().alloc_var(args.target_or("variable"), args.dtype("dtype"), init);
  const Value variable = element_value(ev, T::at(buffer, {}));
  variable.as<Device>()->is_variable = true;
  return variable;
}

Value alloc_reducer(Evaluator& ev, Args args) {
  const std::string op = args.text("op", "sum");
  const std::map<std::string, Combiner> known{{"sum", Combiner::Sum},     {"max", Combiner::Max},
                                              {"min", Combiner::Min},     {"bitand", Combiner::BitAnd},
                                              {"bitor", Combiner::BitOr}, {"bitxor", Combiner::BitXor}};
  if (!known.contains(op))
    throw ev.fail("a reducer's op is 'sum', 'max', 'min', 'bitand', 'bitor' or 'bitxor', not '{}'", op);
  const Combiner combiner = known.at(op);
  if (combiner >= Combiner::BitAnd && is_float(args.dtype("dtype"))) throw ev.fail("a reducer of bits needs integers");
  return ev.tile(
      ev.builder().alloc_reducer(args.target_or("reducer"), ev.to_exprs(args["shape"]), args.dtype("dtype"), combiner));
}

Value view(Evaluator& ev, Args args) {
  const Buffer source = args.buffer("src");
  const Exprs shape = args.has("shape") ? ev.to_exprs(args["shape"]) : source->shape;
  const Buffer result =
      ev.builder().view(args.target_or(source->name + "_view"), source, shape, args.dtype("dtype", source->dtype));
  const auto row_bits = [](const Buffer& buffer) {
    return buffer->shape.empty() ? 0 : constant_of(buffer->shape.back()).value_or(0) * bits_of(buffer->dtype);
  };
  if (row_bits(result) == row_bits(source)) ev.trace->views_of_whole_rows.insert(result.get());
  if (bits_of(result->dtype) == bits_of(source->dtype)) ev.trace->logical_views.insert(result.get());
  return ev.tile(result);
}

Value annotate_pass_configs(Evaluator& ev, Args args) {
  ev.builder();
  add_pass_configs(ev, ev.trace->pass_configs, args["configs"]);
  return {};
}

Value annotate_compile_flags(Evaluator& ev, Args args) {
  ev.builder();
  for (const std::string& flag : compile_flags_of(ev, args["flags"])) ev.trace->compile_flags.push_back(flag);
  return {};
}

Value annotate_safe_value(Evaluator& ev, Args args) {
  if (!args["values"].is<Table>()) throw args.wrong("values", "a dict");
  for (const auto& [key, value] : args["values"].as<Table>()->entries) {
    if (!key.is<TileValue>()) throw ev.wrong_type(key, "a buffer");
    const Buffer& buffer = key.as<TileValue>()->tile->buffer();
    ev.builder().set_padding(buffer, ev.to_expr_for(buffer->dtype, value));
  }
  return {};
}

Value import_source(Evaluator& ev, Args args) {
  if (args.has("source")) ev.builder().add_prelude(args.text("source"));
  return {};
}

Value as_given(Evaluator& /*ev*/, Args args) { return args["value"]; }
Value as_dtype(Evaluator& /*ev*/, Args args) { return args.dtype("dtype"); }

constexpr std::string_view kTypeSignature =
    "shape dtype? data? strides? elem_offset? scope? align? offset_factor? name?";

constexpr Native kNames[] = {
    {"prim_func", "func? * private? check_well_formed?", prim_func},
    {"macro", "func?", prim_func},
    {"meta_class", "value", as_given, Reach::Takes},
    {"meta_var", "value", as_given, Reach::Takes},
    {"Tensor", kTypeSignature, tensor_type},
    {"Buffer", kTypeSignature, tensor_type},
    {"SharedBuffer", kTypeSignature, tensor_type},
    {"FragmentBuffer", kTypeSignature, tensor_type},
    {"LocalBuffer", kTypeSignature, tensor_type},
    {"StridedTensor", "shape strides dtype? scope? data?", tensor_type},
    {"ptr", "dtype? storage_scope?", pointer_type},
    {"make_tensor", "ptr shape dtype? strides?", make_tensor},
    {"make_tensor_from_addr", "ptr|addr shape dtype? strides? storage_scope?", make_tensor},
    {"match_buffer", "ptr|param shape dtype? * strides? align? offset_factor?", make_tensor},
    {"Ref", "value", as_given},
    {"dtype", "dtype", as_dtype},
    {"type_annotation", "dtype", as_dtype},
    {"const", "name dtype?", sizes},
    {"dynamic", "name dtype?", sizes},
    {"Var", "name dtype?", sizes},
    {"empty", "* dtype?", empty},
    {"alloc_shared", "shape dtype scope?", allocate<Scope::SharedDynamic>},
    {"alloc_local", "shape dtype scope?", allocate<Scope::Local>},
    {"alloc_fragment", "shape dtype scope?", allocate<Scope::Fragment>},
    {"alloc_global", "shape dtype scope?", allocate<Scope::Global>},
    {"alloc_buffer", "shape dtype? scope? annotations?", allocate<Scope::Global>},
    {"decl_buffer", kTypeSignature, allocate<Scope::Global>},
    {"alloc_var", "dtype * scope? init?", alloc_var},
    {"alloc_reducer", "shape dtype op? replication?", alloc_reducer},
    {"reshape", "src shape", view},
    {"view", "src shape? dtype?", view},
    {"annotate_pass_configs", "configs", annotate_pass_configs},
    {"annotate_compile_flags", "flags", annotate_compile_flags},
    {"annotate_safe_value", "values|safe_value_map", annotate_safe_value},
    {"import_source", "source?", import_source},
};

}  // namespace

std::span<const Native> declaration_names() { return kNames; }

}  // namespace tilec::script
