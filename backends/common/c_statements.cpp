#include "backends/common/aliases.h"
#include "backends/common/c_emitter.h"
#include "src/analysis/accesses.h"
#include "src/ir/reflection.h"
#include "src/pass/origin_marks.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {

std::string comma_separated(const std::vector<std::string>& texts) {
  std::string joined;
  for (const std::string& text : texts) joined += (joined.empty() ? "" : ", ") + text;
  return joined;
}

std::string CEmitter::emit(const Module& lowered, bool mark_origins) {
  mark_origins_ = mark_origins;
  for (const auto& entry : lowered->functions) {
    const std::string& name = NameMap<PrimFunc>::name_of(entry);
    if (name != lowered->entry) emit_function(name, entry.second);
  }
  return preamble() + helpers_ + code_;
}

std::string CEmitter::helper(const std::string& name, std::string_view definition) {
  if (helper_names_.insert(name).second) helpers_ += fmt::format("\n{}\n", definition);
  return name;
}

std::string CEmitter::function(const std::string& result, const std::string& name, const std::string& parameters,
                               const std::string& body) {
  return helper(name, fmt::format("{} {} {}({}) {{\n  {}\n}}", inline_qualifiers(), result, name, parameters, body));
}

std::string CEmitter::pointer_cast(const std::string& type, const std::string& pointer) {
  return fmt::format("({}){}", type, pointer);
}

std::string CEmitter::pointer_type(DType dtype, Scope /*scope*/, bool is_const) {
  return fmt::format("{}{}*", is_const ? "const " : "", type_name(dtype));
}

void CEmitter::line(const std::string& text) {
  code_ += origin_marks(origin_);
  code_ += fmt::format("{:{}}{}\n", "", depth_ * 2, text);
}

void CEmitter::define(const Var& var, const std::string& value) {
  line(fmt::format("const {} {} = {};", type_name(var.dtype()), names_.declare(var, var.name()), value));
}

void CEmitter::emit_function(const std::string& name, const PrimFunc& func) {
  const auto* launch = func->body.as<Launch>();
  if (launch == nullptr || func->form != Form::Synced) throw error(func.span(), "'{}' is not fully lowered", name);
  std::unordered_set<const Node*> read;
  const std::unordered_set<const Node*> handed_over = written_before_barriers(launch->body);
  punned_ = punned_buffers(launch->body);
  written_.clear();
  for (const Access& access : accesses_of(func->body)) {
    if (access.reads) read.insert(access.storage());
    if (access.writes) written_.insert(access.storage());
    if (access.site.kind() == NodeKind::Address) addressed_.insert(access.storage());
  }
  for_each<View>(func->body, [&](const View& view, const Object&) { addressed_.insert(view.buffer->data.get()); });
  const Facts::Scope known(facts_);
  names_.open_scope();
  std::vector<std::string> parameters;
  for (const Var& param : func->params) {
    const Buffer buffer = buffer_of(func, param);
    if (!buffer) {
      parameters.push_back(fmt::format("{} {}", scalar_parameter(param.dtype()), names_.declare(param, param.name())));
      continue;
    }
    owners_[buffer->data.get()] = buffer;
    for (const Expr& size : buffer->shape) facts_.assume(size >= 0);
    // `__restrict__` would let a toolchain move the accesses of an updated tensor across a barrier.
    const bool is_written = written_.contains(buffer->data.get());
    const bool is_updated = (is_written && read.contains(buffer->data.get())) ||
                            handed_over.contains(buffer->data.get()) || launch->overlaps_previous;
    parameters.push_back(fmt::format("{} {}{}", pointer_type(buffer->dtype, Scope::Global, !is_written),
                                     is_updated ? "" : "__restrict__ ", names_.declare(buffer, buffer->name)));
  }
  if (!launch->prelude.empty()) helper(launch->prelude, launch->prelude);
  code_ += fmt::format("\n{} {{\n", signature(c_identifier(name), *launch, std::move(parameters)));
  ++depth_;
  for (size_t axis = 0; axis < launch->grid.size(); ++axis) {
    facts_.bind_loop(launch->block_vars[axis], 0, launch->grid[axis]);
    if (mentions(launch->body, launch->block_vars[axis]))
      define(launch->block_vars[axis], block_index(static_cast<int>(axis)));
  }
  facts_.bind(launch->thread_var, {0, launch->threads - 1});
  define(launch->thread_var, thread_index());
  for (const std::string& text : first_lines()) line(text);
  emit_stmt(launch->body);
  --depth_;
  line("}");
  names_.close_scope();
}

void CEmitter::emit_block(const std::string& head, const Stmt& body) {
  line(head + " {");
  const Facts::Scope known(facts_);
  names_.open_scope();
  ++depth_;
  emit_stmt(body);
  --depth_;
  names_.close_scope();
}

void CEmitter::emit_alloc(const Buffer& buffer) {
  if (buffer->scope == Scope::TensorMemory) return;  // instructions reach it by number
  owners_[buffer->data.get()] = buffer;
  const std::string& name = names_.declare(buffer, buffer->name);
  if (is_shared(buffer->scope)) return line(declare_shared(name, buffer));
  const int64_t count = std::max<int64_t>(bytes_of(buffer) / bytes_of(buffer->dtype), 1);
  line(fmt::format("{}{} {}[{}];", addressed_.contains(buffer->data.get()) ? "alignas(16) " : "",
                   type_name(buffer->dtype), name, count));
}

void CEmitter::emit_view(const Buffer& buffer) {
  if (buffer->scope == Scope::TensorMemory) return;
  if (const auto found = addresses_.find(buffer->data.get()); found != addresses_.end()) {
    const std::string type = pointer_type(buffer->dtype, Scope::Global, /*is_const=*/false);
    const std::string start = fmt::format("({} + {})", names_[found->second], buffer->byte_offset);
    return line(
        fmt::format("{} const {} = {};", type, names_.declare(buffer, buffer->name), pointer_cast(type, start)));
  }
  const Buffer& owner = owners_.at(buffer->data.get());
  if (owner->dtype == buffer->dtype && buffer->byte_offset == 0) return names_.alias(buffer, owner);
  const bool is_const = buffer->scope == Scope::Global && !written_.contains(buffer->data.get());
  std::string start = names_[owner];
  if (buffer->byte_offset != 0) {
    if (bytes_of(owner->dtype) != 1) start = pointer_cast(pointer_type(DType::UInt8, buffer->scope, is_const), start);
    start = fmt::format("({} + {})", start, buffer->byte_offset);
  }
  const std::string type = pointer_type(buffer->dtype, buffer->scope, is_const);
  line(fmt::format("{} const {} = {};", type, names_.declare(buffer, buffer->name), pointer_cast(type, start)));
}

void CEmitter::emit_branch(const If& branch) {
  emit_block(fmt::format("if ({})", condition(branch)), branch.then_case);
  if (branch.else_case) emit_block("} else", branch.else_case);
  line("}");
}

void CEmitter::emit_loop(const For& loop) {
  names_.open_scope();
  const Facts::Scope known(facts_);
  const std::string start = expr(loop.min);
  std::string end = expr(loop.min + loop.extent);
  const std::string name = names_.declare(loop.var, loop.var.name());
  std::string declarations = fmt::format("{} {} = {}", type_name(loop.var.dtype()), name, start);
  const Var stop(loop.var.name() + "_end");
  if (!constant_of(loop.min + loop.extent)) {
    const std::string stop_name = names_.declare(stop, stop.name());
    declarations += fmt::format(", {} = {}", stop_name, std::exchange(end, stop_name));
  }
  // The toolchain does not know what the launch has checked, and would add a path around the loop.
  const bool tests_at_end = !constant_of(loop.extent) && facts_.proves(loop.extent > 0);
  facts_.bind_loop(loop.var, loop.min, loop.extent);

  const bool is_unrolled = loop.kind == LoopKind::Unrolled || loop.kind == LoopKind::Vectorized;
  const bool holds_unrolled = contains(loop.body, [](const Object& node) {
    return node.as<For>() != nullptr && node.as<For>()->kind == LoopKind::Unrolled;
  });
  // Unrolling a loop over whole tiles gains nothing and multiplies the toolchain's time.
  const bool calls_hardware = contains(loop.body, [](const Object& node) {
    const Call* applied = node.as<Evaluate>() != nullptr ? node.as<Evaluate>()->value.as<Call>() : nullptr;
    return applied != nullptr && !applied->op->has(Trait::MovesRun) && applied->op->effect != Effect::Opaque;
  });
  if (tests_at_end) {
    line("{");
    ++depth_;
    line(declarations + ";");
  }
  if (is_unrolled && constant_of(loop.extent)) line("#pragma unroll");
  if (is_unrolled && constant_of(loop.extent) && constant_of(loop.min)) unrolled_.insert(loop.var.get());
  if (const int64_t trips = is_unrolled ? 0 : trips_at_once(loop); trips > 0) {
    line(fmt::format("#pragma unroll {}", trips));
  } else if (!is_unrolled && holds_unrolled && calls_hardware) {
    line("#pragma unroll 1");
  }
  if (tests_at_end) {
    emit_block("do", loop.body);
    line(fmt::format("}} while (++{} < {});", name, end));
    --depth_;
  } else {
    emit_block(fmt::format("for ({}; {} < {}; ++{})", declarations, name, end, name), loop.body);
  }
  line("}");
  names_.close_scope();
}

void CEmitter::emit_atomic(const Atomic& update) {
  const bool releases = update.order != MemoryOrder::Relaxed && update.order != MemoryOrder::Acquire;
  const bool acquires = update.order != MemoryOrder::Relaxed && update.order != MemoryOrder::Release;
  if (releases) line(memory_fence() + ";");
  const std::string old = atomic(update, "&" + element(update.buffer, update.indices));
  if (update.result) {
    define(update.result, old);
  } else {
    line(old + ";");
  }
  if (acquires) line(memory_fence() + ";");
}

void CEmitter::emit_stmt(const Stmt& stmt) {
  const Span outer = origin_;
  if (mark_origins_ && stmt.span()) origin_ = stmt.span();
  try {
    emit_by_kind(stmt);
  } catch (Diagnostic& unsupported) {
    unsupported.locate(stmt.span());
    throw;
  }
  origin_ = outer;
}

void CEmitter::emit_by_kind(const Stmt& stmt) {
  switch (stmt.kind()) {
    case NodeKind::Seq:
      for (const Stmt& item : stmt.as<Seq>()->seq) emit_stmt(item);
      return;
    case NodeKind::Let: {
      const auto& [value, var] = *stmt.as<Let>();
      if (const Call* pointer = as_call(value, "pointer_at"))
        return define(addresses_[var.get()] = Var(var.name() + "_address", DType::UInt64), expr(pointer->args[0]));
      define(var, expr(value));
      return facts_.bind_value(var, value);
    }
    case NodeKind::Store: {
      const Store& write = *stmt.as<Store>();
      const std::string place = element(write.buffer, write.indices);
      return line(fmt::format("{} = {};", place, expr(write.value)));
    }
    case NodeKind::While:
      emit_block(fmt::format("while ({})", expr(stmt.as<While>()->condition)), stmt.as<While>()->body);
      return line("}");
    case NodeKind::Jump: {
      constexpr const char* kJumps[] = {"break;", "continue;", "return;"};
      return line(kJumps[static_cast<int>(stmt.as<Jump>()->kind)]);
    }
    case NodeKind::Assert: {
      const std::string message =
          fmt::format("line {}: assertion failed: {}", stmt.span().line(), stmt.as<Assert>()->message);
      const std::string holds = expr(stmt.as<Assert>()->condition);
      return line(fmt::format("if (!({})) {};", holds, abort_with(message)));
    }
    case NodeKind::Assume: return facts_.assume(stmt.as<Assume>()->condition);
    case NodeKind::Alloc: return emit_alloc(stmt.as<Alloc>()->buffer);
    case NodeKind::View: return emit_view(stmt.as<View>()->buffer);
    case NodeKind::Atomic: return emit_atomic(*stmt.as<Atomic>());
    case NodeKind::Evaluate:
      if (const std::string text = expr(stmt.as<Evaluate>()->value); !text.empty()) line(text + ";");
      return;
    case NodeKind::If: return emit_branch(*stmt.as<If>());
    case NodeKind::For: return emit_loop(*stmt.as<For>());
    default: throw error(stmt.span(), "a {} statement cannot be emitted", node_type(stmt.kind()).name);
  }
}

}  // namespace tilec
