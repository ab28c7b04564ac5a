#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tilec/ir/object.h"
#include "tilec/layout/fragment_layout.h"
#include "tilec/layout/shared_layout.h"

namespace tilec {

struct Op;

/// A scalar or a vector that the kernel computes. Boxing a struct, as in `Expr(Binary{...}, span)`, never folds or
/// converts; the operators of "tilec/ir/operators.h" do. On vectors, an operation works on each lane.
class Expr : public Object {
 public:
  Expr() = default;
  explicit Expr(const Node* node) : Object(node) {}
  template <class N>
    requires(is_expr(N::kKind))
  Expr(N fields, Span span = {}) : Object(typed(new Boxed<N>(std::move(fields), std::move(span)))) {}

  /// An int32 constant, or an int64 one if it does not fit.
  Expr(int value) : Expr(static_cast<int64_t>(value)) {}
  Expr(int64_t value);
  /// A float32 constant.
  Expr(double value);
  Expr(bool value) = delete;

  static bool accepts(NodeKind kind) { return is_expr(kind); }
  DType dtype() const { return get()->dtype; }

  /// Works out and records the type of a node under construction.
  static Node* typed(Node* node);
};

using Exprs = std::vector<Expr>;

TILEC_NODE(VarNode, (std::string, name, Label), (DType, dtype));

/// An immutable variable. Its identity is its node, not its name.
class Var : public Expr {
 public:
  Var() = default;
  explicit Var(const Node* node) : Expr(node) {}
  explicit Var(std::string name, DType dtype = DType::Int32, Span span = {})
      : Expr(VarNode{std::move(name), dtype}, std::move(span)) {}

  static bool accepts(NodeKind kind) { return kind == NodeKind::VarNode; }
  const std::string& name() const { return as<VarNode>()->name; }
};

enum class Scope : uint8_t {
  Global,
  Shared,         ///< "shared": one for each block
  SharedDynamic,  ///< "shared.dyn": the same; both end up in the block's arena
  Local,          ///< one whole array for each thread; T.alloc_var makes one of shape ()
  Fragment,       ///< one logical tile for each block, spread over registers
  TensorMemory,   ///< "shared.tmem": one for each block, beside the matrix unit; only copies and gemms reach it
};

constexpr bool is_shared(Scope scope) { return scope == Scope::Shared || scope == Scope::SharedDynamic; }
std::string_view name_of(Scope scope);
/// An empty name is "global".
std::optional<Scope> parse_scope(std::string_view name);

/// A typed, shaped window on a storage. `data` names the storage, and buffers that share it are aliases.
/// A buffer is defined by a function's buffer_map, by Alloc or by View. Only global buffers may have run-time shapes.
// clang-format off
TILEC_NODE(BufferNode,
           (std::string, name, Label),
           (Var, data),
           (DType, dtype),
           (Exprs, shape),
           (Exprs, strides),        // in elements; empty for dense row-major
           (Scope, scope),
           (int64_t, byte_offset),  // of the first element within the storage
           (int64_t, alignment),    // bytes that the first element's address is a multiple of; 0 for the element size
           (Expr, padding),         // the constant that an out-of-bounds read gives in each lane; null for zero
           (SharedLayout, shared_layout),  // where the elements of a dense shared or local buffer lie
           (std::optional<FragmentLayout>, layout),  // of a fragment: the user's, or after inference the compiler's
           (bool, unordered));  // of a shared buffer: it has no implicit order, only the barriers that are written out
// clang-format on
using Buffer = Ref<BufferNode>;

/// A dense buffer with a storage of its own.
Buffer make_buffer(std::string name, Exprs shape, DType dtype, Scope scope = Scope::Global, Span span = {});

/// A box within a buffer: one start and one extent for each of its axes.
TILEC_NODE(RegionNode, (Buffer, buffer), (Exprs, mins), (Exprs, extents));
using Region = Ref<RegionNode>;

Region whole(const Buffer& buffer);

/// An integer or bool constant. A uint64 keeps its bits.
TILEC_NODE(IntImm, (DType, dtype), (int64_t, value));
/// A float constant that `dtype` holds exactly.
TILEC_NODE(FloatImm, (DType, dtype), (double, value));
/// Text, as an argument of an op or as an attribute. Its type is Handle.
TILEC_NODE(StringImm, (std::string, value));

/// Converts as Scalar::cast does. A scalar that is cast to a vector fills all its lanes.
TILEC_NODE(Cast, (DType, dtype), (Expr, value));

enum class UnaryOp : uint8_t { Neg, Not, BitNot };
TILEC_NODE(Unary, (UnaryOp, op, Tag), (Expr, a));

/// Both operands have one type, which is also the result's, except that comparisons give bool.
/// Integers wrap. A float narrower than float32 is computed exactly and rounded once.
enum class BinaryOp : uint8_t {
  Add,
  Sub,
  Mul,
  Div,       ///< floats only
  FloorDiv,  ///< integers only, as are the next three; the result of dividing by zero is unspecified
  FloorMod,
  TruncDiv,
  TruncMod,
  Min,  ///< skips a NaN, as does Max
  Max,
  BitAnd,
  BitOr,
  BitXor,
  Shl,  ///< the count must be below the type's width, as for Shr, which keeps the sign of a signed type
  Shr,
  And,  ///< bools; `b` is evaluated only if it decides, as for Or
  Or,
  Eq,
  Ne,
  Lt,
  Le,
  Gt,
  Ge,
};
constexpr bool is_comparison(BinaryOp op) { return op >= BinaryOp::Eq; }
TILEC_NODE(Binary, (BinaryOp, op, Tag), (Expr, a), (Expr, b));

/// Evaluates only the chosen arm, unless the condition is a vector.
TILEC_NODE(Select, (Expr, condition), (Expr, true_value), (Expr, false_value));

/// Reads an element. Indices may have any integer type. Outside a global buffer, judged axis by axis, it gives the
/// buffer's padding, until the function has `explicit_bounds`. Any other access out of bounds is a fault.
TILEC_NODE(Load, (Buffer, buffer), (Exprs, indices));

/// The place of an element, as an argument of an op. Taking it reads nothing and checks no bounds.
TILEC_NODE(Address, (Buffer, buffer), (Exprs, indices));

using OpRef = const Op*;
/// Applies a registered op; see "tilec/ir/op.h". One that has an effect stands alone in an Evaluate or a Let.
TILEC_NODE(Call, (DType, dtype), (OpRef, op), (Exprs, args));

/// A vector of the chosen `lanes` of `parts`, which are vectors and scalars of one lane type, laid end to end.
TILEC_NODE(Shuffle, (Exprs, parts), (std::vector<int64_t>, lanes));

/// `lane` is an int32 below the vector's number of lanes.
TILEC_NODE(ExtractLane, (Expr, vector), (Expr, lane));

}  // namespace tilec
