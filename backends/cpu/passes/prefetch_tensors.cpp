#include <unordered_set>

#include "backends/cpu/ops/processor_ops.h"
#include "backends/cpu/passes/cpu_passes.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cpu {
namespace {

/// About what memory delivers to a core while one line is on its way.
constexpr int64_t kBytesAhead = 4096;
/// A tensor up to this size is likely to be in the cache already.
constexpr int64_t kCachedTensorBytes = 1 << 18;
constexpr int64_t kLongLoop = 1 << 20;

bool is_large(const Buffer& tensor) {
  return constant_of(tensor->shape.front()).value_or(kCachedTensorBytes) >=
         kCachedTensorBytes / bytes_of(tensor->dtype);
}

/// Whether an index grows by one, or by less, from each lane to the next.
bool follows_lanes(const Expr& index, const Var& lane) {
  if (!is_index_type(index.dtype()) || !mentions(index, lane)) return false;
  return std::ranges::all_of(LinearForm::of(index).terms, [&](const LinearForm::Term& term) {
    return term.factor == 1 || !mentions(term.atom, lane);
  });
}

class Prefetcher {
 public:
  explicit Prefetcher(const Launch& launch) : first_block_var_(launch.block_vars.front()) {}

  Stmt rewrite(const Stmt& stmt) {
    const auto* counted = stmt.as<For>();
    const For* outer_lanes = lanes_;
    const size_t outer_loops = loops_.size();
    if (counted != nullptr && counted->kind == LoopKind::Vectorized) {
      lanes_ = counted;
    } else if (counted != nullptr) {
      loops_.push_back(counted);
    }
    Stmts steps = lanes_ != nullptr && counted == nullptr ? prefetches_for(stmt) : Stmts();
    if (const auto* let = stmt.as<Let>(); let != nullptr && lanes_ != nullptr) of_each_lane_.insert(let->var.get());
    steps.push_back(map_child_stmts(stmt, [&](const Stmt& inside) { return rewrite(inside); }));
    lanes_ = outer_lanes;
    loops_.resize(outer_loops);
    return steps.size() == 1 ? steps.front() : with_default_span(seq(steps), stmt.span());
  }

 private:
  Stmts prefetches_for(const Stmt& stmt) const {
    Stmts steps;
    Exprs seen;
    for_each_child(stmt, [&](const Object& operand) {
      if (is_stmt(operand.kind())) return;
      for_each<Load>(operand, [&](const Load& read, const Object& node) {
        const Expr whole(node.get());
        if (!streams(read) || std::ranges::any_of(seen, [&](const Expr& other) { return same_expr(other, whole); }))
          return;
        seen.push_back(whole);
        const int64_t size = bytes_of(read.buffer->dtype);
        const int64_t lanes = constant_of(lanes_->extent).value_or(1);
        const Expr later = ahead(read.indices.front(), lanes * size);
        for (int64_t lane = 0; later && lane < lanes; lane += kLineBytes / size)
          steps.push_back(
              perform(kPrefetchOp, {address(read.buffer, {substitute(later, lanes_->var, lanes_->min + lane)})}));
      });
    });
    return steps;
  }

  /// Whether it reads whole vectors, and others in each step of every loop.
  bool streams(const Load& read) const {
    if (read.buffer->scope != Scope::Global || read.indices.size() != 1 || !is_large(read.buffer)) return false;
    const Expr& index = read.indices.front();
    return is_arithmetic(index) && is_arithmetic(lanes_->min) && follows_lanes(index, lanes_->var) &&
           !contains(index, [&](const Object& node) { return of_each_lane_.contains(node.get()); }) &&
           std::ranges::all_of(loops_, [&](const For* each) { return mentions(index, each->var); });
  }

  /// The index some steps later in the innermost loop that is long enough, or else in a later block. It may be null.
  Expr ahead(const Expr& index, int64_t bytes) const {
    const auto moved = [&](const Var& var) { return substitute(index, var, var + ceil_divide(kBytesAhead, bytes)); };
    for (auto each = loops_.rbegin(); each != loops_.rend(); ++each) {
      // Merged blocks read one run between them, and what lies beyond it is another group's.
      if ((*each)->min.same_as(first_block_var_) && each + 1 != loops_.rend()) {
        bytes = std::max(bytes, kBytesAhead);
        continue;
      }
      const int64_t trips = std::clamp<int64_t>(constant_of((*each)->extent).value_or(kLongLoop), 1, kLongLoop);
      if (bytes * trips > 8 * kBytesAhead) return moved((*each)->var);
      bytes *= trips;
    }
    return mentions(index, first_block_var_) ? moved(first_block_var_) : Expr();
  }

  Var first_block_var_;
  const For* lanes_ = nullptr;
  std::vector<const For*> loops_;
  std::unordered_set<const Node*> of_each_lane_;
};

}  // namespace

/// Has vector loads from large tensors ask for what they will read some steps later. The processor's own prefetcher
/// stops at each page, and does not follow the rows of a tile.
Pass prefetch_tensors() {
  return {.name = "PrefetchTensors",
          .summary = "asks for a tensor's lines before they are read",
          .needs = {Form::Thread},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            return with_body(func, rewrite_bottom_up<Launch>(func->body, [](const Launch& launch, const Stmt& stmt) {
                               return Prefetcher(launch).rewrite(stmt);
                             }));
          })};
}

}  // namespace tilec::cpu
