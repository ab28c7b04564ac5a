#include <map>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/tensor_instructions.h"
#include "backends/cuda/variants/tile_product.h"
#include "backends/cuda/variants/warp_tiling.h"
#include "passes/build.h"
#include "passes/site_rewriter.h"
#include "passes/sync/subgroups.h"
#include "src/analysis/accesses.h"
#include "src/dispatch/tile_op.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool acts_for_group(const Object& node) { return is_call_with(node, Trait::ActsForGroup); }

bool has_tensor_tile(const Object& root) {
  return contains(root, [](const Object& node) {
    return node.as<BufferNode>() != nullptr && node.as<BufferNode>()->scope == Scope::TensorMemory;
  });
}

/// A role of only some blocks, or in the middle of the block, leaves the threads of the roles after it no range:
///
///     if role: A  elif other: B      becomes      if role: A;  if other: B
class RoleSplitter final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    const auto* branch = stmt.as<If>();
    if (branch == nullptr || !branch->else_case || launch() == nullptr) return rewrite_children(stmt);
    const Branching threads = uniformity().branch(branch->condition, group());
    if (!threads.then_threads || threads.else_threads || !is_idle(branch->else_case, *threads.then_threads))
      return rewrite_children(stmt);
    return rewrite_children(seq({Stmt(If{branch->condition, branch->then_case}, stmt.span()), branch->else_case}));
  }

  bool is_idle(const Stmt& stmt, const ThreadRange& threads) {
    const auto* branch = stmt.as<If>();
    if (branch == nullptr) return is_empty(stmt);
    const std::optional<ThreadRange> taken = uniformity().branch(branch->condition, threads).then_threads;
    return is_arithmetic(branch->condition) && taken && taken->count == 0 && is_idle(branch->else_case, threads);
  }
};

/// Where one lane arrives for its warp, the others must have come too, or what they read may be overwritten. Kernels
/// count on the lanes being in step, which the hardware does not promise.
class WarpGatherer final : public ScopedRewriter {
  Stmt rewrite(const Stmt& stmt) override {
    if (launch() == nullptr) return rewrite_children(stmt);
    const auto* serial = stmt.as<For>();
    const auto* repeat = stmt.as<While>();
    const Expr test = serial != nullptr ? serial->min + serial->extent : repeat != nullptr ? repeat->condition : Expr();
    if (is_tile_op(stmt.kind()) || (test && (!uniformity().is_uniform(test) || jumps_apart(stmt, uniformity()))))
      return stmt;
    const auto* branch = stmt.as<If>();
    const Evaluate* step = branch != nullptr && !branch->else_case ? branch->then_case.as<Evaluate>() : nullptr;
    if (step == nullptr || !is_call_with(step->value, Trait::HandsOver) || acts_for_group(step->value) ||
        !uniformity().follows_thread_number(branch->condition) || may_diverge() || group().first % kWarpSize != 0 ||
        group().count % kWarpSize != 0)
      return rewrite_children(stmt);
    return with_default_span(seq({perform("sync_warp"), stmt}), stmt.span());
  }
};

/// Sends each copy of a tile in tensor memory through a fragment that has the instructions' layout.
class CopyStager final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (launch() == nullptr) return rewrite_children(stmt);
    if (const auto* alloc = stmt.as<Alloc>(); alloc != nullptr && is_in_tensor_memory(alloc->buffer)) {
      const Buffer& tile = alloc->buffer;
      if (tile->shape.size() >= 2 && rows_of(tile) % 64 == 0 && bytes_of(tile) > 0 && bytes_of(tile->dtype) <= 4)
        return stmt;
      throw error(stmt.span(),
                  "tensor memory holds matrices whose rows are a multiple of 64, and elements of up to 32 bits");
    }
    if (const auto* branch = stmt.as<If>()) check_threads(stmt, *branch);
    if (const auto* copy = stmt.as<Copy>(); copy != nullptr && has_tensor_tile(stmt)) return stage(*copy, stmt.span());
    if (const auto* fill = stmt.as<Fill>(); fill != nullptr && is_in_tensor_memory(fill->dst->buffer)) {
      const Buffer held = registers_for(fill->dst, stmt.span());
      return with_default_span(seq({Alloc{held}, Fill{whole(held), fill->value}, Copy{whole(held), fill->dst}}),
                               stmt.span());
    }
    const auto* step = stmt.as<Evaluate>();
    if (step != nullptr && (acts_for_group(step->value) || is_call_with(step->value, Trait::ReleasesTile))) return stmt;
    for_each_child(stmt, [&](const Object& part) {
      if ((is_stmt(part.kind()) && !is_tile_op(stmt.kind())) || !has_tensor_tile(part)) return;
      throw error(stmt.span(),
                  "tensor memory is reached only by T.copy, T.fill and the operations that are made for it")
          .help("copy the tile to a fragment first");
    });
    return is_tile_op(stmt.kind()) ? stmt : rewrite_children(stmt);
  }

  void check_threads(const Stmt& stmt, const If& branch) {
    if (!uniformity().follows_thread_number(branch.condition)) return;
    const Branching threads = uniformity().branch(branch.condition, group());
    if ((!threads.then_threads && contains(branch.then_case, acts_for_group)) ||
        (!threads.else_threads && contains(branch.else_case, acts_for_group)))
      throw error(
          stmt.span(),
          "the threads that reach the operations on tensor memory in here are not a range known at compile time");
  }

  Buffer registers_for(const Region& tile, const Span& span) {
    const size_t rank = tile->extents.size();
    const auto is_one = [](const Expr& extent) { return constant_of(extent) == 1; };
    const int64_t rows = constant_of(tile->extents[rank - 2]).value_or(-1);
    const int64_t columns = constant_of(tile->extents.back()).value_or(-1);
    const int64_t height = strip_rows(rows_of(tile->buffer));
    const DType dtype = tile->buffer->dtype;
    std::string obstacle = obstacle_to_tensor_copy(rows, columns, dtype, group());
    if (!std::all_of(tile->extents.begin(), tile->extents.end() - 2, is_one) || strip_rows(rows) != height ||
        !site().proves_multiple(tile->mins[rank - 2], height) ||
        !site().proves_multiple(tile->mins.back(), 4 / bytes_of(dtype)))
      obstacle =
          fmt::format("the region must be part of one matrix, with whole strips of {} rows and whole words", height);
    if (!obstacle.empty()) throw error(span, "'{}' cannot be copied like this: {}", tile->buffer->name, obstacle);
    BufferNode fields = *temporary(tile->buffer->name + "_regs", {rows, columns}, dtype, Scope::Fragment);
    fields.layout = tensor_copy_layout(rows, columns, dtype, group());
    return Buffer(std::move(fields), span);
  }

  Stmt stage(Copy copy, const Span& span) {
    const auto is_staged = [&](const Region& tile, const Region& other) {
      return is_in_tensor_memory(tile->buffer) && is_whole(other) && other->buffer->dtype == tile->buffer->dtype &&
             other->buffer->layout == registers_for(tile, span)->layout;
    };
    if (is_staged(copy.src, copy.dst) || is_staged(copy.dst, copy.src)) return {std::move(copy), span};
    const bool is_load = is_in_tensor_memory(copy.src->buffer);
    if (!is_load && !is_in_tensor_memory(copy.dst->buffer))
      throw error(span, "an element of tensor memory cannot be read by itself");
    Region& tile = is_load ? copy.src : copy.dst;
    const Buffer held = registers_for(tile, span);
    const Stmt move(is_load ? Copy{tile, whole(held)} : Copy{whole(held), tile}, span);
    tile = whole(held);
    const Stmt rest = rewrite({std::move(copy), span});
    return with_default_span(seq({Alloc{held}, is_load ? move : rest, is_load ? rest : move}), span);
  }
};

/// Keeps the tiles that the user's products read until the last wait that could be for them.
Stmt hold_operands(const Seq& block, const Stmt& unchanged) {
  Stmts items = block.seq;
  const auto is_wait = [](const Object& node) { return is_call_with(node, Trait::AwaitsMbarrier); };
  auto last = std::find_if(items.rbegin(), items.rend(), [&](const Stmt& item) { return contains(item, is_wait); });
  if (last == items.rend()) return unchanged;
  Stmts holds;
  for (auto item = items.begin(); item != last.base(); ++item) {
    const auto* alloc = item->as<Alloc>();
    const auto reads_it = [&](const Object& node) {
      return acts_for_group(node) && node.as<Call>()->op->effect == Effect::Issue &&
             touches_storage(node, alloc->buffer);
    };
    if (alloc != nullptr && is_shared(alloc->buffer->scope) && contains(unchanged, reads_it))
      holds.push_back(hold_tile(alloc->buffer));
  }
  if (holds.empty()) return unchanged;
  items.insert(last.base(), with_default_span(seq(holds), last->span()));
  return seq(items);
}

/// Leaves T.gemm to mma.sync in a launch that cannot allocate tensor memory for it.
class GemmVetoer final : public SiteRewriter {
 public:
  using SiteRewriter::SiteRewriter;

 private:
  Stmt rewrite(const Stmt& stmt) override {
    if (const auto* started = stmt.as<Launch>()) {
      // A block may have to wait for another one's columns, and so must not be waited for itself.
      obstacle_ = started->cooperative || !started->cluster.empty() ? "the blocks must run together" : "";
      if (has_tensor_tile(stmt) || contains(stmt, acts_for_group)) obstacle_ = "the kernel has its own use for it";
      needs_.clear();
      rewrite_children(stmt);
      int64_t columns = 0;
      for (const auto& [threads, most] : needs_) columns += most;
      if (needs_.size() > 1 && columns > kTensorColumns) obstacle_ = "the roles need too many columns";
      return obstacle_.empty() ? stmt : rewrite_children(stmt);
    }
    const auto* jump = stmt.as<Jump>();
    if (jump != nullptr && jump->kind == JumpKind::Return && (may_diverge() || group().count < launch()->threads))
      obstacle_ = "some threads return early";
    const auto* gemm = stmt.as<Gemm>();
    if (gemm == nullptr || gemm->metadata) return is_tile_op(stmt.kind()) ? stmt : rewrite_children(stmt);
    const auto columns_of = [](const Region& part) {
      return tensor_columns({part->extents.end() - 2, part->extents.end()}, part->buffer->dtype);
    };
    int64_t& most = needs_[{group().first, group().count}];
    most = std::max(most, columns_of(gemm->c) + (is_shared(gemm->a->buffer->scope) ? 0 : columns_of(gemm->a)));
    if (obstacle_.empty() || !gemm->dispatch.empty()) return stmt;
    const Stmt by_warps = with_dispatch(stmt, "cuda.mma");
    if (Dispatcher::global().choose(by_warps, site()).variant == nullptr) return stmt;
    context().remark(stmt.span(), "this gemm does not use tensor memory: " + obstacle_);
    return by_warps;
  }

  std::string obstacle_;
  std::map<std::pair<int64_t, int64_t>, int64_t> needs_;  ///< the columns of the largest gemm of each group
};

PrimFunc prepare(const PrimFunc& original, PassContext& context) {
  PrimFunc func = original;
  if (has_tensor_tile(func) || contains(func, acts_for_group)) {
    func = CopyStager(context).run(WarpGatherer().run(RoleSplitter().run(func)));
    func = rewrite_bottom_up<Seq>(func, hold_operands);
  }
  return GemmVetoer(context).run(func);
}

}  // namespace

/// Brings the user's own work on tensor memory to the forms that the later passes take, and refuses the rest of it.
Pass prepare_tensor_memory() {
  return {.name = "PrepareTensorMemory",
          .summary = "stages copies of tensor memory, and says which launches may multiply into it",
          .needs = {Form::Tile},
          .run = on_each_function(prepare)};
}

}  // namespace tilec::cuda
