#include "passes/prefetch_analysis.h"

#include "src/analysis/accesses.h"
#include "src/arith/linear_form.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Follows what `loop` leaves in `buffer` through the rest of the kernel, to see whether anything reads it.
class LeftoverTracker {
 public:
  LeftoverTracker(const Stmt& loop, const Buffer& buffer) : loop_(loop), buffer_(buffer) {}

  bool is_read(const Stmt& kernel) {
    follow(kernel, false);
    return is_read_;
  }

 private:
  /// Whether the leftover may still be there after `stmt`.
  bool follow(const Stmt& stmt, bool present) {
    if (stmt.same_as(loop_)) return true;
    if (const auto* sequence = stmt.as<Seq>()) {
      for (const Stmt& item : sequence->seq) present = follow(item, present);
      return present;
    }
    if (!mentions(stmt, loop_) && !present) return false;
    const bool repeats = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
    if (!repeats && stmt.kind() != NodeKind::If) {
      is_read_ = is_read_ || reads_storage(stmt, buffer_);
      const auto* copy = stmt.as<Copy>();
      if (copy == nullptr) return !filled_by(stmt).same_as(buffer_);
      return !copy->dst->buffer.same_as(buffer_) || !is_whole(copy->dst);
    }
    bool after = present;
    for (int round = 0; round < (repeats ? 2 : 1); ++round) {
      const bool before = after;
      for_each_child(stmt, [&](const Object& child) {
        if (is_stmt(child.kind())) after = follow(Stmt(child.get()), before) || after;
        if (is_expr(child.kind())) is_read_ = is_read_ || (before && reads_storage(child, buffer_));
      });
    }
    return after;
  }

  const Stmt& loop_;
  const Buffer& buffer_;
  bool is_read_ = false;
};

class Finder {
 public:
  Finder(const Stmt& loop, const Stmt& kernel) : loop_(loop), kernel_(kernel), body_(loop.as<For>()->body) {
    accesses_ = accesses_of(body_);
    walk(body_, [&](const Object& node) {
      if (const auto* let = node.as<Let>()) late_.insert(let->var.get());
      if (const auto* atomic = node.as<Atomic>()) late_.insert(atomic->result.get());
      if (const auto* view = node.as<View>()) late_.insert(view->buffer.get());
      return is_stmt(node.kind());
    });
    for (const Access& access : accesses_) {
      if (access.writes) late_.insert(access.storage());
    }
  }

  Prefetches find() {
    search(body_, /*reachable_early=*/true);
    return std::move(found_);
  }

 private:
  bool is_known_early(const Object& operand) const {
    return !contains(operand, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      const auto* applied = node.as<Call>();
      if (buffer != nullptr && (buffer->scope == Scope::Fragment || late_.contains(buffer->data.get()))) return true;
      return late_.contains(node.get()) || (applied != nullptr && applied->op->effect != Effect::Pure);
    });
  }

  void search(const Stmt& block, bool reachable_early) {
    const Stmts items = statements_of(block);
    for (auto item = items.begin(); item != items.end(); ++item) {
      if (const auto* let = item->as<Let>(); let != nullptr && is_known_early(let->value)) {
        late_.erase(let->var.get());
        found_.early_bindings.insert(let->var.get());
      } else if (const auto* branch = item->as<If>()) {
        const bool arms_are_early = reachable_early && is_known_early(branch->condition);
        search(branch->then_case, arms_are_early);
        search(branch->else_case, arms_are_early);
      } else if (filled_by(*item)) {
        std::string reason = obstacle(*item, seq({item + 1, items.end()}));
        if (!reachable_early) reason = "its condition depends on what the loop computes";
        if (reason.empty()) {
          found_.copies.push_back(*item);
        } else {
          found_.refusals.push_back({*item, std::move(reason)});
        }
      }
    }
  }

  /// Why the copy must stay where it is, or nothing. `rest` is what follows it in its block.
  std::string obstacle(const Stmt& stmt, const Stmt& rest) const {
    const Buffer dst = filled_by(stmt);
    const auto* copy = stmt.as<Copy>();
    const std::optional<Gather> gather = copy == nullptr ? as_gather(*stmt.as<Parallel>()) : std::nullopt;
    const Buffer& src = gather ? gather->src.buffer : copy->src->buffer;
    const auto touches = [&](const Access& access) { return access.storage() == dst->data.get(); };
    const auto is_view = [&](const Object& node) {
      return node.as<View>() != nullptr && node.as<View>()->buffer->data.same_as(dst->data);
    };
    if (late_.contains(src->data.get())) return fmt::format("the loop writes '{}'", src->name);
    if (gather ? !is_known_early(Expr(gather->src)) || !is_known_early(gather->condition) : !is_known_early(copy->src))
      return "its source depends on what the loop computes";
    if (!gather && !is_whole(copy->dst)) return fmt::format("it fills only part of '{}'", dst->name);
    if (contains(kernel_, is_view)) return fmt::format("'{}' has a view", dst->name);
    if (writes_storage(rest, dst)) return fmt::format("the loop writes '{}' again", dst->name);
    if (std::ranges::count_if(accesses_, touches) != 1 + std::ranges::count_if(accesses_of(rest), touches)) {
      return fmt::format("'{}' is used where this copy need not have run", dst->name);
    }
    if (LeftoverTracker(loop_, dst).is_read(kernel_)) return fmt::format("'{}' is read after the loop", dst->name);
    return {};
  }

  const Stmt& loop_;
  const Stmt& kernel_;
  const Stmt& body_;
  std::vector<Access> accesses_;
  std::unordered_set<const Node*> late_;  ///< variables, views and storages whose values the loop makes
  Prefetches found_;
};

}  // namespace

std::optional<Gather> as_gather(const Parallel& loop) {
  const auto* write = loop.body.as<Store>();
  if (write == nullptr || !is_shared(write->buffer->scope)) return std::nullopt;
  const Buffer& dst = write->buffer;
  if (!std::ranges::equal(write->indices, loop.vars, same_expr) ||
      !std::ranges::equal(loop.extents, dst->shape, same_expr))
    return std::nullopt;
  const auto* choice = write->value.as<Select>();
  const auto* read = (choice != nullptr ? choice->true_value : write->value).as<Load>();
  if (read == nullptr || read->buffer->scope != Scope::Global) return std::nullopt;
  if (choice == nullptr) return Gather{dst, *read, make_bool(true)};
  const std::optional<Scalar> otherwise = scalar_of(choice->false_value);
  return otherwise && otherwise->bits == 0 ? std::optional(Gather{dst, *read, choice->condition}) : std::nullopt;
}

Buffer filled_by(const Stmt& stmt) {
  if (const auto* loop = stmt.as<Parallel>()) return as_gather(*loop).value_or(Gather()).dst;
  const auto* copy = stmt.as<Copy>();
  const bool fills = copy != nullptr && !copy->async && copy->src->buffer->scope == Scope::Global &&
                     is_shared(copy->dst->buffer->scope);
  return fills ? copy->dst->buffer : Buffer();
}

Prefetches find_prefetches(const Stmt& loop, const Stmt& kernel) { return Finder(loop, kernel).find(); }

Stmt prefetch_slice(const Stmt& body, const Prefetches& prefetches, const std::function<Stmt(const Stmt&)>& issue) {
  const auto is_prefetch = [&](const Object& node) {
    return std::ranges::any_of(prefetches.copies, [&](const Stmt& copy) { return copy.same_as(node); });
  };
  Stmts kept;
  if (!contains(body, is_prefetch)) return seq(kept);
  for (const Stmt& item : statements_of(body)) {
    const auto* let = item.as<Let>();
    if (is_prefetch(item)) {
      kept.push_back(issue(item));
    } else if (item.kind() == NodeKind::If && contains(item, is_prefetch)) {
      kept.push_back(map_child_stmts(item, [&](const Stmt& arm) { return prefetch_slice(arm, prefetches, issue); }));
    } else if (let != nullptr && prefetches.early_bindings.contains(let->var.get())) {
      kept.push_back(item);
    }
  }
  return seq(kept);
}

}  // namespace tilec
