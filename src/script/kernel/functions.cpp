// Tracing a whole function: its parameters, outputs and attributes.

#include "src/packed/lowering.h"
#include "src/script/kernel/trace.h"
#include "src/script/python/unseen.h"
#include "src/support/pass_options.h"

namespace tilec::script {
namespace {

using ast::ExprKind;
using ast::StmtKind;

/// Tracing starts over once the inputs have given every `T.const`.
struct ConstantsFound {};

bool is_typed_in_body(const ast::Function& code, std::string_view name) {
  bool found = false;
  walk_statements(code.body, [&](const ast::Stmt& stmt) {
    found = found || (stmt.kind == StmtKind::Annotated && stmt.value == nullptr && stmt.target->text == name);
    return stmt.function == nullptr;
  });
  return found;
}

/// Whether the body gives this T.handle a type.
bool is_matched_in_body(const ast::Function& code, std::string_view name) {
  bool found = false;
  walk_statements(code.body, [&](const ast::Stmt& stmt) {
    const ast::Expr* call = stmt.kind == StmtKind::Assign ? stmt.value : nullptr;
    found = found || (call != nullptr && call->kind == ExprKind::Call && last_name(*call) == "match_buffer" &&
                      call->items.size() > 1 && call->items[1]->text == name);
    return stmt.function == nullptr;
  });
  return found;
}

/// An annotation may be postponed as a string, which is then an expression of its own.
Value annotation_of(Evaluator& ev, const ast::Parameter& param) {
  if (param.annotation == nullptr) return {};
  if (param.annotation->kind != ExprKind::String) return ev.eval_or_unknown(*param.annotation);
  if (parse_dtype(param.annotation->text) && !builtin_name(ev, param.annotation->text))
    return *parse_dtype(param.annotation->text);
  return ev.eval_text(std::string(param.annotation->text), fmt::format("<annotation of {}>", param.name));
}

void bind_parameter(Evaluator& ev, const Function& function, const ast::Parameter& param, bool is_prim_func) {
  const std::string name(param.name);
  const Value* given = find_named(*ev.trace->given, name);
  const Value* kept = find_named(function.annotations, name);
  const bool typed_in_body = is_typed_in_body(*function.code, param.name);
  const Value annotation = ev.plain(typed_in_body ? Value() : kept != nullptr ? *kept : annotation_of(ev, param));
  ev.place = param.place;
  const bool names_tensor =
      param.annotation != nullptr &&
      (last_name(*param.annotation).ends_with("Tensor") || last_name(*param.annotation) == "Buffer") &&
      param.annotation->kind != ExprKind::Attribute;
  if (given != nullptr && given->is_none()) return ev.bind(param.name, Value());
  if (typed_in_body) {
    auto* untyped = ev.make<Untyped>();
    untyped->name = param.name;
    return ev.bind(param.name, untyped);
  }
  if (is_matched_in_body(*function.code, name))
    return type_parameter(ev, name, *dialect_attribute(ev, "common", "ptr"));
  const bool is_pointer = annotation.is<Builtin>() && annotation.as<Builtin>()->name == "T.ptr";
  if (is_prim_func || names_tensor || is_pointer || annotation.is<TensorType>() || annotation.plain<DType>() != nullptr)
    return type_parameter(ev, name, annotation);
  if (given == nullptr && ev.options.inputs.contains(name)) return type_parameter(ev, name, {});
  if (given == nullptr) given = find_named(function.defaults, param.name);
  if (given == nullptr) {
    throw ev.fail("'{}' needs a value for '{}'", function.code->name, param.name)
        .help("give one with " + ev.way_to_give(name));
  }
  ev.bind(param.name, *given);
}

/// The positions, counted from the end, of the outputs in the order in which they are returned.
Object returned_outputs(Evaluator& ev, const Value& result) {
  const std::vector<Buffer>& outputs = ev.trace->outputs;
  std::vector<bool> is_returned(outputs.size());
  ListNode positions;
  for (const Value& item : result.is<Sequence>() ? ev.items(result) : Values{result}) {
    if (item.is_none()) continue;
    const auto is_item = [&](const Buffer& output) {
      return item.type_name() == "buffer" && output.same_as(item.as<TileValue>()->tile->buffer());
    };
    const auto found = std::ranges::find_if(outputs, is_item);
    if (found == outputs.end())
      throw ev.wrong_type(item, "a tensor made by T.empty").help("a kernel returns nothing else");
    is_returned[found - outputs.begin()] = true;
    positions.items.push_back(Expr(found - outputs.end()));
  }
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_returned[i])
      throw error(outputs[i].span(), "'{}' is made by T.empty but is not returned", outputs[i]->name);
  }
  return outputs.empty() ? Object() : List(std::move(positions));
}

Object string_list(const std::vector<std::string>& texts) {
  ListNode list;
  for (const std::string& text : texts) list.items.push_back(make_string(text));
  return List(std::move(list));
}

PrimFunc finish(Evaluator& ev, const ast::Function& code) {
  Trace& trace = *ev.trace;
  Value result = ev.plain(ev.frame->result);
  if (result.is<Device>()) ev.builder().emit({Evaluate{ev.to_expr(std::exchange(result, {}))}, ev.here()});
  if (const Object positions = returned_outputs(ev, result)) trace.builder.set_attr(kOutIdxAttr, positions);
  if (!trace.pass_configs.empty()) trace.builder.set_attr(kPassConfigsAttr, Dict({trace.pass_configs}));
  if (!trace.compile_flags.empty()) trace.builder.set_attr(kCompileFlagsAttr, string_list(trace.compile_flags));
  ev.place = code.place;
  follow_memory_layouts(trace);
  const PrimFunc built = ev.builder().finish();

  // Parameters go in the order of the signature, whatever the order of their annotations.
  PrimFuncNode func = *built;
  func.params.clear();
  func.buffer_map.clear();
  for (const ast::Parameter& param : code.parameters) {
    const auto typed = trace.params.find(std::string(param.name));
    if (typed != trace.params.end()) func.params.push_back(typed->second);
    const Value* bound = ev.own_value(param.name);
    const auto* untyped = bound != nullptr ? bound->as<Untyped>() : nullptr;
    if (untyped != nullptr && untyped->is_pointer && typed == trace.params.end())
      throw error(ev.span_of(param.place), "the pointer '{}' needs a T.make_tensor that says what it points at",
                  param.name);
  }
  for (const Buffer& output : trace.outputs) func.params.push_back(output->data);
  for (const Var& param : func.params) {
    Buffer buffer = buffer_of(built, param);
    if (buffer && buffer->dtype == DType::UInt8 && trace.signed_bytes.contains(buffer->name)) {
      func.body = seq({Stmt(View{buffer}, buffer.span()), func.body});
      BufferNode as_given = *buffer;
      as_given.dtype = DType::Int8;
      buffer = Buffer(std::move(as_given), buffer.span());
    }
    if (buffer) func.buffer_map.emplace_back(param, buffer);
  }
  PrimFunc kernel(std::move(func), built.span());
  without_packed_types(kernel);  // so that what their passes would refuse is refused as the kernel is read
  return kernel;
}

void require_constants(const Evaluator& ev, const Trace& trace) {
  if (trace.unknown_constants.empty()) return;
  std::vector<std::string> names;
  for (const Var& size : trace.unknown_constants) names.push_back(size.name());
  throw error(trace.unknown_constants[0].span(), "T.const needs a value for {}", join(names))
      .help(
          fmt::format("give one with {}, or give an input that has it as a whole dimension", ev.way_to_give(names[0])));
}

Value trace_once(Evaluator& ev, const Function& function, NamedValues& given) {
  Trace trace(ev.options.target ? ev.options.target->warp_size : 32);
  trace.given = &given;
  const Override<Trace*> tracing(ev.trace, &trace);
  Frame* frame = ev.child_frame(function.closure);
  const Evaluator::Entered entered(ev, frame);
  frame->function = &function;
  frame->is_traced = true;
  try {
    for (const ast::Parameter& param : function.code->parameters) {
      if (param.kind == ast::Parameter::Kind::Rest || param.kind == ast::Parameter::Kind::Keywords) {
        ev.bind(param.name, ev.call(*builtin_name(ev, param.kind == ast::Parameter::Kind::Rest ? "tuple" : "dict")));
      } else {
        bind_parameter(ev, function, param, function.role != Function::Role::Jit);
      }
    }
    ev.exec(function.code->body);
  } catch (Diagnostic& failure) {
    require_constants(ev, trace);
    failure.locate(ev.here());
    throw;
  }
  require_constants(ev, trace);
  auto* kernel = ev.make<TracedKernel>();
  kernel->func = finish(ev, *function.code);
  kernel->packed.assign(trace.packed.begin(), trace.packed.end());
  return kernel;
}

/// An input with its sizes counted in elements of `type`, which may be halves of bytes, or vectors.
TensorInfo in_elements(TensorInfo input, const TensorType& type) {
  const auto recount = [&](int64_t& size) {
    size = size * (is_four_bit(lane_type(type.dtype)) ? 2 : 1) / lane_count(type.dtype);
  };
  if (!input.shape.empty()) recount(input.shape.back());
  for (size_t axis = 0; axis + 1 < input.strides.size(); ++axis) recount(input.strides[axis]);
  return input;
}

/// Takes the values of `T.const` from the input that `type` describes.
void learn_constants(Trace& trace, const TensorType& type, const TensorInfo& input) {
  if (trace.unknown_constants.empty() || type.shape.size() != input.shape.size()) return;
  const auto learn = [&](const Expr& size, int64_t value) {
    if (std::erase_if(trace.unknown_constants, [&](const Var& var) { return var.same_as(size); }) == 0) return;
    trace.given->emplace_back(size.as<VarNode>()->name, value);
  };
  int64_t dense_stride = 1;
  for (size_t axis = 0; axis < type.shape.size(); ++axis) learn(type.shape[axis], input.shape[axis]);
  for (size_t axis = std::min(type.strides.size(), input.shape.size()); axis-- > 0; dense_stride *= input.shape[axis]) {
    learn(type.strides[axis], axis < input.strides.size() ? input.strides[axis] : dense_stride);
  }
  if (trace.unknown_constants.empty()) throw ConstantsFound{};
}

/// What a `T.Tensor(...)` that is given in place of a tensor says about it.
std::optional<TensorInfo> described_input(Evaluator& ev, const std::string& name) {
  const Value* given = find_named(*ev.trace->given, name);
  const auto* type = given != nullptr ? ev.plain(*given).as<TensorType>() : nullptr;
  if (type == nullptr) return std::nullopt;
  TensorInfo input{.dtype = type->dtype};
  for (const Expr& size : type->shape) input.shape.push_back(ev.to_int(ev.size(size)));
  for (const Expr& stride : type->strides) input.strides.push_back(ev.to_int(ev.size(stride)));
  return input;
}

Object to_attribute(Evaluator& ev, const Value& value) {
  const auto level = ev.deeper();
  if (value.text()) return make_string(ev.to_text(value));
  if (!value.is<Sequence>()) return ev.to_expr(value);
  ListNode list;
  for (const Value& item : ev.items(value)) list.items.push_back(to_attribute(ev, item));
  return List(std::move(list));
}

PrimFunc with_outputs(Evaluator& ev, const PrimFunc& func, const Value& out_idx) {
  const Values positions = out_idx.is<Sequence>() ? ev.items(out_idx) : Values{out_idx};
  if (positions.empty()) return func;
  if (func->attrs.get(kOutIdxAttr)) {
    throw error(func.span(), "Out index conflict: out_idx is given, but the function already says what it returns")
        .help("drop out_idx, or the T.empty tensors");
  }
  const int64_t count = std::ssize(func->params);
  for (const Value& position : positions) {
    const int64_t at = ev.to_int(position);
    if (at < -count || at >= count || !buffer_of(func, func->params[(at + count) % count])) {
      throw error(func.span(), "out_idx {} names no tensor among this function's {} parameters", at, count);
    }
  }
  return with_attr(func, kOutIdxAttr, to_attribute(ev, ev.tuple(positions)));
}

}  // namespace

bool is_eager(const ast::Function& code) {
  bool has_body = false;
  bool defines_kernel = false;
  walk_statements(code.body, [&](const ast::Stmt& stmt) {
    for (const ast::Expr* decorator : stmt.decorators)
      defines_kernel = defines_kernel || last_name(*decorator) == "prim_func";
    const bool launches = stmt.kind == StmtKind::With && last_name(*stmt.arms[0].value).ends_with("Kernel");
    has_body =
        has_body || launches ||
        (stmt.kind == StmtKind::Annotated && stmt.value == nullptr && last_name(*stmt.items[0]).ends_with("Tensor"));
    return stmt.function == nullptr;
  });
  for (const ast::Parameter& param : code.parameters) {
    has_body = has_body || (param.annotation != nullptr && param.annotation->kind != ExprKind::Attribute &&
                            last_name(*param.annotation).ends_with("Tensor"));
  }
  return has_body && !defines_kernel;
}

void keep_annotations(Evaluator& ev, Function& function) {
  const auto makes_type = [](const ast::Parameter& param) {
    return param.annotation != nullptr && !param.annotation->items.empty() &&
           param.annotation->kind != ExprKind::Attribute && last_name(*param.annotation).ends_with("Tensor");
  };
  for (const ast::Parameter& param : function.code->parameters) {
    const Value type = makes_type(param) && ev.trace == nullptr ? ev.eval_or_unknown(*param.annotation) : Value();
    if (type.is<TensorType>()) function.annotations.emplace_back(param.name, type);
  }
}

void type_parameter(Evaluator& ev, const std::string& name, const Value& written) {
  const Value annotation = ev.plain(written);
  const auto input = ev.options.inputs.find(name);
  const bool has_input = input != ev.options.inputs.end();
  Buffer tensor;
  if (const auto* type = annotation.as<TensorType>()) {
    if (has_input) learn_constants(*ev.trace, *type, in_elements(input->second, *type));
    if (const auto described = described_input(ev, name)) learn_constants(*ev.trace, *type, *described);
    if (has_input && is_four_bit(lane_type(type->dtype)) && input->second.dtype == DType::Int8)
      ev.trace->signed_bytes.insert(name);
    tensor = declare_tensor(ev, name, *type).as<TileValue>()->tile->buffer();
  } else if (annotation.text() || (annotation.is<Builtin>() && parse_dtype(annotation.as<Builtin>()->name))) {
    return ev.bind(name, ev.device(ev.trace->params[name] = ev.builder().scalar(name, ev.to_dtype(annotation))));
  } else if (annotation.is<Builtin>() && annotation.as<Builtin>()->name == "T.ptr") {
    auto* pointer = ev.make<Untyped>();
    pointer->name = name;
    pointer->is_pointer = true;
    return ev.bind(name, pointer);
  } else if (has_input && !annotation.is<Unknown>()) {
    tensor =
        ev.builder().tensor(name, Exprs(input->second.shape.begin(), input->second.shape.end()), input->second.dtype);
  } else {
    throw ev.wrong_type(annotation, fmt::format("a type for '{}', such as T.Tensor(shape, dtype) or T.int32", name));
  }
  ev.trace->params[name] = tensor->data;
  ev.bind(name, ev.tile(tensor));
}

Value declare_tensor(Evaluator& ev, const std::string& name, const TensorType& type) {
  if (is_four_bit(lane_type(type.dtype))) ev.trace->packed[name] = lane_type(type.dtype);
  return ev.tile(ev.builder().tensor(name, type.shape, type.dtype, type.strides));
}

Value constant_size(Evaluator& ev, const std::string& name, DType dtype) {
  ev.builder();
  if (const Value* given = find_named(*ev.trace->given, name)) return ev.to_int(*given);
  if (const auto given = ev.defined(name)) return ev.to_int(*given);
  return ev.device(ev.trace->unknown_constants.emplace_back(name, dtype, ev.here()));
}

// A factory may define kernels that it does not return, so a failure waits until the kernel is needed.
Value trace_function(Evaluator& ev, Function& function, NamedValues given) {
  while (true) {
    try {
      return with_jit_options(ev, trace_once(ev, function, given), function.jit_options);
    } catch (const ConstantsFound&) {
      continue;
    } catch (const Diagnostic& failure) {
      if (ev.host != nullptr) throw;
      if (ev.open_tries > 0) throw Diagnostic(failure);
      const Value why = ev.unknown(failure);
      ev.unseen->skip_call(function, {.keywords = given}, why);
      return why;
    }
  }
}

void add_pass_configs(Evaluator& ev, Attrs& configs, const Value& table) {
  if (!table.is<Table>()) throw ev.wrong_type(table, "a dict of pass configs");
  for (const auto& [key, value] : table.as<Table>()->entries) {
    if (!is_pass_option(ev.to_text(key))) throw ev.fail("{}", no_such_pass_option(ev.to_text(key)));
    if (!value.is_none()) configs.set(ev.to_text(key), to_attribute(ev, value));
  }
}

std::vector<std::string> compile_flags_of(Evaluator& ev, const Value& flags) {
  std::vector<std::string> texts;
  for (const Value& flag : flags.text() ? Values{flags} : ev.items(flags)) texts.push_back(ev.to_text(flag));
  return texts;
}

Value with_jit_options(Evaluator& ev, const Value& kernel, const NamedValues& options) {
  if (!kernel.is<TracedKernel>()) return kernel;
  PrimFunc func = kernel.as<TracedKernel>()->func;
  for (const auto& [name, value] : options) {
    if (value.is_none()) continue;
    if (name == "out_idx") func = with_outputs(ev, func, value);
    if (name == "pass_configs") {
      const auto own = downcast<Dict>(func->attrs.get(kPassConfigsAttr));
      DictNode configs = own ? *own : DictNode{};
      try {
        add_pass_configs(ev, configs.items, value);
      } catch (Diagnostic& failure) {
        failure.locate(func.span());
        throw;
      }
      func = with_attr(func, kPassConfigsAttr, Dict(std::move(configs)));
    }
    if (name == "compile_flags") {
      const auto own = downcast<List>(func->attrs.get(kCompileFlagsAttr));
      ListNode flags = own ? *own : ListNode{};
      for (const std::string& flag : compile_flags_of(ev, value)) flags.items.push_back(make_string(flag));
      func = with_attr(func, kCompileFlagsAttr, List(std::move(flags)));
    }
  }
  TracedKernel* made = ev.copy_of(*kernel.as<TracedKernel>());
  made->func = func;
  return made;
}

}  // namespace tilec::script
