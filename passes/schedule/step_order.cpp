#include "passes/schedule/step_order.h"

#include "passes/build.h"
#include "passes/elementwise.h"
#include "passes/schedule/loop_steps.h"
#include "src/analysis/accesses.h"
#include "src/analysis/dependences.h"
#include "src/analysis/liveness.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

// The model of a processor. Only the ratios matter.
constexpr int64_t kLanes = 128;
constexpr int64_t kProductBytesPerCycle = 8192;
constexpr int64_t kProductLatency = 96;
constexpr int64_t kExchangeLatency = 64;
constexpr int64_t kUnknownTrips = 8;
constexpr int64_t kRarity = 8;  ///< of the threads' work under a condition, which is mostly for edges
constexpr int64_t kMostCycles = int64_t{1} << 24;

/// A longer body keeps its order, so that the search takes a bounded time.
constexpr size_t kMostSteps = 48;
/// An order must save one part in so many to be worth its registers.
constexpr int64_t kLeastGain = 32;

/// The instructions of one lane, not counting indices.
int64_t operations_in(const Object& root) {
  int64_t operations = 0;
  walk(root, [&](const Object& node) {
    if (const auto* read = node.as<Load>()) operations += read->buffer->scope < Scope::Local ? 1 : 0;
    if (const auto* write = node.as<Store>()) operations += write->buffer->scope < Scope::Local ? 2 : 0;
    if (node.kind() == NodeKind::Call || node.kind() == NodeKind::Atomic) operations += 6;
    if (node.kind() == NodeKind::Binary || node.kind() == NodeKind::Cast) ++operations;
    return node.kind() != NodeKind::Load;
  });
  return std::max<int64_t>(operations, 1);
}

int64_t volume_of(const Exprs& extents) {
  int64_t volume = 1;
  for (const Expr& extent : extents)
    volume = std::min(volume * std::clamp<int64_t>(constant_of(extent).value_or(kUnknownTrips), 0, kMostCycles),
                      kMostCycles);
  return volume;
}

/// Starts from a legal order, and slides one product at a time to wherever the model finishes soonest.
class OrderSearch {
 public:
  explicit OrderSearch(const OrderRequest& request)
      : request_(request),
        dependences_(body(), request.loop.as<For>()->var, request.uniformity),
        steps_(steps_of(request, dependences_)) {}

  StepOrder search() {
    if (steps_.size() > kMostSteps || std::ranges::none_of(steps_, &LoopStep::is_product)) return {};
    Order source;
    for (size_t step = 0; step < steps_.size(); ++step) source.push_back(step);
    relate();
    int64_t least = cycles_for(source);
    StepOrder best;
    const auto consider = [&](Order order) {
      const int64_t cycles = improve(order);
      if (cycles >= least - least / kLeastGain) return;
      least = cycles;
      best = {.doubled = doubled_};
      for (const size_t step : order) best.placements.push_back({steps_[step].position, step >= first_late_});
    };
    consider(source);
    if (!request_.may_be_late || !choose_late_steps()) return best;
    std::ranges::rotate(source, source.begin() + static_cast<ptrdiff_t>(first_late_));
    relate();
    consider(source);
    if (!request_.may_double || !choose_doubled_tiles()) return best;
    relate();
    consider(source);
    return best;
  }

 private:
  using Order = std::vector<size_t>;

  const Stmt& body() const { return request_.loop.as<For>()->body; }

  /// The products that end the body can wait for the next iteration, if they share no ring and no name with the rest.
  bool choose_late_steps() {
    size_t first = steps_.size();
    while (first > 0 && steps_[first - 1].is_product) --first;
    const std::span<const LoopStep> early = std::span(steps_).first(first);
    const std::span<const LoopStep> late = std::span(steps_).subspan(first);
    // Products with nothing else to overlap would keep a fragment from the next iteration, which has to make it anew.
    const auto holds_fragment = [](const LoopStep& gemm) {
      return gemm.stmt.as<Gemm>()->a->buffer->scope == Scope::Fragment;
    };
    if (std::ranges::none_of(early, &LoopStep::is_product) && std::ranges::any_of(late, holds_fragment)) return false;
    if (early.empty() || late.empty() || !can_wait_for_next_iteration(early, late, request_.ring_loads)) return false;
    first_late_ = first;
    return true;
  }

  bool choose_doubled_tiles() {
    for (size_t late = first_late_; late < steps_.size(); ++late) {
      const Gemm& gemm = *steps_[late].stmt.as<Gemm>();
      for (const Buffer& tile : {gemm.a->buffer, gemm.b->buffer}) {
        if (is_shared(tile->scope) && !is_doubled(tile) && is_made_in_each_iteration(tile)) doubled_.push_back(tile);
      }
    }
    return !doubled_.empty();
  }

  bool is_doubled(const Buffer& tile) const {
    return std::ranges::any_of(doubled_, [&](const Buffer& known) { return known.same_as(tile); });
  }

  bool is_made_in_each_iteration(const Buffer& tile) const {
    const Launch& launch = request_.launch;
    const auto is_plain = [&](const Access& access) {
      return access.storage() != tile->data.get() ||
             (access.buffer.same_as(tile) && !access.is_atomic && access.site.kind() != NodeKind::Address);
    };
    const auto maker =
        std::ranges::find_if(steps_, [&](const LoopStep& step) { return touches_storage(step.stmt, tile); });
    return !tile->unordered && !maker->is_product && std::ranges::all_of(accesses_of(launch.body), is_plain) &&
           !is_live_after(request_.loop, tile, launch.body) &&
           overwrites(maker->stmt, tile, launch.thread_var, request_.threads.first, request_.threads.count);
  }

  /// Works out which steps must keep their order.
  void relate() {
    bound_.assign(steps_.size(), std::vector<bool>(steps_.size()));
    for (size_t a = 0; a < steps_.size(); ++a) {
      for (size_t b = a + 1; b < steps_.size(); ++b) bound_[a][b] = bound_[b][a] = are_bound(a, b);
    }
  }

  bool are_bound(size_t first, size_t second) const {
    const LoopStep& a = steps_[first];
    const LoopStep& b = steps_[second];
    if (a.is_fence || b.is_fence) return true;
    if (first >= first_late_ || second < first_late_)
      return (a.defined && mentions(b.stmt, a.defined)) || dependences_.may_meet(a.touches, b.touches);
    Dependences::Touches before = b.touches;
    std::erase_if(before, [&](const Dependences::Touch& touch) { return is_doubled(touch.buffer); });
    return dependences_.may_meet(before, a.touches, {1, 1});
  }

  /// The threads issue products and go on, until a step needs the result or the operands of one.
  int64_t cycles_for(const Order& order) const {
    int64_t now = 0;
    int64_t unit_is_free = 0;
    std::vector<std::pair<size_t, int64_t>> finishes;
    for (const size_t step : order) {
      const LoopStep& next = steps_[step];
      for (const auto& [product, finish] : finishes) {
        const bool chains =
            next.is_product && next.stmt.as<Gemm>()->c->buffer.same_as(steps_[product].stmt.as<Gemm>()->c->buffer);
        if (bound_[product][step] && !chains) now = std::max(now, finish);
      }
      if (next.is_product) {
        unit_is_free = std::max(unit_is_free, now) + next.cycles;
        finishes.emplace_back(step, unit_is_free + kProductLatency);
      } else {
        now += next.cycles;
      }
    }
    return std::max(now, unit_is_free + kProductLatency);
  }

  int64_t improve(Order& order) const {
    int64_t least = cycles_for(order);
    for (int round = 0; round < 2; ++round) {
      for (size_t step = 0; step < steps_.size(); ++step) {
        if (steps_[step].is_product) slide(order, step, least);
      }
    }
    return least;
  }

  /// Going up, a product takes along the steps of the threads that it needs. Those never pass each other's effects,
  /// since it stops at one that has any.
  void slide(Order& best, size_t product, int64_t& least) const {
    const Order start = best;
    const auto consider = [&](const Order& order) {
      if (const int64_t cycles = cycles_for(order); cycles < least) std::tie(best, least) = std::pair(order, cycles);
    };
    const ptrdiff_t place = std::ranges::find(start, product) - start.begin();
    Order order = start;
    for (auto at = order.begin() + place; at + 1 != order.end() && !bound_[product][at[1]]; ++at) {
      std::swap(at[0], at[1]);
      consider(order);
    }
    order = start;
    for (auto first = order.begin() + place, end = first + 1; first != order.begin(); --first) {
      const size_t above = first[-1];
      if (std::none_of(first, end, [&](size_t moved) { return bound_[above][moved]; })) {
        std::rotate(first - 1, first, end--);
        consider(order);
      } else if (!stays_in_registers(steps_[above])) {
        break;
      }
    }
  }

  static bool stays_in_registers(const LoopStep& step) {
    const auto is_held = [](const Dependences::Touch& touch) {
      return !touch.writes || touch.buffer->scope >= Scope::Local;
    };
    return !step.is_fence && std::ranges::all_of(step.touches, is_held) && !contains(step.stmt, [](const Object& node) {
      return node.as<Call>() != nullptr && node.as<Call>()->op->effect != Effect::Pure;
    });
  }

  const OrderRequest& request_;
  Dependences dependences_;
  std::vector<LoopStep> steps_;
  size_t first_late_ = SIZE_MAX;
  std::vector<Buffer> doubled_;
  std::vector<std::vector<bool>> bound_;
};

}  // namespace

int64_t cycles_of(const Stmt& stmt, int64_t threads, const MatrixUnit* unit) {
  if (const auto* gemm = stmt.as<Gemm>()) {
    const Expr& depth = gemm->a->extents[gemm->a->extents.size() - (gemm->transpose_a ? 2 : 1)];
    const int64_t bytes = volume_of(gemm->c->extents) * volume_of({depth}) * bytes_of(gemm->a->buffer->dtype);
    return bytes / kProductBytesPerCycle * (unit != nullptr && unit->runs(*gemm) ? 1 : 2);
  }
  if (const auto* reduce = stmt.as<Reduce>()) return volume_of(reduce->src->extents) / kLanes + kExchangeLatency;
  if (const auto loop = as_parallel(stmt)) return volume_of(loop->extents) * operations_in(loop->body) / kLanes;
  if (stmt.kind() == NodeKind::Alloc || stmt.kind() == NodeKind::View) return 0;
  int64_t inside = 0;
  bool has_body = false;
  for_each_child(stmt, [&](const Object& child) {
    if (is_stmt(child.kind())) inside += cycles_of(Stmt(child.get()), threads, unit);
    has_body = has_body || is_stmt(child.kind());
  });
  if (stmt.kind() == NodeKind::If && !contains(stmt, [](const Object& node) { return node.kind() == NodeKind::Gemm; }))
    return inside / kRarity;
  if (!has_body) return operations_in(stmt) * threads / kLanes;
  return std::min(stmt.as<For>() != nullptr ? inside * volume_of({stmt.as<For>()->extent}) : inside, kMostCycles);
}

bool is_definition(const Stmt& stmt, const Foresight& ahead) {
  const auto* view = stmt.as<View>();
  return stmt.kind() == NodeKind::Alloc || (view != nullptr && view->buffer->scope != Scope::Global) ||
         ahead.can_repeat(stmt);
}

StepOrder order_steps(const OrderRequest& request) {
  const For& loop = *request.loop.as<For>();
  if (jumps_out(loop.body)) return {};
  return OrderSearch(request).search();
}

}  // namespace tilec
