#include "backends/cpu/emit/emitter.h"

#include "backends/cpu/emit/expressions.h"
#include "backends/cpu/emit/microkernel.h"
#include "backends/cpu/emit/numbers.h"
#include "backends/cpu/ops/processor_ops.h"
#include "backends/cpu/passes/cycles.h"
#include "backends/cpu/passes/vector_loops.h"
#include "backends/cpu/runtime/toolchain.h"
#include "src/analysis/accesses.h"
#include "src/ir/arithmetic.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cpu {
namespace {

/// Arrays up to this size lie on the stack, where LLVM can move them to registers; larger ones lie in the scratch.
constexpr int64_t kLargestStackArray = 256;
constexpr int64_t kMostLanes = 64;
constexpr int64_t kMostUnrolledTrips = 64;

const char* ordering_of(MemoryOrder order) {
  constexpr const char* kNames[] = {"monotonic", "acquire", "release", "acq_rel", "seq_cst"};
  return kNames[static_cast<size_t>(order)];
}

/// The operation of `atomicrmw` that does it, or null.
const char* atomic_operation(Combiner op, DType dtype) {
  if (!is_int(dtype)) return nullptr;
  switch (op) {
    case Combiner::Sum: return "add";
    case Combiner::Max: return is_signed_int(dtype) ? "max" : "umax";
    case Combiner::Min: return is_signed_int(dtype) ? "min" : "umin";
    case Combiner::BitAnd: return "and";
    case Combiner::BitOr: return "or";
    default: return "xor";
  }
}

std::string with_percents_doubled(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '%' ? 2 : 1, c);
  return escaped;
}

class FunctionEmitter {
 public:
  FunctionEmitter(Code& code, const Architecture& architecture, Microkernels& microkernels, bool mark_origins)
      : mark_origins_(mark_origins),
        code_(code),
        architecture_(architecture),
        microkernels_(microkernels),
        expressions_(code, architecture) {}

  void emit_function(const std::string& name, const PrimFunc& func) {
    const auto* launch = func->body.as<Launch>();
    if (launch == nullptr || launch->threads != 1) {
      throw error(func.span(), "'{}' was not lowered for the CPU: its body must be a launch of one thread", name);
    }
    code_.begin_function(
        fmt::format("define ptr @{}(ptr noalias %arguments, ptr noalias align {} %scratch, i32 %block0, i32 %block1, "
                    "i32 %block2, i32 %workers) #0",
                    quoted(name), kScratchAlignment));
    for (size_t n = 0; n < func->params.size(); ++n) bind_parameter(func->params[n], n);
    for (size_t axis = 0; axis < launch->block_vars.size(); ++axis) {
      expressions_.bind(launch->block_vars[axis], {&code_, fmt::format("%block{}", axis), DType::Int32});
    }
    expressions_.bind(launch->thread_var, code_.constant({DType::Int32, 0}));
    emit_scope(launch->body);
    code_.line("ret ptr null");
    code_.end_function();
    code_.declare(fmt::format("@{} = constant i64 {}", quoted(name + kScratchBytesSuffix), most_scratch_));
    code_.declare(fmt::format("@{} = constant i64 {}", quoted(name + kCyclesSuffix), cycles_of(launch->body)));
  }

 private:
  struct LoopLabels {
    std::string next;
    std::string done;
  };

  Value value_of(const Expr& expr) { return expressions_.value_of(expr); }
  Value int64(int64_t number) { return code_.constant(Scalar::from_int(DType::Int64, number)); }

  void bind_parameter(const Var& param, size_t position) {
    const Value place = element_address({&code_, "%arguments", DType::Handle}, DType::Int64, int64(position));
    const Value value = code_.reserve(stored_type(param.dtype()), 1, param.name());
    code_.assign(value, fmt::format("load {}, {}", value.type(), place.typed()));
    expressions_.bind(param, emit_cast(param.dtype(), value, architecture_));
  }

  /// The scratch that a scope takes is free again when it ends.
  void emit_scope(const Stmt& body) {
    const int64_t outer = scratch_in_use_;
    for (const Stmt& stmt : statements_of(body)) {
      const bool is_marked = mark_origins_ && stmt.span();
      const Span around = is_marked ? code_.exchange_origin(stmt.span()) : Span();
      emit(stmt);
      if (is_marked) code_.exchange_origin(around);
    }
    scratch_in_use_ = outer;
  }

  void emit(const Stmt& stmt) {
    expressions_.set_span(stmt.span());
    if (const auto* let = stmt.as<Let>()) return expressions_.bind(let->var, value_of(let->value));
    if (const auto* alloc = stmt.as<Alloc>()) return allocate(alloc->buffer);
    if (const auto* write = stmt.as<Store>())
      return expressions_.store(write->buffer, write->indices.at(0), value_of(write->value));
    if (const auto* atomic = stmt.as<Atomic>()) return emit_atomic(*atomic);
    if (const auto* evaluate = stmt.as<Evaluate>()) return emit_effect(evaluate->value);
    if (const auto* branch = stmt.as<If>()) return emit_branch(*branch);
    if (const auto* counted = stmt.as<For>()) return emit_for(*counted);
    if (const auto* repeat = stmt.as<While>()) return emit_while(*repeat);
    if (const auto* jump = stmt.as<Jump>()) return emit_jump(jump->kind);
    if (const auto* check = stmt.as<Assert>()) return emit_assert(*check);
    if (const auto* block = stmt.as<Unordered>()) return emit_scope(block->body);
    if (stmt.kind() != NodeKind::View && stmt.kind() != NodeKind::Assume) {
      throw error(expressions_.span(), "this statement was not lowered for the CPU");
    }
  }

  void allocate(const Buffer& buffer) {
    if (buffer->scope == Scope::Global)
      throw error(expressions_.span(), "global storage must be made outside T.Kernel");
    const int64_t bytes = buffer->byte_offset + bytes_of(buffer);
    if (bytes <= kLargestStackArray) return expressions_.bind(buffer->data, code_.stack_slot(buffer->name, bytes));
    const Value start = code_.reserve(DType::Handle, 1, buffer->name);
    code_.assign(start, fmt::format("getelementptr i8, ptr %scratch, i64 {}", scratch_in_use_));
    expressions_.bind(buffer->data, start);
    scratch_in_use_ += ceil_divide(bytes, kScratchAlignment) * kScratchAlignment;
    most_scratch_ = std::max(most_scratch_, scratch_in_use_);
  }

  /// Only global memory is shared with other threads.
  void emit_atomic(const Atomic& atomic) {
    const Value operand = value_of(atomic.value);
    const Expr& index = atomic.indices.at(0);
    Value old;
    if (atomic.buffer->scope != Scope::Global) {
      old = value_of(Load{atomic.buffer, atomic.indices});
      expressions_.store(atomic.buffer, index, emit_binary(binary_op_of(atomic.op), old, operand, architecture_));
    } else if (const char* operation = atomic_operation(atomic.op, operand.dtype)) {
      const Value place = expressions_.address_of(atomic.buffer, index);
      old = code_.define(
          operand.dtype, 1,
          fmt::format("atomicrmw {} {}, {} {}", operation, place.typed(), operand.typed(), ordering_of(atomic.order)));
    } else {
      old = exchange_until_done(atomic, expressions_.address_of(atomic.buffer, index), operand);
    }
    if (atomic.result) expressions_.bind(atomic.result, old);
  }

  Value exchange_until_done(const Atomic& atomic, const Value& place, const Value& operand) {
    const DType dtype = operand.dtype;
    const DType bits = unsigned_like(dtype);
    const std::string retry = code_.new_label("exchange");
    const std::string done = code_.new_label("exchanged");
    code_.jump(retry);
    code_.start_block(retry);
    const Value seen = code_.define(
        bits, 1, fmt::format("load atomic {}, {} monotonic, align {}", llvm_type(bits), place.typed(), bytes_of(bits)));
    Value old = reinterpreted(dtype, seen);
    const Value combined = emit_binary(binary_op_of(atomic.op), old, operand, architecture_);
    const Value wanted = reinterpreted(bits, combined);
    const Value outcome = code_.define(DType::Void, 1,
                                       fmt::format("cmpxchg {}, {}, {} {} monotonic", place.typed(), seen.typed(),
                                                   wanted.typed(), ordering_of(atomic.order)));
    code_.branch(code_.define(DType::Bool, 1, fmt::format("extractvalue {{{}, i1}} {}, 1", seen.type(), outcome.text)),
                 done, retry);
    code_.start_block(done);
    return old;
  }

  void emit_effect(const Expr& effect) {
    if (const auto product = BlockProduct::from(effect)) {
      microkernels_.emit_call(*product, expressions_);
    } else if (const auto transpose = BlockTranspose::from(effect)) {
      emit_block_transpose(*transpose, expressions_, architecture_);
    } else if (const Call* hint = as_call(effect, kPrefetchOp)) {
      prefetch(value_of(hint->args[0]));
    } else if (const Call* print = as_call(effect, "print_line")) {
      emit_print(print->args);
    } else {
      value_of(effect);
    }
  }

  void emit_print(const Exprs& args) {
    if (args[0].kind() != NodeKind::StringImm)
      throw error(expressions_.span(), "what is printed must start with a string");
    std::string_view rest = args[0].as<StringImm>()->value;
    std::string format;
    std::string operands;
    for (const Expr& arg : std::span(args).subspan(1)) {
      const size_t hole = std::min(rest.find("{}"), rest.size());
      const DType dtype = is_float(arg.dtype())        ? DType::Float64
                          : is_signed_int(arg.dtype()) ? DType::Int64
                                                       : DType::UInt64;
      format += with_percents_doubled(rest.substr(0, hole)) + (is_float(dtype)        ? "%f"
                                                               : is_signed_int(dtype) ? "%lld"
                                                                                      : "%llu");
      rest.remove_prefix(std::min(hole + 2, rest.size()));
      operands += ", " + emit_cast(dtype, value_of(arg), architecture_).typed();
    }
    code_.declare("declare i32 @printf(ptr, ...)");
    const Value text = code_.string(format + with_percents_doubled(rest) + "\n");
    code_.define(DType::Int32, 1, fmt::format("call i32 (ptr, ...) @printf({}{})", text.typed(), operands));
  }

  void emit_branch(const If& branch) {
    const Value condition = value_of(branch.condition);
    if (condition.lanes > 1) {
      expressions_.under_mask(condition, [&] { emit_scope(branch.then_case); });
      if (branch.else_case) expressions_.under_mask(negated(condition), [&] { emit_scope(branch.else_case); });
      return;
    }
    const std::string then_label = code_.new_label("then");
    const std::string else_label = code_.new_label("else");
    const std::string join = code_.new_label("end_if");
    code_.branch(condition, then_label, else_label);
    for (const auto& [label, arm] :
         {std::pair{then_label, branch.then_case}, std::pair{else_label, branch.else_case}}) {
      code_.start_block(label);
      emit_scope(arm);
      code_.jump(join);
    }
    code_.start_block(join);
  }

  /// Leaves off in the block where the next iteration starts.
  void emit_loop_body(const Value& goes_on, const Stmt& body, const LoopLabels& labels) {
    const std::string start = code_.new_label("body");
    code_.branch(goes_on, start, labels.done);
    code_.start_block(start);
    loops_.push_back(labels);
    emit_scope(body);
    loops_.pop_back();
    code_.jump(labels.next);
    code_.start_block(labels.next);
  }

  void emit_for(const For& loop) {
    const int64_t trips = constant_of(loop.extent).value_or(0);
    if (trips > 1 && trips <= kMostLanes && can_run_in_lanes(loop)) {
      return expressions_.in_lanes(loop.var, loop.min, trips, [&] { emit_scope(loop.body); });
    }
    const Value first = value_of(loop.min);
    const Value extent = expressions_.zero_if_idle(value_of(loop.extent));
    const std::string before = code_.block();
    const std::string test = code_.new_label("for_" + loop.var.name());
    const LoopLabels labels{code_.new_label("next"), code_.new_label("done")};
    const Value step = code_.reserve(first.dtype, 1, loop.var.name());
    const Value next_step = code_.reserve(first.dtype, 1, loop.var.name());
    code_.jump(test);
    code_.start_block(test);
    code_.assign(step, fmt::format("phi {} [0, %{}], [{}, %{}]", step.type(), before, next_step.text, labels.next));
    expressions_.bind(loop.var, constant_of(loop.min) == 0 ? step : first + step);
    emit_loop_body(compare("lt", step, extent), loop.body, labels);
    code_.assign(next_step, fmt::format("add nuw {}, 1", step.typed()));
    const bool unrolls = loop.kind == LoopKind::Unrolled && trips > 0 && trips <= kMostUnrolledTrips;
    code_.line(fmt::format("br label %{}{}", test, unrolls ? code_.unroll_hint(0) : ""));
    code_.start_block(labels.done);
  }

  void emit_while(const While& loop) {
    const std::string test = code_.new_label("while");
    const LoopLabels labels{code_.new_label("next"), code_.new_label("done")};
    code_.jump(test);
    code_.start_block(test);
    emit_loop_body(value_of(loop.condition), loop.body, labels);
    code_.jump(test);
    code_.start_block(labels.done);
  }

  void emit_jump(JumpKind kind) {
    if (kind == JumpKind::Return) {
      code_.line("ret ptr null");
    } else {
      code_.jump(kind == JumpKind::Break ? loops_.back().done : loops_.back().next);
    }
    code_.start_block(code_.new_label("unreached"));
  }

  /// The report names the file without its folder, so that an object does not depend on where it was built.
  void emit_assert(const Assert& check) {
    const Value holds = value_of(check.condition);
    const std::string passed = code_.new_label("passed");
    const std::string failed = code_.new_label("failed");
    const std::string place = expressions_.span().str();
    const std::string report = fmt::format("{}{}error: assertion failed{}{}", place.substr(place.rfind('/') + 1),
                                           place.empty() ? "" : ": ", check.message.empty() ? "" : ": ", check.message);
    code_.branch(holds, passed, failed);
    code_.start_block(failed);
    code_.line("ret " + code_.string(report).typed());
    code_.start_block(passed);
  }

  bool mark_origins_;
  Code& code_;
  const Architecture& architecture_;
  Microkernels& microkernels_;
  ExpressionEmitter expressions_;
  std::vector<LoopLabels> loops_;
  int64_t scratch_in_use_ = 0;
  int64_t most_scratch_ = 0;
};

}  // namespace

std::string emit_llvm_ir(const Module& lowered, const Architecture& architecture, bool mark_origins) {
  Code code;
  Microkernels microkernels(code, architecture);
  for (const auto& entry : lowered->functions) {
    const std::string& name = NameMap<PrimFunc>::name_of(entry);
    if (name != lowered->entry)
      FunctionEmitter(code, architecture, microkernels, mark_origins).emit_function(name, entry.second);
  }
  microkernels.emit_definitions();
  code.identify(marker_of(architecture));
  const std::string attributes = fmt::format(
      R"(nounwind "target-cpu"="{0}" "target-features"="{1}" "prefer-vector-width"="{2}" "min-legal-vector-width"="{2}")",
      architecture.llvm_cpu, architecture.llvm_features, architecture.vector_bytes * 8);
  return fmt::format("target triple = \"{}\"\n\n{}attributes #0 = {{ {} }}\n", architecture.triple, code.module_text(),
                     attributes);
}

}  // namespace tilec::cpu
