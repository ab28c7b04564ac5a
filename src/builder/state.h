#pragma once

#include <unordered_map>

#include "src/arith/facts.h"
#include "src/support/errors.h"
#include "tilec/ir/builder.h"
#include "tilec/ir/rewrite.h"

namespace tilec::T {

using LetValues = std::unordered_map<const Node*, Expr>;

inline constexpr int64_t kMostTileElements = int64_t{1} << 24;

/// What is known of the integers where the next statement will stand.
struct Knowledge {
  Facts facts;
  LetValues lets;

  bool proves_below(const Expr& index, int64_t bound) const;
  /// Whether `trips` steps along an axis of the slice can pass its stop only by leaving the buffer.
  bool proves_harmless_stop(const Region& slice, size_t axis, const Expr& trips) const;
  void bind_counter(const Var& var, const Expr& min, const Expr& extent);
};

/// Where the elements of a global tensor or a shared tile really are.
struct StorageOrder {
  Buffer tensor;
  Vars indices;
  Expr offset;  ///< in terms of `indices`
  Expr size;    ///< of the storage
};

/// Where a layout puts each element of a tile, in row-major order, within a dense array of `extents`.
struct Placement {
  std::vector<int64_t> offsets;
  std::vector<int64_t> extents;
};
/// Nothing unless `stored_at` is a nonnegative function of the tile's indices alone, and both are of a tile's size.
std::optional<Placement> placement_of(const Buffer& tile, const Vars& indices, const Exprs& stored_at);

struct Builder::State {
  struct Block {
    int number = 0;
    Stmts stmts;
    std::vector<Object> defined;
  };
  struct Reducer {
    Combiner op = Combiner::Sum;
    bool accumulating = true;
  };

  /// Builds a block in which `binders` are defined.
  Stmt nested(const Vars& binders, Body body);
  void define(const Object& node) { blocks.back().defined.push_back(node); }
  const Launch& open_launch(std::string_view user) const;
  void require_tile_context(std::string_view user) const;
  /// Records a change to a buffer, which `finish` makes wherever the buffer appears.
  void amend(const Buffer& buffer, FunctionRef<void(BufferNode&)> change);
  /// The buffer with the changes so far.
  Buffer latest(const Buffer& buffer) const { return substitute(buffer, amended); }

  Span span;
  int64_t warp_size = 32;
  PrimFuncNode func;
  std::vector<Block> blocks{Block{}};
  int blocks_opened = 0;
  std::unordered_map<const Node*, Object> ended;
  std::optional<Launch> launch;
  std::vector<int64_t> thread_extents;
  std::string prelude;
  Vars parallel_vars;
  /// Serial loops around this point and inside the innermost parallel one.
  int loops = 0;
  Knowledge known;
  /// Loops of one iteration, each around a tile atomic from a local array, with the bounds of its destination.
  std::vector<std::pair<Stmt, Exprs>> local_atomics;
  std::unordered_map<const Node*, Buffer> storages;  ///< the buffer that each was made for
  std::unordered_map<const Node*, Reducer> reducers;
  Substitution amended;
  std::vector<StorageOrder> storage_orders;
};

/// `a - b`, as a constant if the terms that are not constant cancel.
Expr difference(const Expr& a, const Expr& b, const LetValues& lets = {});
/// "(16, n)"
std::string show_shape(const Exprs& extents);
Expr product(const Exprs& extents);
bool is_one(const Expr& extent);
Exprs without_ones(Exprs extents);
/// The indices in the buffer of an element of `region`, given by its position along the axes whose extent is not 1.
Exprs element_of(const Region& region, const Exprs& position);
/// Whether `indices` lie within the buffer's shape.
Expr is_inside(const Buffer& buffer, const Exprs& indices);
/// The condition under which an element of `region` may be accessed. Global accesses guard themselves.
Expr guard_of(const Region& region, const Exprs& indices);
/// Throws unless the layout has just these extents.
void check_layout_shape(const FragmentLayout& layout, const Exprs& extents, std::string_view owner, const Span& span);
/// A Copy, Fill or TileAtomic as a parallel loop over its elements. Any other node is given back.
Object as_parallel_loop(const Object& node);
/// `value`, or the padding of `source` where `position` has reached one of the `limits` that are not null.
Expr masked(const Expr& value, const Buffer& source, const Exprs& position, const Exprs& limits);
/// A Copy as a parallel loop whose reads are masked in that way.
Stmt as_masked_loop(const Stmt& copy, const Exprs& limits);
/// Grows each fragment that a parallel loop fills beyond its shape, if nothing else sees that shape, and refuses any
/// other index that is provably out of range.
PrimFunc with_indices_in_range(const PrimFunc& func);
/// Lets each thread run those of `State::local_atomics` whose place, or whose being reached, differs among threads.
PrimFunc settle_local_atomics(const PrimFunc& func, const std::vector<std::pair<Stmt, Exprs>>& atomics);
/// Rewrites every access to the tensor into an access to its flat storage.
Stmt apply_storage_order(const Stmt& body, const StorageOrder& order);

}  // namespace tilec::T
