#pragma once

#include <memory>

#include "tilec/ir/module.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/support/function_ref.h"

/// Makes functions by the language's rules; scripts are evaluated into these same calls. A misuse throws a Diagnostic.
///
///     T::Builder b;
///     const Buffer A = b.tensor("A", {1024}, DType::Float32);
///     b.kernel({8}, {128}, [&](const Vars& block) {
///       const Buffer tile = b.alloc_fragment("tile", {128}, DType::Float32);
///       b.copy(T::at(A, {block[0] * 128}), tile);
///       b.parallel({128}, [&](const Vars& i) { b.store(tile, {i[0]}, T::math("exp", {b.load(tile, {i[0]})})); });
///       b.copy(tile, T::at(A, {block[0] * 128}));
///     });
///     const PrimFunc func = b.finish();
namespace tilec::T {

/// An index, or a slice whose start and stop may each be null.
struct Index {
  Index(Expr index) : start(std::move(index)) {}
  Index(const Var& index) : start(index) {}
  Index(int index) : start(index) {}
  Index(Expr from, Expr to) : start(std::move(from)), stop(std::move(to)), is_slice(true) {}
  static Index all() { return {Expr(), Expr()}; }

  Expr start;
  Expr stop;
  bool is_slice = false;
};

/// An operand of a tile op: a whole buffer, a region, or a point, which stands for a corner or for one element.
struct Tile {
  enum class Kind : uint8_t { Whole, Sliced, Point };

  Tile(const Buffer& buffer) : region(whole(buffer)), kind(Kind::Whole) {}
  Tile(Region part, Kind part_kind = Kind::Sliced) : region(std::move(part)), kind(part_kind) {}
  const Buffer& buffer() const { return region->buffer; }

  Region region;
  Kind kind;
};

/// `buffer[indices]`. A constant negative index counts from the end.
Tile at(const Buffer& buffer, const std::vector<Index>& indices);

/// A Pure op such as "exp". Its arguments are promoted to one type, a float type if the op needs that.
Expr math(std::string_view op, Exprs args, const Span& span = {});
Expr infinity(DType dtype);
Expr combine(Combiner op, const Expr& a, const Expr& b);
/// The value that `op` leaves any other unchanged by.
Expr identity_of(Combiner op, DType dtype);
/// The coordinates of a row-major position within `shape`.
Exprs coordinates_of(Expr position, const Exprs& shape);

using Names = std::vector<std::string>;

struct KernelOptions {
  Names names;  ///< of the block indices
  std::string prelude;
};

/// Where the user wants a statement of a pipelined loop. A negative order leaves that open.
struct StepPlace {
  int64_t order = -1;
  int64_t stage = -1;
};

struct LoopOptions {
  std::string name = "i";
  LoopKind kind = LoopKind::Serial;
  int64_t num_stages = 0;
  Expr step;                      ///< null for 1; one that is not constant must be positive
  std::vector<StepPlace> places;  ///< for each statement of the body, with or without its scalar bindings; or empty
};

struct ParallelOptions {
  Names names;
  std::optional<FragmentLayout> loop_layout;
};

struct CopyOptions {
  bool disable_tma = false;
  std::optional<FragmentLayout> loop_layout;
  std::string dispatch;
  bool async = false;
  Expr barrier;
  Expr multicast;
};

struct GemmOptions {
  bool transpose_a = false;
  bool transpose_b = false;
  WarpPolicy policy = WarpPolicy::Square;
  Expr clear_accum;  ///< null for false
  std::string dispatch;
  bool async = false;
  std::optional<Tile> metadata;  ///< makes `a` sparse; see Gemm
};

struct ReduceOptions {
  int64_t dim = -1;
  bool clear = true;
  bool absolute = false;
  std::string dispatch;
};

struct PatchShape {
  Expr kernel;
  Expr stride;
  Expr dilation;
  Expr pad;
};

/// Collects the parameters and statements of one function. Each call appends to the innermost open block.
class Builder {
 public:
  using Body = FunctionRef<void()>;
  using IndexedBody = FunctionRef<void(const Vars&)>;
  using LoopBody = FunctionRef<void(const Var&)>;

  explicit Builder(int64_t warp_size = 32);
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;
  ~Builder();

  /// The place given to the nodes and diagnostics that follow.
  void set_span(Span span);
  const Span& span() const;
  int64_t warp_size() const;

  // The signature.
  Buffer tensor(std::string name, Exprs shape, DType dtype, Exprs strides = {});
  Var scalar(std::string name, DType dtype);
  void set_attr(const std::string& name, Object value);
  PrimFunc finish();

  // Storage. A variable is a local buffer without axes.
  Buffer alloc(std::string name, Exprs shape, DType dtype, Scope scope);
  Buffer alloc_shared(std::string name, Exprs shape, DType dtype);
  Buffer alloc_fragment(std::string name, Exprs shape, DType dtype);
  Buffer alloc_var(std::string name, DType dtype, const Expr& init = {});
  /// A fragment whose updates inside a parallel loop each count once, from a fill until `finalize_reducer`.
  Buffer alloc_reducer(std::string name, Exprs shape, DType dtype, Combiner op);
  /// The same bytes under another shape and type.
  Buffer view(std::string name, const Buffer& source, Exprs shape, DType dtype);
  /// Any window on the storage `data`.
  Buffer alias(std::string name, const Var& data, Exprs shape, DType dtype, Exprs strides = {}, int64_t offset = 0);
  /// The whole storage `data` as one axis of `dtype`.
  Buffer flat_view(const Var& data, DType dtype);
  /// A global tensor at an address that the kernel computes. The interpreter cannot follow it.
  Buffer tensor_at(std::string name, const Expr& address, Exprs shape, DType dtype, Exprs strides = {});
  void set_layout(const Buffer& fragment, FragmentLayout layout);
  void set_layout(const Buffer& shared, const SharedLayout& layout);
  void set_padding(const Buffer& buffer, const Expr& value);
  /// Element `indices` of a global tensor lies at `stored_at` of a dense array just large enough for all of those.
  void set_storage_order(const Buffer& tensor, const Vars& indices, const Exprs& stored_at);

  // Scalars.
  /// `buffer[indices]`, in which the extent of a slice may rest on what `let` has bound.
  Tile slice(const Buffer& buffer, const std::vector<Index>& indices) const;
  Expr load(const Buffer& buffer, const Exprs& indices) const;
  void store(const Buffer& buffer, const Exprs& indices, const Expr& value);
  /// Keeps the present value of `value` under a name.
  Expr let(std::string name, const Expr& value);
  /// Applies any op. One that has an effect becomes a statement. Null if the op gives nothing.
  Expr apply(std::string_view op, Exprs args, DType dtype = DType::Void);
  /// Gives the old value if `result_name` is not empty.
  Expr atomic(Combiner op, const Buffer& buffer, const Exprs& indices, const Expr& value,
              MemoryOrder order = MemoryOrder::Relaxed, const std::string& result_name = {});
  Expr warp_reduce(Combiner op, const Expr& value);
  /// Combines `value` among the threads that differ only in `index`, a thread index, and gives each the result.
  Expr reduce_threads(const Expr& index, const Expr& value, FunctionRef<Expr(const Expr&, const Expr&)> combine);
  void check(const Expr& condition, std::string message);
  void assume(const Expr& condition);
  void jump(JumpKind kind);
  void emit(const Stmt& stmt);

  // Control. `threads` has one to three extents.
  void kernel(Exprs grid, std::vector<int64_t> threads, IndexedBody body, const KernelOptions& options = {});
  Var launch_thread(std::string name, std::string tag, const Expr& extent);
  Expr thread_index(int64_t axis = 0) const;
  int64_t thread_extent(int64_t axis = 0) const;
  /// The thread's number in the block, whatever the shape of the block.
  Var flat_thread_index() const;
  Var block_index(int64_t axis = 0) const;
  Expr block_extent(int64_t axis = 0) const;
  void use_swizzle(int64_t panel_size, bool by_column = false);
  /// Shows the open launch, which has no body yet, to `change`.
  void amend_launch(FunctionRef<void(Launch&)> change);
  void add_prelude(const std::string& source);
  void loop(const Expr& start, const Expr& stop, LoopBody body, const LoopOptions& options = {});
  void serial(const Expr& stop, LoopBody body) { loop(0, stop, body); }
  void pipelined(const Expr& stop, int64_t num_stages, LoopBody body);
  /// Nested serial loops.
  void grid(const Exprs& extents, IndexedBody body, const Names& names = {});
  void parallel(Exprs extents, IndexedBody body, const ParallelOptions& options = {});
  void persistent(const Exprs& domain, const Expr& wave_size, const Expr& index, const Expr& group_size,
                  IndexedBody body, const Names& names = {});
  void if_then(const Expr& condition, Body then_case);
  void if_else(const Expr& condition, Body then_case, Body else_case);
  /// Whatever `condition` emits runs before each test.
  void while_loop(FunctionRef<Expr()> condition, Body body);
  /// What `body` emits, as a block of its own that is not appended.
  Stmt capture(Body body);

  // Tile ops. With a local operand each thread does the whole work by itself.
  void copy(const Tile& src, const Tile& dst, const CopyOptions& options = {});
  void fill(const Tile& dst, const Expr& value);
  void clear(const Tile& dst) { fill(dst, 0); }
  void gemm(const Tile& a, const Tile& b, const Tile& c, const GemmOptions& options = {});
  void reduce(Combiner op, const Tile& src, const Tile& dst, const ReduceOptions& options = {});
  void scan(Combiner op, const Tile& src, const Tile& dst, int64_t dim = 0, bool reverse = false);
  void atomic(Combiner op, const Tile& dst, const Tile& src, MemoryOrder order = MemoryOrder::Relaxed);
  /// Combines one value into every element of `dst`.
  void atomic_fill(Combiner op, const Tile& dst, const Expr& value, MemoryOrder order = MemoryOrder::Relaxed);
  void transpose(const Tile& src, const Tile& dst);
  void im2col(const Buffer& image, const Tile& patches, const Expr& row_step, const Expr& column_step,
              const PatchShape& shape);
  Combiner reducer_op(const Buffer& reducer) const;
  void finalize_reducer(const Buffer& reducer);
  /// Whether any element, or every element, is true.
  Expr any_or_all(const Tile& tile, bool all);
  void print(const std::string& label, const Tile& tile);

  // What a front end needs to know for its messages.
  bool in_kernel() const;
  /// Whether `node`, a variable or a buffer, was defined in a block that has ended.
  bool has_ended(const Object& node) const;
  /// Blocks are numbered as they open.
  int current_block() const;
  bool is_open(int block) const;
  /// The statements of the innermost open block so far.
  const Stmts& pending() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tilec::T
