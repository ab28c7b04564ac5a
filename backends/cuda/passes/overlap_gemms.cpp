#include "backends/cuda/passes/cuda_passes.h"
#include "backends/cuda/variants/wgmma_gemm.h"
#include "passes/build.h"
#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"

namespace tilec::cuda {
namespace {

bool calls(const Stmt& stmt, std::string_view op) {
  return contains(stmt, [&](const Object& node) { return as_call(node, op) != nullptr; });
}

/// The statement by which consumers give a slot of a ring back.
bool is_release(const Stmt& stmt) { return stmt.kind() == NodeKind::Unordered && calls(stmt, "mbarrier_arrive"); }
bool is_acquire(const Stmt& stmt) { return stmt.kind() == NodeKind::Evaluate && calls(stmt, "mbarrier_wait_parity"); }

/// Issues the gemms of one block, and waits for each as late as possible. They complete in order.
class WaitSinker {
 public:
  void add(const Stmt& item) {
    if (is_release(item) && !running_.empty()) return running_.back().releases.push_back(item);
    size_t needed = running_.size();
    while (needed > 0 && !must_wait(running_[needed - 1], item)) --needed;
    finish(needed);
    if (const Gemm* gemm = as_wgmma(item); gemm != nullptr && !gemm->async) {
      Gemm issued = *gemm;
      issued.async = true;
      done_.emplace_back(std::move(issued), item.span());
      running_.push_back({item});
    } else {
      done_.push_back(item);
    }
  }

  Stmt close() {
    finish(running_.size());
    return seq(done_);
  }

  /// Closes the body of `serial`, but leaves its gemms running until those of the next iteration have been issued.
  Stmt close_across_iterations(For serial) {
    Stmts before;
    Stmts remember;
    Stmts releases;
    Stmts holds;
    for (const Running& gemm : running_) {
      releases.insert(releases.end(), gemm.releases.begin(), gemm.releases.end());
      holds.push_back(hold_operands(*gemm.stmt.as<Gemm>()));
    }
    Stmt release = seq(releases);
    for_each<Let>(seq(done_), [&](const Let& let, const Object&) {
      if (!mentions(release, let.var)) return;
      const Buffer previous = temporary(let.var.name() + "_before", {}, let.var.dtype(), Scope::Local);
      before.insert(before.end(), {Alloc{previous}, store(previous, {}, 0)});
      remember.push_back(store(previous, {}, let.var));
      release = substitute(release, let.var, load(previous, {}));
    });
    const Stmt wait_for_earlier = perform("wait_wgmma", {static_cast<int64_t>(running_.size())});
    serial.body = seq({seq(done_), wait_for_earlier, only_if(serial.var > serial.min, release), seq(remember)});
    // If a path around the loop joined before the last wait, ptxas would make every gemm wait for the one before.
    return only_if(serial.extent > 0, seq({seq(before), serial, perform("wait_wgmma", {0}), seq(holds), release}));
  }

  /// Whether the block only feeds gemms from rings that have a slot to spare.
  bool may_stay_running() const {
    const auto only_feeds = [](const Stmt& item) {
      const auto* write = item.as<Store>();
      const auto* gemm = as_wgmma(item);
      if (gemm != nullptr) return is_shared(gemm->a->buffer->scope) && constant_of(gemm->clear_accum) == 0;
      return is_acquire(item) || item.kind() == NodeKind::Let ||
             (write != nullptr && write->buffer->scope == Scope::Local);
    };
    const auto has_spare_slot = [](const Access& barrier) { return constant_of(barrier.buffer->shape.back()) != 1; };
    const auto releases_allow = [&](const Running& gemm) {
      return std::ranges::all_of(accesses_of(seq(gemm.releases)), has_spare_slot);
    };
    return !running_.empty() && std::ranges::all_of(done_, only_feeds) && std::ranges::all_of(running_, releases_allow);
  }

 private:
  struct Running {
    Stmt stmt;
    Stmts releases;
  };

  static bool must_wait(const Running& running, const Stmt& item) {
    if (is_acquire(item)) return conflict(seq(running.releases), item);
    const Gemm& gemm = *running.stmt.as<Gemm>();
    // Gemms may chain on one accumulator.
    if (const Gemm* next = as_wgmma(item); next != nullptr && next->c->buffer.same_as(gemm.c->buffer)) {
      return next->a->buffer->data.same_as(gemm.c->buffer->data);
    }
    const auto orders = [&](const Object& node) {
      const auto* applied = node.as<Call>();
      return node.kind() == NodeKind::Jump || (node.kind() == NodeKind::Gemm && !node.same_as(item)) ||
             (applied != nullptr && applied->op->effect >= Effect::Issue);
    };
    return conflict(running.stmt, item) || contains(item, orders);
  }

  /// Waits for the oldest `count` gemms.
  void finish(size_t count) {
    if (count == 0) return;
    const Span span = running_[count - 1].stmt.span();
    if (is_tile_op(done_.back().kind()) && done_.back().kind() != NodeKind::Gemm)
      done_.push_back(with_default_span(perform("end_basic_block"), span));
    done_.push_back(with_default_span(perform("wait_wgmma", {static_cast<int64_t>(running_.size() - count)}), span));
    for (size_t i = 0; i < count; ++i) {
      done_.push_back(with_default_span(hold_operands(*running_[i].stmt.as<Gemm>()), span));
      done_.insert(done_.end(), running_[i].releases.begin(), running_[i].releases.end());
    }
    running_.erase(running_.begin(), running_.begin() + static_cast<ptrdiff_t>(count));
  }

  Stmts done_;
  std::vector<Running> running_;
};

Stmt overlap(const Stmt& block);

Stmt overlap_within(const Stmt& item) {
  if (!contains(item, [&](const Object& node) { return !node.same_as(item) && as_wgmma(node) != nullptr; }))
    return item;
  if (const auto* serial = item.as<For>();
      serial != nullptr && is_arithmetic(serial->min) && is_arithmetic(serial->extent)) {
    WaitSinker body;
    for (const Stmt& inner : statements_of(serial->body)) body.add(inner);
    const bool allocates = contains(serial->body, [](const Object& node) { return node.kind() == NodeKind::Alloc; });
    if (!allocates && body.may_stay_running())
      return with_default_span(body.close_across_iterations(*serial), item.span());
  }
  return map_child_stmts(item, [](const Stmt& inner) { return overlap(inner); });
}

Stmt overlap(const Stmt& block) {
  WaitSinker sinker;
  for (const Stmt& item : statements_of(block)) {
    for (const Stmt& part : statements_of(overlap_within(item))) sinker.add(part);
  }
  return sinker.close();
}

}  // namespace

/// Makes wgmma gemms asynchronous, and sinks each wait to the first statement that needs the result or overwrites an
/// operand. The release of a ring's slot sinks with it.
Pass overlap_gemms() {
  return {.name = "OverlapGemms",
          .summary = "issues gemms asynchronously and waits at first use",
          .needs = {Form::Tile},
          .skippable = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& /*context*/) {
            const bool is_scheduled_by_hand = calls(func->body, "wait_wgmma");
            return is_scheduled_by_hand ? func : with_body(func, overlap_within(func->body));
          })};
}

}  // namespace tilec::cuda
