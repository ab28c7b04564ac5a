#include "tilec/ir/module.h"
#include "tilec/ir/operators.h"

namespace tilec {
namespace {

constexpr std::pair<std::string_view, Scope> kScopes[] = {
    {"global", Scope::Global}, {"shared", Scope::Shared},           {"shared.dyn", Scope::SharedDynamic},
    {"local", Scope::Local},   {"local.fragment", Scope::Fragment}, {"shared.tmem", Scope::TensorMemory},
    {"", Scope::Global},
};

template <class N>
const N& fields_of(const Node* node) {
  return static_cast<const Boxed<N>*>(node)->value;
}

DType type_of(const Node* node) {
  switch (node->kind) {
    case NodeKind::IntImm: return fields_of<IntImm>(node).dtype;
    case NodeKind::FloatImm: return fields_of<FloatImm>(node).dtype;
    case NodeKind::VarNode: return fields_of<VarNode>(node).dtype;
    case NodeKind::Cast: return fields_of<Cast>(node).dtype;
    case NodeKind::Call: return fields_of<Call>(node).dtype;
    case NodeKind::Unary: return fields_of<Unary>(node).a.dtype();
    case NodeKind::Select: return fields_of<Select>(node).true_value.dtype();
    case NodeKind::Load: return fields_of<Load>(node).buffer->dtype;
    case NodeKind::Binary: {
      const auto& binary = fields_of<Binary>(node);
      return is_comparison(binary.op) ? vector_of(DType::Bool, lane_count(binary.a.dtype())) : binary.a.dtype();
    }
    case NodeKind::Shuffle: {
      const auto& [parts, lanes] = fields_of<Shuffle>(node);
      const bool is_sound = !parts.empty() && parts[0] && !lanes.empty() && lanes.size() <= kMostVectorLanes;
      return is_sound ? vector_of(parts[0].dtype(), std::ssize(lanes)) : DType::Void;
    }
    case NodeKind::ExtractLane: return lane_type(fields_of<ExtractLane>(node).vector.dtype());
    default: return DType::Handle;
  }
}

}  // namespace

// Nodes freed while another is being freed wait in a queue, so that a deep tree cannot overflow the stack.
void Object::release() noexcept {
  if (node_->references_.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
  thread_local std::vector<const Node*>* waiting = nullptr;
  if (waiting != nullptr) {
    waiting->push_back(node_);
    return;
  }
  std::vector<const Node*> queue;
  waiting = &queue;
  delete node_;
  while (!queue.empty()) {
    const Node* next = queue.back();
    queue.pop_back();
    delete next;
  }
  waiting = nullptr;
}

Node* Expr::typed(Node* node) {
  node->dtype = type_of(node);
  return node;
}

Expr::Expr(int64_t value) : Expr(IntImm{value == static_cast<int32_t>(value) ? DType::Int32 : DType::Int64, value}) {}
Expr::Expr(double value) : Expr(FloatImm{DType::Float32, static_cast<float>(value)}) {}

std::string_view name_of(Scope scope) { return kScopes[static_cast<int>(scope)].first; }

std::optional<Scope> parse_scope(std::string_view name) {
  if (name == "metal.simdgroup") return Scope::Local;
  for (const auto& [spelling, scope] : kScopes) {
    if (spelling == name) return scope;
  }
  return std::nullopt;
}

std::string_view name_of(Form form) {
  constexpr std::string_view kNames[] = {"tile", "thread", "synced"};
  return kNames[static_cast<int>(form)];
}

Buffer make_buffer(std::string name, Exprs shape, DType dtype, Scope scope, Span span) {
  const Var data(name, DType::Handle, span);
  return Buffer({.name = std::move(name), .data = data, .dtype = dtype, .shape = std::move(shape), .scope = scope},
                std::move(span));
}

Region whole(const Buffer& buffer) {
  return Region({buffer, Exprs(buffer->shape.size(), Expr(0)), buffer->shape}, buffer.span());
}

Stmt seq(const Stmts& stmts) {
  Stmts flat;
  for (const Stmt& stmt : stmts) {
    if (const auto* nested = stmt.as<Seq>()) {
      flat.insert(flat.end(), nested->seq.begin(), nested->seq.end());
    } else if (stmt) {
      flat.push_back(stmt);
    }
  }
  if (flat.size() == 1) return flat.front();
  const Span span = flat.empty() ? Span() : flat.front().span();
  return {Seq{std::move(flat)}, span};
}

Stmts statements_of(const Stmt& stmt) {
  if (const auto* sequence = stmt.as<Seq>()) return sequence->seq;
  return stmt ? Stmts{stmt} : Stmts{};
}

bool is_empty(const Stmt& stmt) {
  const auto* sequence = stmt.as<Seq>();
  return !stmt || (sequence != nullptr && sequence->seq.empty());
}

Buffer buffer_of(const PrimFunc& func, const Var& param) {
  for (const auto& [key, buffer] : func->buffer_map) {
    if (key.same_as(param)) return buffer;
  }
  return {};
}

PrimFunc with_body(const PrimFunc& func, Stmt body) {
  if (body.same_as(func->body)) return func;
  PrimFuncNode changed = *func;
  changed.body = std::move(body);
  return PrimFunc(std::move(changed), func.span());
}

PrimFunc with_attr(const PrimFunc& func, const std::string& name, Object value) {
  PrimFuncNode changed = *func;
  changed.attrs.set(name, std::move(value));
  return PrimFunc(std::move(changed), func.span());
}

Module make_module(const PrimFunc& entry, const std::string& name) {
  ModuleNode module{.entry = name};
  module.functions.set(name, entry);
  return Module(std::move(module), entry.span());
}

PrimFunc entry_of(const Module& module) { return module->functions.get(module->entry); }

}  // namespace tilec
