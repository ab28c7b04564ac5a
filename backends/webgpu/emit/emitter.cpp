#include "backends/webgpu/emit/emitter.h"

#include <bit>

#include "backends/common/aliases.h"
#include "backends/webgpu/emit/expressions.h"
#include "backends/webgpu/interface.h"
#include "backends/webgpu/ops.h"
#include "backends/webgpu/profile.h"
#include "src/ir/arithmetic.h"
#include "src/ir/reflection.h"
#include "src/ir/shuffles.h"
#include "src/pass/origin_marks.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::webgpu {
namespace {

constexpr std::string_view kWithoutCode[] = {"ptx_commit_group", "ptx_wait_group", "last_user_of"};

Object fold_constants(const Object& node) {
  bool is_constant = node.kind() >= NodeKind::Cast && node.kind() <= NodeKind::Call;
  if (is_constant) for_each_child(node, [&](const Object& child) { is_constant = is_constant && scalar_of(child); });
  if (const auto* choice = node.as<Select>(); choice != nullptr && scalar_of(choice->condition))
    return constant_of(choice->condition) != 0 ? choice->true_value : choice->false_value;
  if (!is_constant) return node;
  if (const auto* fields = node.as<Cast>()) return constant(scalar_of(fields->value)->cast(fields->dtype));
  if (const auto* fields = node.as<Unary>()) return constant(apply(fields->op, *scalar_of(fields->a)));
  if (const auto* fields = node.as<Binary>())
    return constant(apply(fields->op, *scalar_of(fields->a), *scalar_of(fields->b)));
  const Call& applied = *node.as<Call>();
  return applied.op->effect == Effect::Pure ? Object(call(applied.op->name, applied.args, applied.dtype)) : node;
}

class FunctionEmitter {
 public:
  FunctionEmitter(const PrimFunc& func, const PassContext& context, Code& code)
      : func_(func),
        launch_(*func->body.as<Launch>()),
        target_(context.target),
        profile_(Profile::of(target_)),
        interface_(func),
        storages_(func, profile_.has_f16),
        code_(code),
        out_(storages_, code, context.enabled("tl.enable_fast_math")),
        marks_origins_(context.enabled(kMarkOriginsConfig)) {}

  void emit(const std::string& name) {
    check_limits();
    declare_globals(name);
    std::string parameters =
        "@builtin(workgroup_id) tl_group: vec3<u32>, @builtin(local_invocation_index) tl_thread: u32";
    const bool has_shuffles = contains(launch_.body, is_shuffle);
    if (has_shuffles) {
      code_.directive(std::string(kEnableSubgroups));
      code_.directive("diagnostic(off, subgroup_uniformity);");
      parameters += ", @builtin(subgroup_invocation_id) tl_lane: u32";
    }
    code_.line("");
    code_.line(fmt::format("@compute @workgroup_size({})", launch_.threads));
    code_.block(fmt::format("fn {}({})", name, parameters), [&] {
      bind_scalars(name);
      bind_position(name);
      if (has_shuffles) out_.lane = out_.bind(Var("lane"), "i32(tl_lane)");
      emit_stmt(launch_.body);
    });
  }

 private:
  void check_limits() const {
    const Span& span = func_->body.span();
    if (!launch_.prelude.empty()) throw error(span, "a kernel on WebGPU cannot have a prelude");
    if (std::ssize(interface_.tensors) > profile_.bindings) {
      throw error(span, "this kernel uses {} tensors, but {} allows {}", interface_.tensors.size(), target_.str(),
                  profile_.bindings);
    }
    if (storages_.workgroup_bytes() > profile_.shared_bytes) {
      throw error(span, "this kernel needs {} bytes of shared memory, but {} has {} for a block",
                  storages_.workgroup_bytes(), target_.str(), profile_.shared_bytes)
          .note(span, "that includes what its threads exchange in shuffles and conditions")
          .help("use smaller tiles or a narrower type");
    }
  }

  void declare_globals(const std::string& name) {
    code_.global(fmt::format("@group(0) @binding(0) var<uniform> tl_{}_words: array<vec4<u32>, {}>;", name,
                             interface_.uniform_bytes() / 16));
    int binding = 0;
    for (const auto& [parameter, is_written] : interface_.tensors) {
      code_.global(fmt::format("@group(0) @binding({}) var<storage, {}> {};", ++binding,
                               is_written ? "read_write" : "read",
                               out_.memory.declare(storages_.of(buffer_of(func_, func_->params[parameter])))));
    }
    for (const Storage& storage : storages_.all()) {
      if (is_shared(storage.buffer->scope))
        code_.global(fmt::format("var<workgroup> {};", out_.memory.declare(storage)));
    }
  }

  static Word uniform_word(const std::string& name, size_t n) {
    return {fmt::format("tl_{}_words[{}].{}", name, n / 4, "xyzw"[n % 4])};
  }

  void bind_scalars(const std::string& name) {
    for (size_t n = 0; n < interface_.words.size(); ++n) {
      if (interface_.words[n].is_high) continue;
      const Var& scalar = func_->params[interface_.words[n].parameter];
      const size_t word = Interface::kFirstScalarWord + n;
      type_of(scalar.dtype());
      out_.bind(scalar, from_words(scalar.dtype(), {uniform_word(name, word), uniform_word(name, word + 1)}));
    }
    for (const auto& [param, buffer] : func_->buffer_map) {
      for (const Expr& size : buffer->shape) out_.facts.assume(size >= 0);
    }
  }

  /// The mask tells the driver's compiler which of WGSL's own bounds checks it can drop.
  void bind_position(const std::string& name) {
    for (size_t axis = 0; axis < launch_.grid.size(); ++axis) {
      const Var& block = launch_.block_vars[axis];
      out_.facts.bind_loop(block, 0, launch_.grid[axis]);
      if (mentions(launch_.body, block))
        out_.bind(block, fmt::format("i32({} + tl_group.{})", uniform_word(name, axis).text, "xyz"[axis]));
    }
    out_.facts.bind(launch_.thread_var, {0, launch_.threads - 1});
    out_.bind(launch_.thread_var,
              fmt::format("i32(tl_thread & {}u)", std::bit_ceil(static_cast<uint64_t>(launch_.threads)) - 1));
  }

  void emit_block(const std::string& head, const Stmt& body) {
    const Facts::Scope known(out_.facts);
    code_.block(head, [&] { emit_stmt(body); });
  }

  void emit_loop(const For& loop) {
    const Facts::Scope known(out_.facts);
    const std::string start = code_.named(out_.print(loop.min));
    const Var end(loop.var.name() + "_end", loop.var.dtype());
    const Expr limit = loop.min + loop.extent;
    const Expr stop = scalar_of(limit) ? limit : out_.bind(end, out_.print(limit));
    const std::string name = code_.declare(loop.var, loop.var.name());
    const bool is_long = bits_of(loop.var.dtype()) == 64;
    const std::string last = code_.named(out_.print(stop));
    const std::string test =
        !is_long ? fmt::format("{} < {}", name, last)
                 : fmt::format("tl_{}long_less({}, {})", is_signed_int(loop.var.dtype()) ? "" : "u", name, last);
    const std::string step = is_long ? fmt::format("{0} = tl_long_add({0}, tl_long(1))", name) : name + "++";
    out_.facts.bind_loop(loop.var, loop.min, loop.extent);
    emit_block(fmt::format("for (var {} = {}; {}; {})", name, start, test, step), loop.body);
  }

  void emit_atomic(const Atomic& update) {
    if (update.buffer->scope != Scope::Local) {
      const std::string old = out_.memory.atomic(update);
      if (update.result) out_.bind(update.result, old);
      return update.result ? void() : code_.line(old + ";");
    }
    const Var old = out_.bind(update.result ? update.result : Var("old", update.buffer->dtype),
                              out_.memory.load(update.buffer, update.indices));
    out_.memory.store(update.buffer, update.indices, out_.print(Binary{binary_op_of(update.op), old, update.value}));
  }

  void emit_effect(const Expr& value) {
    const auto* applied = value.as<Call>();
    if (applied == nullptr) return;
    if (std::ranges::count(kWithoutCode, applied->op->name) > 0) return;
    if (const int64_t bytes = bytes_moved(*applied)) {
      return out_.memory.move(*applied->args[0].as<Address>(), *applied->args[1].as<Address>(), bytes,
                              applied->args.size() > 3 ? cast(DType::Bool, applied->args[3]) : Expr());
    }
    if (!is_block_barrier(*applied)) return code_.line(fmt::format("_ = {};", out_.print(value)));
    if (orders_global_memory(*applied)) code_.line("storageBarrier();");
    code_.line("workgroupBarrier();");
  }

  void emit_stmt(const Stmt& stmt) {
    const Span outer = code_.origin;
    if (marks_origins_ && stmt.span()) code_.origin = stmt.span();
    try {
      emit_by_kind(stmt);
    } catch (Diagnostic& unsupported) {
      unsupported.locate(stmt.span());
      throw;
    }
    code_.origin = outer;
  }

  void emit_by_kind(const Stmt& stmt) {
    switch (stmt.kind()) {
      case NodeKind::Seq:
        for (const Stmt& item : stmt.as<Seq>()->seq) {
          emit_stmt(item);
          if (item.kind() == NodeKind::Jump) break;
        }
        return;
      case NodeKind::Let: {
        const auto& [value, var] = *stmt.as<Let>();
        out_.bind(var, out_.print(value));
        return out_.facts.bind_value(var, value);
      }
      case NodeKind::Store: {
        const Store& write = *stmt.as<Store>();
        return out_.memory.store(write.buffer, write.indices, out_.print(write.value));
      }
      case NodeKind::If: {
        const If& branch = *stmt.as<If>();
        emit_block("if " + out_.print(branch.condition), branch.then_case);
        return is_empty(branch.else_case) ? void() : emit_block("else", branch.else_case);
      }
      case NodeKind::While: {
        const While& repeat = *stmt.as<While>();
        return emit_block("loop", seq({Stmt(If{logical_not(repeat.condition), Jump{JumpKind::Break}}), repeat.body}));
      }
      case NodeKind::Jump: {
        constexpr const char* kJumps[] = {"break;", "continue;", "return;"};
        return code_.line(kJumps[static_cast<int>(stmt.as<Jump>()->kind)]);
      }
      case NodeKind::Alloc:
        if (const Storage* own = storages_.find_local(stmt.as<Alloc>()->buffer))
          code_.line(fmt::format("var {};", out_.memory.declare(*own)));
        return;
      case NodeKind::View:
      case NodeKind::Assert: return;  // a shader cannot stop, or tell anyone
      case NodeKind::Assume: return out_.facts.assume(stmt.as<Assume>()->condition);
      case NodeKind::Atomic: return emit_atomic(*stmt.as<Atomic>());
      case NodeKind::Evaluate: return emit_effect(stmt.as<Evaluate>()->value);
      case NodeKind::For: return emit_loop(*stmt.as<For>());
      default: throw error(stmt.span(), "a {} statement cannot be emitted", node_type(stmt.kind()).name);
    }
  }

  const PrimFunc& func_;
  const Launch& launch_;
  const Target& target_;
  Profile profile_;
  Interface interface_;
  Storages storages_;
  Code& code_;
  Expressions out_;
  bool marks_origins_;
};

}  // namespace

std::string emit_source(const Module& lowered, const PassContext& context) {
  Code code;
  for (const auto& entry : lowered->functions) {
    const std::string& name = NameMap<PrimFunc>::name_of(entry);
    if (name == lowered->entry) continue;
    const PrimFunc& func = entry.second;
    if (func->body.kind() != NodeKind::Launch || func->form != Form::Synced)
      throw error(func.span(), "'{}' is not fully lowered", name);
    try {
      const PrimFunc folded = with_body(func, Stmt(rewrite_objects(func->body, fold_constants).get()));
      FunctionEmitter(folded, context, code).emit(c_identifier(name));
    } catch (Diagnostic& unsupported) {
      unsupported.locate(func->body.span());
      throw;
    }
  }
  return fmt::format("// Generated by Tilec for {}.\n{}", context.target.str(), code.finish());
}

ScalarRules emitter_rules() {
  // WGSL leaves open how a float is rounded to f16, and `%` of negative numbers is wrong on some drivers.
  return {.converts = [](DType from, DType to) { return from == DType::Float16 || bits_of(to) == 64; },
          .has_signed_remainder = false};
}

}  // namespace tilec::webgpu
