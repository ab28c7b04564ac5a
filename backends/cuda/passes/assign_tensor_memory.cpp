#include <bit>
#include <map>
#include <numeric>

#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/tensor_instructions.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "passes/passes.h"
#include "passes/site_rewriter.h"
#include "src/analysis/accesses.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

constexpr int64_t kColumnWords = 128;

const Call* call_in(const Object& stmt) {
  return stmt.as<Evaluate>() != nullptr ? stmt.as<Evaluate>()->value.as<Call>() : nullptr;
}

/// Finds each tile's columns. One that is deallocated in the block that allocates it leaves them to later tiles of the
/// same threads; the others keep theirs.
class ColumnPlanner final : public ScopedRewriter {
 public:
  struct Tile {
    Buffer buffer;
    int64_t pool;  ///< its threads, or 0 if it keeps its columns
    int64_t first;
    bool is_live = true;
  };

  std::vector<Tile> tiles;

  /// Gives the columns of them all.
  int64_t plan(const PrimFunc& func) {
    run(func);
    // The widest come first, which keeps them on multiples of their widths where those are powers of two.
    std::ranges::stable_sort(tiles, [](const Tile& a, const Tile& b) {
      return a.pool != b.pool ? a.pool < b.pool : tensor_columns(a.buffer) > tensor_columns(b.buffer);
    });
    int64_t columns = 0;
    int64_t pool_start = 0;
    for (size_t i = 0; i < tiles.size(); ++i) {
      if (tiles[i].pool == 0 || i == 0 || tiles[i].pool != tiles[i - 1].pool) pool_start = columns;
      tiles[i].first += pool_start;
      columns = std::max(columns, tiles[i].first + tensor_columns(tiles[i].buffer));
    }
    return columns;
  }

 private:
  Stmt rewrite(const Stmt& stmt) override {
    const Stmts outer = std::exchange(block_, stmt.kind() == NodeKind::Seq ? statements_of(stmt) : block_);
    if (const auto* alloc = stmt.as<Alloc>(); alloc != nullptr && is_in_tensor_memory(alloc->buffer))
      add(alloc->buffer);
    if (const Call* applied = call_in(stmt)) note_use(*applied, stmt);
    rewrite_children(stmt);
    block_ = outer;
    return stmt;
  }

  static bool deallocates(const Stmt& stmt, const Buffer& buffer) {
    return call_in(stmt) != nullptr && call_in(stmt)->op->has(Trait::ReleasesTile) && mentions(stmt, buffer);
  }

  void add(const Buffer& buffer) {
    const bool is_freed = std::ranges::any_of(block_, [&](const Stmt& item) { return deallocates(item, buffer); });
    Tile tile{buffer, is_freed ? group().first << 16 | group().count : 0, 0};
    for (const Tile& other : tiles) {
      if (is_freed && other.is_live && other.pool == tile.pool)
        tile.first = std::max(tile.first, other.first + tensor_columns(other.buffer));
    }
    tiles.push_back(tile);
  }

  void note_use(const Call& applied, const Stmt& stmt) {
    for (Tile& tile : tiles) {
      if (!mentions(stmt, tile.buffer) || applied.op->has(Trait::HoldsOperand)) continue;
      if (!tile.is_live) throw error(stmt.span(), "'{}' is used after T.deallocate_tmem", tile.buffer->name);
      const auto is_this = [&](const Stmt& item) { return item.same_as(stmt); };
      const auto allocates = [&](const Stmt& item) {
        return item.kind() == NodeKind::Alloc && mentions(item, tile.buffer);
      };
      if (deallocates(stmt, tile.buffer) && std::ranges::any_of(block_, is_this) &&
          std::ranges::any_of(block_, allocates))
        tile.is_live = false;
    }
  }

  Stmts block_;
};

class InstructionWriter final : public SiteRewriter {
 public:
  InstructionWriter(PassContext& context, const PrimFunc& func) : SiteRewriter(context), func_(func) {}

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* started = stmt.as<Launch>()) return rewrite_launch(stmt, *started);
    if (const auto* alloc = stmt.as<Alloc>(); alloc != nullptr && is_in_tensor_memory(alloc->buffer)) return seq({});
    if (const auto* jump = stmt.as<Jump>(); jump != nullptr && jump->kind == JumpKind::Return && columns_ > 0)
      return release_before(stmt);
    const Call* applied = call_in(stmt);
    if (applied == nullptr || launch() == nullptr) return rewrite_children(stmt);
    try {
      const auto find = [&](const Address& element) { return locate(element); };
      const Stmt written = instructions_for(*applied, {site(), *launch(), blocks_, find});
      return written ? with_default_span(written, stmt.span()) : stmt;
    } catch (Diagnostic& refusal) {
      refusal.locate(stmt.span());
      throw;
    }
  }

  Stmt rewrite_launch(const Stmt& stmt, const Launch& launch) {
    count_blocks(stmt, launch);
    ColumnPlanner planner;
    const int64_t needed = planner.plan(with_body(func_, stmt));
    columns_ =
        needed == 0 ? 0 : std::max<int64_t>(static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(needed))), 32);
    if (needed == 0) return rewrite_children(stmt);
    if (needed > kTensorColumns) throw too_many(planner.tiles, needed);
    if (launch.threads < kWarpSize)
      throw error(stmt.span(), "tensor memory is allocated by a whole warp, which this block lacks");
    context().remark(stmt.span(),
                     fmt::format("{} tiles take {} columns of tensor memory", planner.tiles.size(), needed));

    storage_ = temporary("tensor_memory", {columns_ * kColumnWords}, DType::UInt32, Scope::TensorMemory);
    base_ = Var("tensor_memory_start", DType::UInt32);
    const Buffer slot = temporary("tensor_memory_slot", {1}, DType::UInt32, Scope::SharedDynamic);
    Stmts start{Alloc{storage_}, Alloc{slot}};
    for (const ColumnPlanner::Tile& tile : planner.tiles) {
      BufferNode fields = *storage_;
      fields.name = tile.buffer->name;
      fields.dtype = tile.buffer->dtype == DType::Float32 ? DType::Float32 : DType::UInt32;
      fields.shape = {tensor_columns(tile.buffer) * kColumnWords};
      fields.byte_offset = tile.first * kColumnWords * 4;
      start.emplace_back(View{views_[tile.buffer.get()] = Buffer(std::move(fields), tile.buffer.span())});
    }
    start.insert(start.end(), {in_first_warp(launch, allocate_columns(slot, columns_, blocks_)),
                               fenced_barrier(cluster_ > 1), Let{load(slot, {0}), base_}});
    Launch result = *rewrite_children(stmt).as<Launch>();
    result.body = with_default_span(seq({seq(start), with_bystanders_gone(result), release(launch)}), stmt.span());
    return {std::move(result), stmt.span()};
  }

  static Diagnostic too_many(const std::vector<ColumnPlanner::Tile>& tiles, int64_t needed) {
    const auto beyond = std::ranges::find_if(tiles, [](const ColumnPlanner::Tile& tile) {
      return tile.first + tensor_columns(tile.buffer) > kTensorColumns;
    });
    Diagnostic report =
        error(beyond->buffer.span(), "this kernel needs {} columns of tensor memory, but a block has {}", needed,
              kTensorColumns);
    for (const ColumnPlanner::Tile& tile : tiles)
      report.note(tile.buffer.span(),
                  fmt::format("'{}' takes {} columns", tile.buffer->name, tensor_columns(tile.buffer)));
    return report;
  }

  /// All the instructions of a kernel work on one block, or all on a pair.
  void count_blocks(const Stmt& stmt, const Launch& launch) {
    cluster_ = std::accumulate(launch.cluster.begin(), launch.cluster.end(), int64_t{1}, std::multiplies());
    blocks_ = 0;
    for_each<Evaluate>(stmt, [&](const Evaluate&, const Object& step) {
      const Call* applied = call_in(step);
      const int64_t blocks = applied != nullptr ? blocks_needed(*applied) : 0;
      if (blocks == 2 && cluster_ != 2) throw error(step.span(), "an operation on two blocks needs clusters of two");
      if (blocks != 0 && std::exchange(blocks_, blocks) + blocks == 3)
        throw error(step.span(), "the operations of a kernel on tensor memory must all use one block, or all use two");
    });
    blocks_ = std::max<int64_t>(blocks_, 1);
  }

  static Stmt in_first_warp(const Launch& launch, const Stmt& body) {
    return Unordered{only_if(launch.thread_var < kWarpSize, body)};
  }

  /// A last role that has nothing to do with tensor memory returns, and does not come to the release. If it did, ptxas
  /// would spill what the release needs, since a producer has few registers to keep that in.
  Stmt with_bystanders_gone(const Launch& launch) const {
    Stmts items = statements_of(launch.body);
    const If* roles = items.empty() ? nullptr : items.back().as<If>();
    if (roles == nullptr || !roles->else_case || cluster_ > 1) return launch.body;
    const auto threads = Uniformity(launch).branch(roles->condition, {0, launch.threads}).then_threads;
    const auto is_involved = [](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      return (buffer != nullptr && buffer->scope == Scope::TensorMemory) || is_call_with(node, Trait::OpensProducts);
    };
    if (!threads || threads->first < kWarpSize || threads->first % kWarpSize != 0 || threads->end() != launch.threads ||
        contains(roles->then_case, is_involved))
      return launch.body;
    items.back() = Stmt(If{roles->condition, seq({roles->then_case, Jump{JumpKind::Return}}), roles->else_case},
                        items.back().span());
    return seq(items);
  }

  Stmt release(const Launch& launch) const {
    return seq(
        {fenced_barrier(cluster_ > 1), in_first_warp(launch, release_columns(storage_, base_, columns_, blocks_))});
  }

  /// A barrier does not wait for threads that have returned, so only the first warp has anything to do.
  Stmt release_before(const Stmt& jump) {
    if (group().first >= kWarpSize && cluster_ == 1) return jump;
    if (may_diverge() || group().first % kWarpSize != 0 || group().count % kWarpSize != 0)
      throw error(jump.span(),
                  "this return would skip the release of tensor memory: whole warps must take it together");
    return with_default_span(seq({release(*launch()), jump}), jump.span());
  }

  TensorPlace locate(const Address& element) const {
    const auto view = views_.find(element.buffer.get());
    if (view == views_.end()) throw error({}, "'{}' must be made by T.alloc_tmem", element.buffer->name);
    const Expr offset = tensor_offset(element) + view->second->byte_offset / (kColumnWords * 4);
    return {address(view->second, {0}), base_ + cast(DType::UInt32, offset)};
  }

  const PrimFunc& func_;
  int64_t columns_ = 0;  ///< that the launch allocates
  int64_t cluster_ = 1;
  int64_t blocks_ = 1;  ///< that each instruction works on
  Buffer storage_;
  Var base_;
  std::unordered_map<const Node*, Buffer> views_;
};

}  // namespace

/// Gives each tile its columns within one allocation, which the first warp makes at the start and gives back at the
/// end, and turns the ops on whole tiles into instructions with addresses and descriptors.
Pass assign_tensor_memory() {
  return {.name = "AssignTensorMemory",
          .summary = "allocates tensor memory, and writes the instructions that use it",
          .needs = {Form::Thread},
          .changes_rounding = true,
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return InstructionWriter(context, func).run(func); })};
}

Pass order_tensor_memory() {
  Pass pass = passes::thread_sync(std::string(name_of(Scope::TensorMemory)));
  pass.name = "OrderTensorMemory";
  pass.summary = "adds the barriers that tensor memory needs";
  return pass;
}

}  // namespace tilec::cuda
