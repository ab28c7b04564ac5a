#include "backends/cpu/architectures.h"
#include "backends/cpu/ops/block_product.h"
#include "backends/cpu/ops/block_transpose.h"
#include "backends/cpu/ops/processor_ops.h"
#include "backends/cpu/passes/column_walks.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "backends/cpu/passes/thread_effects.h"
#include "backends/cpu/passes/thread_values.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kMostMergedBlocks = 8;
/// Neighbours that walk down a tensor together read this much of each row, if their sums take no more than that.
constexpr int64_t kRunBytes = 16 * 1024;
constexpr int64_t kMostWalkersBytes = 32 * 1024;
/// Sharing a smaller tile does not pay.
constexpr int64_t kLeastSharedBytes = 4096;
/// About how many times longer a block's own work takes than that which it can share.
constexpr int64_t kOwnWorkToShared = 8;

bool multiplies(const Launch& launch) {
  return contains(launch.body, [](const Object& node) { return BlockProduct::from(node).has_value(); });
}

bool can_interleave(const Launch& launch) {
  return std::ranges::all_of(launch.grid, is_arithmetic) && !contains(launch.body, [](const Object& node) {
           if (const auto* applied = node.as<Call>())
             return applied->op->effect != Effect::Pure && !BlockProduct::from(node) && !BlockTranspose::from(node);
           const NodeKind kind = node.kind();
           return kind == NodeKind::Atomic || kind == NodeKind::While || kind == NodeKind::Jump ||
                  kind == NodeKind::View;
         });
}

/// What differs among neighbouring blocks along one axis of the grid, and so which statements they can share.
class Sharing {
 public:
  /// The loops over `in_step` are taken together, whatever they share.
  Sharing(const Launch& launch, size_t axis, std::unordered_set<const Node*> in_step = {})
      : in_step_(std::move(in_step)) {
    varying_.insert(launch.block_vars[axis].get());
    for (const Access& access : accesses_of(launch.body)) {
      if (access.writes && access.buffer->scope == Scope::Global) varying_.insert(access.storage());
    }
    for (size_t known = 0; known != varying_.size();) {
      known = varying_.size();
      spread(launch.body);
    }
    measure(launch.body);
  }

  bool varies(const Object& root) const {
    return contains(root, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      return varying_.contains(buffer != nullptr ? buffer->data.get() : node.get());
    });
  }

  /// Whether the blocks go through a varying statement in step, because something inside it is worth sharing.
  bool goes_in_step(const Stmt& stmt) const {
    if (stmt.kind() == NodeKind::Seq || (stmt.as<For>() != nullptr && in_step_.contains(stmt.as<For>()->var.get())))
      return true;
    bool is_common = stmt.as<For>() == nullptr || stmt.as<For>()->kind != LoopKind::Vectorized;
    bool shares = false;
    for_each_child(stmt,
                   [&](const Object& child) { is_common = is_common && (is_stmt(child.kind()) || !varies(child)); });
    for_each_child(stmt, [&](const Object& child) {
      if (!is_common || !is_stmt(child.kind())) return;
      for (const Stmt& item : statements_of(Stmt(child.get())))
        shares = shares || (varies(item) ? goes_in_step(item) : bytes_loaded_by(item) >= kLeastSharedBytes);
    });
    return shares;
  }

  int64_t shared_bytes() const { return shared_bytes_; }
  int64_t own_bytes() const { return own_bytes_; }

 private:
  /// The largest tile that a statement fills from a tensor.
  static int64_t bytes_loaded_by(const Stmt& stmt) {
    int64_t bytes = 0;
    bool reads_tensor = false;
    for (const Access& access : accesses_of(stmt)) {
      const bool is_tensor = access.buffer->scope == Scope::Global;
      reads_tensor = reads_tensor || is_tensor;
      if (access.writes && !is_tensor) bytes = std::max(bytes, bytes_of(access.buffer));
    }
    return reads_tensor ? bytes : 0;
  }

  void for_each_part(const Stmt& stmt, FunctionRef<void(const Stmt&)> visit) const {
    if (!varies(stmt) || !goes_in_step(stmt)) return visit(stmt);
    for_each_child(stmt, [&](const Object& child) {
      if (is_stmt(child.kind())) for_each_part(Stmt(child.get()), visit);
    });
  }

  /// All that a statement writes is each block's own if each block runs it.
  void spread(const Stmt& body) {
    for_each_part(body, [&](const Stmt& part) {
      if (!varies(part)) return;
      if (const auto* let = part.as<Let>()) varying_.insert(let->var.get());
      for (const Access& access : accesses_of(part)) {
        if (access.writes) varying_.insert(access.storage());
      }
    });
  }

  void measure(const Stmt& body) {
    for_each_part(body, [&](const Stmt& part) {
      if (!varies(part)) shared_bytes_ += bytes_loaded_by(part);
      if (varies(part) && part.kind() == NodeKind::Alloc) own_bytes_ += bytes_of(part.as<Alloc>()->buffer);
    });
  }

  std::unordered_set<const Node*> in_step_;
  std::unordered_set<const Node*> varying_;  ///< variables and storages
  int64_t shared_bytes_ = 0;
  int64_t own_bytes_ = 0;
};

/// Writes the body for `count` blocks, of which the running one is the first.
class Interleaver {
 public:
  Interleaver(const Launch& launch, size_t axis, const Sharing& sharing, int64_t most, Var count)
      : sharing_(sharing),
        first_(launch.block_vars[axis]),
        extent_(launch.grid[axis]),
        count_(std::move(count)),
        block_(first_.name()),
        values_(Var("neighbour"), most) {
    values_.replace(first_, block_);
  }

  Stmt interleave(const Stmt& body) {
    Stmts done;
    Stmts pending;
    const auto finish = [&] {
      if (!pending.empty()) done.push_back(for_each_block(seq(std::exchange(pending, {}))));
    };
    for (const Stmt& item : statements_of(body)) {
      const bool varies = sharing_.varies(item);
      if (const auto* alloc = item.as<Alloc>()) {
        done.push_back(varies ? Stmt(Alloc{values_.add_rows(alloc->buffer)}, item.span()) : item);
      } else if (const auto* let = item.as<Let>(); let != nullptr && varies) {
        const Buffer column = values_.column(let->var.name(), let->var.dtype());
        done.emplace_back(Alloc{column});
        pending.push_back(values_.write(column, values_.expand(let->value)));
        values_.replace(let->var, values_.read(column));
      } else if (varies && !sharing_.goes_in_step(item)) {
        pending.push_back(values_.expand(item));
      } else {
        finish();
        done.push_back(varies ? map_child_stmts(item, [&](const Stmt& inside) { return interleave(inside); }) : item);
      }
    }
    finish();
    return seq(done);
  }

 private:
  Stmt for_each_block(const Stmt& body) const {
    return For{.min = first_,
               .extent = count_,
               .var = block_,
               .body = seq({Assume{block_ < extent_}, Let{block_ - first_, values_.thread()}, body})};
  }

  const Sharing& sharing_;
  Var first_;
  Expr extent_;
  Var count_;
  Var block_;
  ThreadValues values_;
};

/// Binds `merged` to the power of two, up to `most`, with which the last worker finishes soonest.
Stmts choose_factor(const Launch& launch, size_t axis, int64_t most, const Var& merged) {
  const Var workers("workers");
  Stmts steps = {Let{call(kWorkersOp, {}), workers}};
  const auto wide = [](const Expr& value) { return cast(DType::Int64, value); };
  const auto time_with = [&](int64_t factor) {
    Expr groups = ceildiv(wide(launch.grid[axis]), factor);
    for (size_t other = 0; other < launch.grid.size(); ++other)
      groups = other == axis ? groups : groups * wide(launch.grid[other]);
    const Var time("time", DType::Int64);
    steps.emplace_back(
        Let{ceildiv(groups, wide(workers)) * (minimum(wide(launch.grid[axis]), factor) * kOwnWorkToShared + 1), time});
    return time;
  };
  Expr best = 1;
  Expr least = time_with(1);
  for (int64_t factor = 2; factor <= most; factor *= 2) {
    const Expr time = time_with(factor);
    best = if_then_else(time < least, factor, best);
    least = minimum(time, least);
  }
  steps.emplace_back(Let{best, merged});
  return steps;
}

Stmt merge_along(const Launch& launch, size_t axis, const Sharing& sharing, int64_t most, const Span& span) {
  const Var& first = launch.block_vars[axis];
  const Var merged("merged");
  const Var count("count");
  const Stmt together = seq({Let{minimum(merged, launch.grid[axis] - first), count},
                             Interleaver(launch, axis, sharing, most, count).interleave(launch.body)});
  Launch result = launch;
  result.body = seq({seq(choose_factor(launch, axis, most, merged)), If{equal(first & (merged - 1), 0), together}});
  return with_default_span({std::move(result), span}, span);
}

Stmt merge_walks(const Launch& launch, const Stmt& unchanged, PassContext& context) {
  const ColumnWalks walks = find_column_walks(launch);
  if (walks.strip_bytes == 0) return unchanged;
  const Sharing sharing(walks.launch, 0, walks.steps);
  int64_t most = 1;
  while (most * walks.strip_bytes < kRunBytes && 2 * most * sharing.own_bytes() <= kMostWalkersBytes &&
         most < constant_of(launch.grid[0]).value_or(INT64_MAX))
    most *= 2;
  if (most == 1) return unchanged;
  context.remark(unchanged.span(), fmt::format("up to {} neighbours along '{}' walk down a tensor together", most,
                                               launch.block_vars[0].name()));
  return merge_along(walks.launch, 0, sharing, most, unchanged.span());
}

Stmt merge_in(const Launch& launch, const Stmt& unchanged, PassContext& context) {
  if (!can_interleave(launch)) return unchanged;
  if (!multiplies(launch)) return merge_walks(launch, unchanged, context);
  std::optional<Sharing> best;
  size_t axis = 0;
  for (size_t each = 0; each < launch.grid.size(); ++each) {
    if (constant_of(launch.grid[each]).value_or(2) < 2) continue;
    Sharing sharing(launch, each);
    if (sharing.shared_bytes() < (best ? best->shared_bytes() : kLeastSharedBytes)) continue;
    best = std::move(sharing);
    axis = each;
  }
  const int64_t room = find_architecture(context.target.arch).cache_bytes;
  int64_t most = kMostMergedBlocks;
  while (best && most > 1 &&
         (most * best->own_bytes() > room || most / 2 >= constant_of(launch.grid[axis]).value_or(most)))
    most /= 2;
  if (!best || most == 1) return unchanged;

  const Var& first = launch.block_vars[axis];
  context.remark(unchanged.span(),
                 fmt::format("up to {} neighbours along '{}' run together, and share {} bytes of tiles", most,
                             first.name(), best->shared_bytes()));
  return merge_along(launch, axis, *best, most, unchanged.span());
}

}  // namespace

/// Has one block do the work of its neighbours too, in step, so that an operand which they have in common is packed
/// once, or a tensor's rows are read in long runs. How many is chosen at run time, to leave work for every thread; the
/// results do not depend on it.
Pass merge_blocks() {
  return {.name = "MergeBlocks",
          .summary = "lets neighbouring blocks share the tiles that they pack",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return with_body(func,
                             rewrite_bottom_up<Launch>(func->body, [&](const Launch& launch, const Stmt& unchanged) {
                               return merge_in(launch, unchanged, context);
                             }));
          })};
}

}  // namespace tilec::cpu
