#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include "tilec/support/dtype.h"
#include "tilec/support/span.h"

namespace tilec {

// clang-format off
#define TILEC_EXPR_NODES(X) \
  X(IntImm) X(FloatImm) X(StringImm) X(VarNode) X(Cast) X(Unary) X(Binary) X(Select) X(Load) X(Address) X(Call) \
  X(Shuffle) X(ExtractLane)
#define TILEC_STMT_NODES(X) \
  X(Seq) X(Let) X(Alloc) X(View) X(Store) X(Atomic) X(Evaluate) X(If) X(For) X(While) X(Jump) X(Assert) X(Assume) \
  X(Unordered) X(Launch) X(LaunchThread) X(Invoke) \
  X(Copy) X(Fill) X(Gemm) X(Reduce) X(Scan) X(TileAtomic) X(Transpose) X(Im2col) X(Parallel)
#define TILEC_OTHER_NODES(X) \
  X(BufferNode) X(RegionNode) X(ListNode) X(DictNode) X(TensorValueNode) X(FunctionNameNode) X(PrimFuncNode) \
  X(ModuleNode)
#define TILEC_NODES(X) TILEC_EXPR_NODES(X) TILEC_STMT_NODES(X) TILEC_OTHER_NODES(X)
// clang-format on

#define TILEC_ENUMERATOR(Name) Name,
enum class NodeKind : uint8_t { TILEC_NODES(TILEC_ENUMERATOR) };
#undef TILEC_ENUMERATOR

constexpr bool is_expr(NodeKind kind) { return kind < NodeKind::Seq; }
constexpr bool is_stmt(NodeKind kind) { return kind >= NodeKind::Seq && kind < NodeKind::BufferNode; }
constexpr bool is_tile_op(NodeKind kind) { return kind >= NodeKind::Copy && kind <= NodeKind::Parallel; }

/// What equality, hashing and rewriting make of a field.
enum class FieldRole : uint8_t {
  Plain,
  Label,      ///< a name for people, outside equality
  Tag,        ///< part of the node's identity: a mismatch in it is reported at the node
  Binder,     ///< defines its variables, or its buffer's storage
  Signature,  ///< defines every variable in it that is not yet defined
};

// TILEC_NODE(Name, (Type, field), (Type, field, Role), ...) declares a plain struct. The one list also drives
// equality, hashing, mismatch paths, JSON, visiting and rebuilding.
#define TILEC_NODE(Name, ...)                         \
  struct Name {                                       \
    static constexpr NodeKind kKind = NodeKind::Name; \
    TILEC_EACH(TILEC_DECLARE_FIELD, __VA_ARGS__)      \
    template <class Lister>                           \
    static void list_fields(Lister& lister) {         \
      using Self = Name;                              \
      TILEC_EACH(TILEC_LIST_FIELD, __VA_ARGS__)       \
    }                                                 \
  }
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types, names and argument lists.
#define TILEC_DECLARE_FIELD(Type, field, ...) Type field{};
#define TILEC_LIST_FIELD(Type, field, ...) \
  lister.template add<&Self::field>(#field __VA_OPT__(, FieldRole::__VA_ARGS__));
#define TILEC_EACH(macro, ...) TILEC_RESCAN(TILEC_EACH_STEP(macro, __VA_ARGS__))
#define TILEC_EACH_STEP(macro, first, ...) macro first __VA_OPT__(TILEC_EACH_AGAIN TILEC_PARENS(macro, __VA_ARGS__))
#define TILEC_EACH_AGAIN() TILEC_EACH_STEP
#define TILEC_PARENS ()
#define TILEC_RESCAN(...) TILEC_RESCAN_4(TILEC_RESCAN_4(TILEC_RESCAN_4(TILEC_RESCAN_4(__VA_ARGS__))))
#define TILEC_RESCAN_4(...) TILEC_RESCAN_1(TILEC_RESCAN_1(TILEC_RESCAN_1(TILEC_RESCAN_1(__VA_ARGS__))))
#define TILEC_RESCAN_1(...) __VA_ARGS__
// NOLINTEND(bugprone-macro-parentheses)

/// The shared, immutable box around a node's fields.
class Node {
 public:
  Node(const Node&) = delete;
  Node& operator=(const Node&) = delete;
  virtual ~Node() = default;

  const NodeKind kind;
  DType dtype = DType::Void;  ///< of an expression
  Span span;

 protected:
  Node(NodeKind node_kind, Span where) : kind(node_kind), span(std::move(where)) {}

 private:
  friend class Object;
  mutable std::atomic<int> references_{0};
};

template <class N>
struct Boxed final : Node {
  Boxed(N fields, Span where) : Node(N::kKind, std::move(where)), value(std::move(fields)) {}
  N value;
};

/// A counted reference to any node, or null. To change a node, copy its struct, edit the copy and box it again.
class Object {
 public:
  Object() = default;
  explicit Object(const Node* node) : node_(node) {
    if (node_ != nullptr) node_->references_.fetch_add(1, std::memory_order_relaxed);
  }
  Object(const Object& other) : Object(other.node_) {}
  Object(Object&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Object& operator=(Object other) noexcept {
    std::swap(node_, other.node_);
    return *this;
  }
  ~Object() {
    if (node_ != nullptr) release();
  }

  explicit operator bool() const { return node_ != nullptr; }
  /// The node's identity, for use as a key.
  const Node* get() const { return node_; }
  bool same_as(const Object& other) const { return node_ == other.node_; }
  NodeKind kind() const { return node_->kind; }
  const Span& span() const { return node_->span; }

  /// The node's fields if it is an `N`, else null.
  template <class N>
  const N* as() const {
    return node_ != nullptr && node_->kind == N::kKind ? &static_cast<const Boxed<N>*>(node_)->value : nullptr;
  }

 private:
  void release() noexcept;

  const Node* node_ = nullptr;
};

/// A reference to a node of one known type.
template <class N>
class Ref : public Object {
 public:
  Ref() = default;
  explicit Ref(const Node* node) : Object(node) {}
  explicit Ref(N fields, Span span = {}) : Object(new Boxed<N>(std::move(fields), std::move(span))) {}

  static bool accepts(NodeKind kind) { return kind == N::kKind; }
  const N& operator*() const { return static_cast<const Boxed<N>*>(get())->value; }
  const N* operator->() const { return &**this; }
};

/// The same node under the handle type `H`, or null if it is not of that type.
template <class H>
H downcast(const Object& object) {
  return object && H::accepts(object.kind()) ? H(object.get()) : H();
}

}  // namespace tilec
