#pragma once

#include "tilec/ir/expr.h"

namespace tilec {

/// A step of a kernel. Inside a Launch every thread runs each statement, except that tile ops are shared out.
class Stmt : public Object {
 public:
  Stmt() = default;
  explicit Stmt(const Node* node) : Object(node) {}
  template <class N>
    requires(is_stmt(N::kKind))
  Stmt(N fields, Span span = {}) : Object(new Boxed<N>(std::move(fields), std::move(span))) {}

  static bool accepts(NodeKind kind) { return is_stmt(kind); }
};

using Stmts = std::vector<Stmt>;
using Vars = std::vector<Var>;

/// Statements in order. What Let, Alloc, View, Atomic and LaunchThread define is visible to the end of their Seq.
/// In verified IR a Seq never directly holds a Seq and never holds exactly one statement: make one with `seq`.
/// One variable or buffer may be defined at several places, provided that no definition is in the scope of another.
TILEC_NODE(Seq, (Stmts, seq));

/// Joins statements: drops null ones, splices in nested Seqs, and gives a lone statement back as it is.
Stmt seq(const Stmts& stmts);
/// The statements of a Seq, nothing for null, or else the statement itself.
Stmts statements_of(const Stmt& stmt);
/// Whether it is null or an empty Seq.
bool is_empty(const Stmt& stmt);

TILEC_NODE(Let, (Expr, value), (Var, var, Binder));

/// Makes a buffer's storage, holding garbage. Global storage is made outside Launch, every other kind inside.
TILEC_NODE(Alloc, (Buffer, buffer, Binder));

/// Defines another buffer on a storage that exists.
TILEC_NODE(View, (Buffer, buffer));

/// `value` has the buffer's type. Where a Load would give padding, the store is dropped.
TILEC_NODE(Store, (Buffer, buffer), (Expr, value), (Exprs, indices));

/// How two values combine, in atomics, reductions and scans.
enum class Combiner : uint8_t { Sum, Max, Min, BitAnd, BitOr, BitXor };
enum class MemoryOrder : uint8_t { Relaxed, Acquire, Release, AcqRel, SeqCst };

/// Combines `value` into an element indivisibly; `result`, if not null, is defined as the old value. Where a Store
/// would be dropped, so is this, and the result is zero. On a fragment, inside Parallel, it updates a reducer.
// clang-format off
TILEC_NODE(Atomic,
           (Combiner, op),
           (Buffer, buffer),
           (Expr, value),
           (Exprs, indices),
           (MemoryOrder, order),
           (Var, result, Binder));
// clang-format on

TILEC_NODE(Evaluate, (Expr, value));

/// `else_case` may be null.
TILEC_NODE(If, (Expr, condition), (Stmt, then_case), (Stmt, else_case));

/// All kinds compute what Serial computes.
enum class LoopKind : uint8_t {
  Serial,
  Unrolled,    ///< a hint to the toolchain, or to UnrollLoop
  Vectorized,  ///< a promise that iterations are independent
  Pipelined,   ///< asks for copies to run `num_stages - 1` iterations ahead
};

/// Runs `body` with `var` = min .. min + extent - 1. Both bounds have the type of `var` and are evaluated once.
TILEC_NODE(For, (Expr, min), (Expr, extent), (Var, var, Binder), (LoopKind, kind), (int64_t, num_stages), (Stmt, body));

TILEC_NODE(While, (Expr, condition), (Stmt, body));

/// Break and Continue act on the innermost For or While. Return ends the thread.
enum class JumpKind : uint8_t { Break, Continue, Return };
TILEC_NODE(Jump, (JumpKind, kind));

/// A check at run time.
TILEC_NODE(Assert, (Expr, condition), (std::string, message));

/// A fact that passes may rely on to the end of the Seq. Outside Launch it is checked before the kernel runs.
TILEC_NODE(Assume, (Expr, condition));

/// Inside `body` there is no implicit order among threads; from outside it is one statement, run by the whole group.
/// A lowered tile op is made of these.
TILEC_NODE(Unordered, (Stmt, body));

/// Runs `body` on every thread of a grid of blocks. The grid has one to three int32 extents, each with its variable.
/// Threads are numbered flat. Launches of one function run in order. Blocks run in no order, except that those of a
/// `cluster` run together, as do all of a `cooperative` launch.
// clang-format off
TILEC_NODE(Launch,
           (Exprs, grid),
           (int64_t, threads),
           (Vars, block_vars, Binder),
           (Var, thread_var, Binder),
           (int64_t, panel_size),     // a hint to start blocks in panels this wide (T.use_swizzle); 0 for none
           (bool, panels_by_column),
           (std::string, prelude),    // source text to place before the kernel
           (std::vector<int64_t>, cluster),  // its extent along each axis of the grid; empty for none
           (bool, cooperative),
           (bool, overlaps_previous),  // it may start before the launch before it has ended, and waits for that itself
           (Stmt, body));
// clang-format on

/// The low-level way to launch: the rest of the Seq runs once for each value of a hardware index such as
/// "threadIdx.x". AnnotateDeviceRegions turns a run of these into a Launch.
TILEC_NODE(LaunchThread, (std::string, tag), (Expr, extent), (Var, var, Binder));

/// Calls another function of the module. A buffer parameter is given the `data` of a global buffer.
TILEC_NODE(Invoke, (std::string, callee), (Exprs, args));

// Tile ops. The threads of the enclosing group share the work, and each op is complete when its statement ends,
// unless it is `async`. `dispatch` names the variant that the user forced or the compiler chose, or is empty.
// A `loop_layout` says which thread handles which element, over the axes of `dst` whose extent is not 1.

/// Extents of 1 aside, the two regions have the same extents in the same order. Elements are cast to the type of
/// `dst`. In any scope, reading outside a buffer gives its padding and writing outside one is dropped.
///
/// An `async` copy is only issued. If it has a `barrier` (the Address of an mbarrier) it announces its bytes there
/// and completes on it; otherwise it is complete after the commit and wait ops of its variant. With a `multicast` mask
/// of ranks it fills `dst`, and completes on `barrier`, in each of those blocks of the cluster, and announces nothing.
// clang-format off
TILEC_NODE(Copy,
           (Region, src),
           (Region, dst),
           (bool, async),
           (Expr, barrier),
           (bool, disable_tma),
           (std::optional<FragmentLayout>, loop_layout),
           (std::string, dispatch),
           (Expr, multicast));
// clang-format on

/// `value` has the type of `dst`. Elements outside the buffer are skipped.
TILEC_NODE(Fill, (Region, dst), (Expr, value), (std::optional<FragmentLayout>, loop_layout), (std::string, dispatch));

enum class WarpPolicy : uint8_t { Square, FullRow, FullCol };

/// c += op(a) @ op(b) over the last two axes of each region, whose extents are constants; other extents are 1.
/// `clear_accum` is a bool that zeroes `c` first. An `async` gemm is complete after its variant's wait op.
///
/// With `metadata` the primitive is "gemm_sp", and `a` has only two of each four elements along the depth. Each row of
/// `metadata` holds, from the low bits of its first integer up, two bits for each element of that row of op(a): its
/// place among the four. Of 32-bit elements `a` has one of each two, whose place is bit 1 of four bits.
// clang-format off
TILEC_NODE(Gemm,
           (Region, a),
           (Region, b),
           (Region, c),
           (bool, transpose_a),
           (bool, transpose_b),
           (WarpPolicy, policy),
           (Expr, clear_accum),
           (bool, async),
           (std::string, dispatch),
           (Region, metadata));
// clang-format on

/// Combines `src` along its axis `dim`. Extents of 1 aside, `dst` has the other extents of `src`. Each element is cast
/// to the type of `dst`, and made `absolute` if asked, first. Without `clear`, the old `dst` is folded in once.
// clang-format off
TILEC_NODE(Reduce,
           (Combiner, op),
           (Region, src),
           (Region, dst),
           (int64_t, dim),
           (bool, absolute),
           (bool, clear),
           (std::string, dispatch));
// clang-format on

/// An inclusive scan along axis `dim`, in the type of `dst`. Both regions have the same extents, and may be the same.
TILEC_NODE(Scan, (Combiner, op), (Region, src), (Region, dst), (int64_t, dim), (bool, reverse),
           (std::string, dispatch));

/// As Copy, but each element is combined into `dst` atomically.
// clang-format off
TILEC_NODE(TileAtomic,
           (Combiner, op),
           (Region, src),
           (Region, dst),
           (MemoryOrder, order),
           (std::optional<FragmentLayout>, loop_layout),
           (std::string, dispatch));
// clang-format on

/// Both regions are matrices of constant extents in their last two axes, in different storages. Elements are converted.
TILEC_NODE(Transpose, (Region, src), (Region, dst), (std::string, dispatch));

/// `src` is a whole NHWC image, and has a row for each output pixel of a convolution, with a column for each tap and
/// channel. The matrix `dst` gets the tile of those at `row_step` and `column_step`, counted in its own extents.
// clang-format off
TILEC_NODE(Im2col,
           (Region, src),
           (Region, dst),
           (Expr, row_step),
           (Expr, column_step),
           (Expr, kernel),
           (Expr, stride),
           (Expr, dilation),
           (Expr, pad),
           (std::string, dispatch));
// clang-format on

/// Independent iterations, each run once, with int32 `vars` counting from 0. `body` holds no tile op.
/// Here `loop_layout` has one axis for each variable, even one of extent 1.
// clang-format off
TILEC_NODE(Parallel,
           (Exprs, extents),
           (Vars, vars, Binder),
           (std::optional<FragmentLayout>, loop_layout),
           (std::string, dispatch),
           (Stmt, body));
// clang-format on

}  // namespace tilec
