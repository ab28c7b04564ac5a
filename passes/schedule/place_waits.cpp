#include "passes/build.h"
#include "passes/schedule/expand.h"
#include "src/analysis/accesses.h"
#include "src/analysis/dependences.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Issues the gemms of one block, and waits for each as late as possible. The release of a slot waits with them.
class WaitSinker {
 public:
  WaitSinker(const Stmt& block, const Expansion& expansion, const Uniformity& uniformity)
      : expansion_(expansion), unit_(*expansion.machinery.matrix_unit), dependences_(block, {}, uniformity) {}

  void add(const Stmt& item) {
    if (!running_.empty()) {
      if (is_release(item)) return running_.back().releases.push_back(item);
      const Dependences::Touches touches = dependences_.touches_of(item);
      size_t needed = running_.size();
      while (needed > 0 && !must_wait(running_[needed - 1], item, touches)) --needed;
      finish(needed);
    }
    if (!is_product(item)) return done_.push_back(item);
    Gemm issued = *item.as<Gemm>();
    issued.async = true;
    done_.emplace_back(std::move(issued), item.span());
    running_.push_back({item, dependences_.touches_of(item)});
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
      holds.push_back(unit_.hold_operands(*gemm.stmt.as<Gemm>()));
    }
    const Gemm& last = *running_.back().stmt.as<Gemm>();
    Stmt release = seq(releases);
    for_each<Let>(seq(done_), [&](const Let& let, const Object&) {
      if (!mentions(release, let.var)) return;
      const Buffer previous = temporary(let.var.name() + "_before", {}, let.var.dtype(), Scope::Local);
      before.insert(before.end(), {Alloc{previous}, store(previous, {}, 0)});
      remember.push_back(store(previous, {}, let.var));
      release = substitute(release, let.var, load(previous, {}));
    });
    serial.body = seq({seq(done_), unit_.wait(last, std::ssize(running_), false),
                       releases.empty() ? Stmt() : only_if(serial.var > serial.min, release), seq(remember)});
    // If a path around the loop joined before the last wait, the toolchain would make every gemm wait for the one
    // before.
    return only_if(serial.extent > 0, seq({seq(before), serial, unit_.wait(last, 0, false), seq(holds), release}));
  }

 private:
  struct Running {
    Stmt stmt;
    Dependences::Touches touches;
    Stmts releases;
  };

  bool is_product(const Object& stmt) const {
    return stmt.as<Gemm>() != nullptr && !stmt.as<Gemm>()->async && unit_.runs(*stmt.as<Gemm>());
  }

  bool uses_own_barrier(const Object& root) const {
    return std::ranges::any_of(
        accesses_of(root), [&](const Access& access) { return expansion_.own_barriers.contains(access.storage()); });
  }

  bool is_release(const Stmt& stmt) const {
    return stmt.kind() == NodeKind::Unordered && !expansion_.counted_barriers.empty() && uses_own_barrier(stmt);
  }

  /// The producer may be waiting for that slot before it issues what this role will wait for next.
  bool takes_next_lease(const Running& running, const Stmt& item) const {
    const auto* write = item.as<Store>();
    const auto& counted = expansion_.counted_barriers;
    const auto ring = write != nullptr ? counted.find(write->buffer->data.get()) : counted.end();
    return ring != counted.end() &&
           std::ranges::count(accesses_of(seq(running.releases)), ring->second, &Access::storage) > 0;
  }

  bool must_wait(const Running& running, const Stmt& item, const Dependences::Touches& touches) const {
    const Gemm& gemm = *running.stmt.as<Gemm>();
    // Gemms may chain on one accumulator.
    if (is_product(item) && item.as<Gemm>()->c->buffer.same_as(gemm.c->buffer))
      return item.as<Gemm>()->a->buffer->data.same_as(gemm.c->buffer->data);
    const auto orders = [&](const Object& node) {
      if (node.same_as(item) && is_product(item)) return false;
      if (const auto* other = node.as<Gemm>()) return unit_.runs(*other);
      const auto* applied = node.as<Call>();
      if (applied == nullptr) return false;
      if (applied->op->has(Trait::AwaitsMbarrier) && uses_own_barrier(node))
        return !running.releases.empty() && item.kind() != NodeKind::Evaluate;
      const bool lets_others_on = applied->op->effect == Effect::Barrier || applied->op->has(Trait::HandsOver) ||
                                  applied->op->has(Trait::AwaitsMbarrier) || applied->op->has(Trait::AsyncProxy);
      return lets_others_on && !uses_own_barrier(node);
    };
    return takes_next_lease(running, item) || dependences_.may_meet(running.touches, touches) || jumps_out(item) ||
           contains(item, orders);
  }

  /// Waits for the oldest `count` gemms.
  void finish(size_t count) {
    if (count == 0) return;
    const Span span = running_[count - 1].stmt.span();
    const bool follows_work = is_tile_op(done_.back().kind()) && done_.back().kind() != NodeKind::Gemm;
    done_.push_back(with_default_span(
        unit_.wait(*running_[count - 1].stmt.as<Gemm>(), static_cast<int64_t>(running_.size() - count), follows_work),
        span));
    for (size_t i = 0; i < count; ++i) {
      done_.push_back(with_default_span(unit_.hold_operands(*running_[i].stmt.as<Gemm>()), span));
      done_.insert(done_.end(), running_[i].releases.begin(), running_[i].releases.end());
    }
    running_.erase(running_.begin(), running_.begin() + static_cast<ptrdiff_t>(count));
  }

  const Expansion& expansion_;
  const MatrixUnit& unit_;
  Dependences dependences_;
  Stmts done_;
  std::vector<Running> running_;
};

class WaitPlacer {
 public:
  WaitPlacer(const Launch& launch, const Expansion& expansion) : expansion_(expansion), uniformity_(launch) {}

  Stmt in_block(const Stmt& block) const {
    if (!has_gemm(block)) return block;
    WaitSinker sinker(block, expansion_, uniformity_);
    for (const Stmt& item : statements_of(block)) {
      for (const Stmt& part : statements_of(inside(item))) sinker.add(part);
    }
    return sinker.close();
  }

 private:
  static bool has_gemm(const Stmt& stmt) {
    return contains(stmt, [](const Object& node) { return node.kind() == NodeKind::Gemm; });
  }

  Stmt inside(const Stmt& item) const {
    const auto* serial = item.as<For>();
    if (serial == nullptr || !expansion_.running_on.contains(serial->var.get()))
      return map_child_stmts(item, [&](const Stmt& body) { return in_block(body); });
    WaitSinker body(serial->body, expansion_, uniformity_);
    for (const Stmt& inner : statements_of(serial->body)) body.add(inner);
    return with_default_span(body.close_across_iterations(*serial), item.span());
  }

  const Expansion& expansion_;
  Uniformity uniformity_;
};

}  // namespace

Stmt place_waits(const Launch& launch, const Expansion& expansion) {
  return WaitPlacer(launch, expansion).in_block(launch.body);
}

}  // namespace tilec
