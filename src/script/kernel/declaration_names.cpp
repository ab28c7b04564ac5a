// The names of the language that declare functions, types, sizes and buffers.

#include "src/builder/state.h"
#include "src/script/kernel/vectors.h"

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

Exprs shape_of(Evaluator& ev, Args args) { return ev.to_exprs(args["shape"]); }

DType element_type_of(Evaluator& ev, Args args, DType otherwise = DType::Float32) {
  return args.has("dtype") ? ev.to_element_type(args["dtype"]) : otherwise;
}

TensorType& make_tensor_type(Evaluator& ev, Exprs shape, Exprs strides, DType element) {
  auto* type = ev.make<TensorType>();
  type->shape = std::move(shape);
  type->strides = std::move(strides);
  type->dtype = element;
  return *type;
}

Value alias(Evaluator& ev, Args args) {
  const auto data = args["data"].is<Device>() ? downcast<Var>(args.expr("data")) : Var();
  if (!data) throw args.wrong("data", "the .data of a buffer");
  const DType type = element_type_of(ev, args);
  const int64_t offset_bits = args.integer("elem_offset", 0) * bits_of(type);
  if (offset_bits % 8 != 0) throw ev.fail("the elem_offset of a {} buffer must be even", name_of(type));
  const Buffer window = ev.builder().alias(args.target_or(data.name()), data, shape_of(ev, args), type,
                                           strides_of(ev, args), offset_bits / 8);
  return ev.tile(window);
}

Value tensor_type(Evaluator& ev, Args args) {
  if (args.has("data")) return alias(ev, args);
  const bool holds_addresses = args["dtype"].is<Builtin>() && args["dtype"].as<Builtin>()->name == "T.ptr";
  return &make_tensor_type(ev, ev.to_exprs(args["shape"]), strides_of(ev, args),
                           holds_addresses ? DType::Int64 : element_type_of(ev, args));
}

/// A parameter that is a T.ptr becomes a tensor like any other, and is checked at launch.
Value make_tensor(Evaluator& ev, Args args) {
  const DType type = element_type_of(ev, args);
  T::Builder& builder = ev.builder();
  if (args.text("storage_scope", "global") != "global" || !args.rest.empty())
    throw ev.fail("{} makes a global tensor from a pointer, a shape, a dtype and strides", args.callee);
  const auto* pointer = args["ptr"].as<Untyped>();
  if (pointer == nullptr) {
    const Buffer tensor =
        builder.tensor_at(args.target_or("tensor"), args.expr("ptr"), shape_of(ev, args), type, strides_of(ev, args));
    return ev.tile(tensor);
  }
  if (ev.trace->params.contains(pointer->name))
    throw ev.fail("'{}' is already a tensor", pointer->name).help("use T.view to see it in another way");
  const Value tensor =
      declare_tensor(ev, pointer->name, make_tensor_type(ev, ev.to_exprs(args["shape"]), strides_of(ev, args), type));
  ev.trace->params[pointer->name] = tensor.as<TileValue>()->tile->buffer()->data;
  if (pointer->is_pointer) ev.trace->packed.try_emplace(pointer->name, DType::Handle);
  return tensor;
}

/// Of a region it gives the region, whose indices already count from its corner.
Value match_buffer(Evaluator& ev, Args args) {
  const auto* part = args["ptr"].as<TileValue>();
  if (part == nullptr) return make_tensor(ev, args);
  const Exprs shape = args.has("shape") ? ev.to_exprs(args["shape"]) : part->tile->region->extents;
  const DType own = part->tile->buffer()->dtype;
  const DType type = element_type_of(ev, args, own);
  const auto is_same = [](const Expr& a, const Expr& b) { return constant_of(T::difference(a, b)) == 0; };
  if (type != own || args.has("strides") || !args.rest.empty() ||
      !std::ranges::equal(shape, part->tile->region->extents, is_same))
    throw ev.fail("T.match_buffer of a region keeps its axes, its extents and its dtype").help("use T.view");
  return args["ptr"];
}

Value pointer_type(Evaluator& ev, Args /*args*/) { return *dialect_attribute(ev, "common", "ptr"); }

Value declare_sizes(Evaluator& ev, Args args) {
  const bool has_commas = args.text("name").find(',') != std::string::npos;
  const DType dtype =
      args.callee == "T.Var" ? element_type_of(ev, args, DType::Int32) : args.dtype("dtype", DType::Int32);
  Values made;
  for (const Value& part : ev.items(ev.call_method(args["name"], "split", {has_commas ? ev.text(",") : Value()}))) {
    const std::string name = ev.to_text(ev.call_method(part, "strip"));
    if (name.empty()) continue;
    made.push_back(args.callee == "T.const" ? constant_size(ev, name, dtype) : ev.invoke(dtype, {.target = name}));
  }
  return made.size() == 1 ? made[0] : ev.tuple(made);
}

Value empty(Evaluator& ev, Args args) {
  Values shape = args.rest;
  DType type = element_type_of(ev, args);
  if (shape.size() > 1 && (shape.back().text() || shape[0].is<Sequence>())) {
    type = ev.to_element_type(shape.back());
    shape.pop_back();
  }
  ev.builder();
  const std::string name = args.target_or(fmt::format("output_{}", ev.trace->outputs.size()));
  const Exprs extents = ev.to_exprs(shape.size() == 1 ? shape[0] : ev.tuple(shape));
  const Value output = declare_tensor(ev, name, make_tensor_type(ev, extents, {}, type));
  ev.trace->outputs.push_back(output.as<TileValue>()->tile->buffer());
  return output;
}

template <Scope kScope>
Value allocate(Evaluator& ev, Args args) {
  if (args.has("data")) return alias(ev, args);
  const auto scope = parse_scope(args.text("scope", name_of(kScope)));
  if (!scope) throw ev.fail("there is no scope '{}'", args.text("scope"));
  const DType type = element_type_of(ev, args);
  const Exprs shape = shape_of(ev, args);
  // Outside a kernel it only describes a buffer, to make a layout of for instance.
  if (ev.trace == nullptr && args.callee == "T.decl_buffer")
    return ev.tile(T::Builder().alloc(args.text("name", "buffer"), shape, type, *scope));
  return ev.tile(ev.builder().alloc(args.target_or("buffer"), shape, type, *scope));
}

Value alloc_var(Evaluator& ev, Args args) {
  Value init = args.has("init") ? args["init"] : Value(0);
  for (const Value& value : args.rest) {
    if (!value.text() && !value.is_none()) init = value;
  }
  const std::string name = args.target_or("variable");
  const DType type = ev.to_element_type(args["dtype"]);
  const Buffer buffer =
      ev.builder().alloc_var(name, type, is_vector(type) ? stored_value(ev, type, init) : ev.to_expr(init));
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
  if (combiner >= Combiner::BitAnd && is_float(args.dtype("dtype")))
    throw_as(ev, "AssertionError", ev.fail("a reducer of bits needs an integer dtype, not {}", args.text("dtype")));
  return ev.tile(
      ev.builder().alloc_reducer(args.target_or("reducer"), ev.to_exprs(args["shape"]), args.dtype("dtype"), combiner));
}

Value view(Evaluator& ev, Args args) {
  const Buffer source = args.buffer("src");
  const DType type = element_type_of(ev, args, source->dtype);
  const Exprs shape = args.has("shape") ? ev.to_exprs(args["shape"]) : source->shape;
  const std::string name = args.target_or(source->name + "_view");
  if (ev.trace == nullptr && !args.has("strides")) {  // of what T.decl_buffer describes
    T::Builder scratch;
    BufferNode fields =
        *scratch.view(name, scratch.alloc(source->name, source->shape, source->dtype, source->scope), shape, type);
    fields.data = source->data;
    return ev.tile(Buffer(std::move(fields), ev.here()));
  }
  if (args.has("strides")) {
    const Buffer window =
        ev.builder().alias(name, source->data, shape, type, strides_of(ev, args), source->byte_offset);
    return ev.tile(window);
  }
  Buffer result;
  try {
    result = ev.builder().view(name, source, shape, type);
  } catch (const Diagnostic& misfit) {
    throw_as(ev, "AssertionError", misfit);
  }
  const auto row_bits = [](const Buffer& buffer) {
    return buffer->shape.empty() ? 0 : constant_of(buffer->shape.back()).value_or(0) * bits_of(buffer->dtype);
  };
  if (row_bits(result) == row_bits(source)) ev.trace->views_of_whole_rows.insert(result.get());
  if (bits_of(lane_type(result->dtype)) == bits_of(lane_type(source->dtype)))
    ev.trace->logical_views.insert(result.get());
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
Value as_dtype(Evaluator& ev, Args args) { return ev.to_element_type(args["dtype"]); }

/// Gives a value to a variable that `T.int32()` or `T.Var` has made.
Value let(Evaluator& ev, Args args) {
  auto* unbound = args["v"].as<Device>();
  if (unbound == nullptr || !unbound->is_unbound) throw args.wrong("v", "a new variable, such as T.int32() gives,");
  const Var variable = downcast<Var>(unbound->expr);
  unbound->expr = ev.builder().let(variable.name(), ev.to_expr(ev.call(variable.dtype(), {args["value"]})));
  unbound->is_unbound = false;
  return unbound;
}

constexpr std::string_view kTypeSignature =
    "shape dtype? data? strides? elem_offset? scope? align? offset_factor? name?";

constexpr Native kDeclarationNames[] = {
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
    {"match_buffer", "ptr|param shape? dtype? * strides? align? offset_factor?", match_buffer},
    {"Ref", "value", as_given},
    {"dtype", "dtype", as_dtype},
    {"type_annotation", "dtype", as_dtype},
    {"const", "name dtype?", declare_sizes},
    {"dynamic", "name dtype?", declare_sizes},
    {"Var", "name dtype?", declare_sizes},
    {"let", "v value", let},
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
    {"view", "src shape? dtype? strides?", view},
    {"annotate_pass_configs", "configs", annotate_pass_configs},
    {"annotate_compile_flags", "flags", annotate_compile_flags},
    {"annotate_safe_value", "values|safe_value_map", annotate_safe_value},
    {"import_source", "source?", import_source},
};

}  // namespace

std::span<const Native> declaration_names() { return kDeclarationNames; }

}  // namespace tilec::script
