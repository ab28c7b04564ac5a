#include "passes/build.h"
#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/analysis/scoped_rewriter.h"
#include "src/support/errors.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// Whether the statement arrives at, or waits for, something that other threads share.
bool signals(const Stmt& stmt) {
  return contains(stmt, [](const Object& node) {
    const auto* applied = node.as<Call>();
    if (applied == nullptr) return false;
    const Op& op = *applied->op;
    if (op.effect == Effect::Barrier) return applied->args.size() > op.args.size();
    return op.has(Trait::NumbersBarrier) || (op.effect == Effect::Signal && op.use_of(0) != ArgUse::Value);
  });
}

/// Joins the ranges that overlap, and sorts them.
std::vector<ThreadRange> disjoint(std::vector<ThreadRange> ranges) {
  std::ranges::sort(ranges, {}, &ThreadRange::first);
  std::vector<ThreadRange> joined;
  for (const ThreadRange& range : ranges) {
    if (joined.empty() || range.first >= joined.back().end()) joined.push_back(range);
    joined.back().count = std::max(joined.back().end(), range.end()) - joined.back().first;
  }
  return joined;
}

class RoleSeparator final : public ScopedRewriter {
 public:
  explicit RoleSeparator(PassContext& context) : context_(context) {}

 private:
  using Ranges = std::vector<ThreadRange>;

  Stmt rewrite(const Stmt& stmt) override {
    if (launch() == nullptr) return rewrite_children(stmt);
    if (is_tile_op(stmt.kind()) || !signals(stmt)) return stmt;
    const Stmts items = statements_of(stmt);
    for (auto first = items.begin(); first != items.end(); ++first) {
      Ranges ranges;
      Ranges used;
      auto end = first;
      for (auto item = first; signals(*first) && item != items.end() && find_roles(*item, ranges); ++item) {
        if (signals(*item)) std::tie(end, used) = std::pair(item + 1, ranges);
      }
      const Ranges roles = disjoint(used);
      if (roles.size() < 2 || (end == first + 1 && splits_threads(*first))) continue;
      const Stmt after = seq({end, items.end()});
      if (const Stmt separated = separate({first, end}, roles, after))
        return seq({rewrite_children(seq({items.begin(), first})), separated, rewrite(after)});
    }
    return rewrite_children(stmt);
  }

  bool splits_threads(const Stmt& stmt) {
    return stmt.as<If>() != nullptr && uniformity().follows_thread_number(stmt.as<If>()->condition);
  }

  /// Whether each role may evaluate it for itself, at any time.
  bool is_private(const Object& node) {
    const auto acts = [](const Object& part) {
      return part.as<Call>() != nullptr && part.as<Call>()->op->effect != Effect::Pure;
    };
    return !contains(node, acts) && std::ranges::all_of(accesses_of(node), [&](const Access& access) {
      const Buffer& buffer = access.buffer;
      return buffer->scope == Scope::Local ||
             (buffer->scope == Scope::Global && !writes_storage(launch()->body, buffer));
    });
  }

  /// Whether the statement is made of roles and of what each role can do for itself. Adds the roles' threads.
  bool find_roles(const Stmt& stmt, Ranges& ranges) {
    const auto all_divide = [&](const Stmt& block) {
      return std::ranges::all_of(statements_of(block), [&](const Stmt& item) { return find_roles(item, ranges); });
    };
    if (const auto* branch = stmt.as<If>()) {
      if (!is_private(branch->condition)) return false;
      if (!splits_threads(stmt)) return all_divide(branch->then_case) && all_divide(branch->else_case);
      const Branching threads = uniformity().branch(branch->condition, group());
      if (!threads.then_threads || (branch->else_case && !threads.else_threads) || jumps_out(stmt)) return false;
      ranges.push_back(*threads.then_threads);
      if (branch->else_case) ranges.push_back(*threads.else_threads);
      std::erase_if(ranges, [](const ThreadRange& range) { return range.count == 0; });
      return true;
    }
    if (const auto* serial = stmt.as<For>())
      return is_private(serial->min) && is_private(serial->extent) && all_divide(serial->body);
    if (const auto* repeat = stmt.as<While>()) return is_private(repeat->condition) && all_divide(repeat->body);
    if (const auto* alloc = stmt.as<Alloc>()) return !is_shared(alloc->buffer->scope);
    const NodeKind kind = stmt.kind();
    if (kind == NodeKind::Jump) return stmt.as<Jump>()->kind != JumpKind::Return;
    return (kind == NodeKind::Let || kind == NodeKind::Store || kind == NodeKind::Assume) && is_private(stmt);
  }

  /// What the threads of `role` do of a statement that `find_roles` accepts.
  Stmt share_of(const Stmt& stmt, const ThreadRange& role) {
    if (!splits_threads(stmt)) return map_child_stmts(stmt, [&](const Stmt& inner) { return share_of(inner, role); });
    If branch = *stmt.as<If>();
    const Branching threads = uniformity().branch(branch.condition, group());
    if (!role.covers(*threads.then_threads)) branch.then_case = seq({});
    if (branch.else_case && !role.covers(*threads.else_threads)) branch.else_case = {};
    return is_empty(branch.then_case) && !branch.else_case ? seq({}) : Stmt(std::move(branch), stmt.span());
  }

  /// One branch with an arm for each role, or null if `after` needs a value that would be left inside it.
  Stmt separate(const Stmts& run, const Ranges& roles, const Stmt& after) {
    Stmts outside;
    Stmts inside;
    for (const Stmt& item : run) {
      const auto* let = item.as<Let>();
      const bool needs_inside = let != nullptr && contains(let->value, [&](const Object& node) {
                                  return std::ranges::any_of(inside, [&](const Stmt& kept) {
                                    return kept.as<Let>() != nullptr && kept.as<Let>()->var.same_as(node);
                                  });
                                });
      const bool is_hoisted =
          item.kind() == NodeKind::Alloc || (let != nullptr && is_arithmetic(let->value) && !needs_inside);
      if (let != nullptr && !is_hoisted && mentions(after, let->var)) return {};
      (is_hoisted ? outside : inside).push_back(item);
    }
    const auto arm = [&](const ThreadRange& role) { return with_fresh_definitions(share_of(seq(inside), role)); };
    const Var& thread = launch()->thread_var;
    Stmt chain;
    int64_t end = group().end();
    const auto prepend = [&](const ThreadRange& role) {
      if (role.count > 0) chain = chain ? Stmt(If{thread < role.end(), arm(role), chain}) : arm(role);
      end = role.first;
    };
    for (auto role = roles.rbegin(); role != roles.rend(); ++role) {
      prepend({role->end(), end - role->end()});
      prepend(*role);
    }
    prepend({group().first, end - group().first});
    const Span& span = run.front().span();
    context_.remark(span, fmt::format("{} roles that signal each other run side by side from here", roles.size()));
    return with_default_span(seq({seq(outside), chain}), span);
  }

  PassContext& context_;
};

/// Whether all that is ever done with a buffer is to copy a fragment into it and, in the next statement, to copy it to
/// a tensor. Kernels leave out the barrier between the two, since a tensor copy usually starts late enough.
bool only_stages_stores(const Buffer& buffer, const Stmt& body) {
  int64_t staging_accesses = 0;
  for_each<Seq>(body, [&](const Seq& block, const Object&) {
    for (size_t i = 1; i < block.seq.size(); ++i) {
      const auto* in = block.seq[i - 1].as<Copy>();
      const auto* out = block.seq[i].as<Copy>();
      if (in != nullptr && out != nullptr && !out->async && in->src->buffer->scope == Scope::Fragment &&
          in->dst->buffer.same_as(buffer) && out->src->buffer.same_as(buffer) &&
          out->dst->buffer->scope == Scope::Global)
        staging_accesses += 2;
    }
  });
  return staging_accesses > 0 &&
         std::ranges::count(accesses_of(body), buffer->data.get(), &Access::storage) == staging_accesses;
}

}  // namespace

/// Gives each role of a hand-scheduled kernel one arm of one branch, with its own copy of the loops around it:
///
///     for k:  if producer: P(k);  if consumer: C(k)     becomes     if producer: for k: P(k)  else: for k: C(k)
///
/// Roles that signal each other order themselves. A barrier at each join between them would stall them, or hang.
Pass passes::separate_roles() {
  return {.name = "SeparateRoles",
          .summary = "gives each hand-written role its own loops",
          .needs = {Form::Tile},
          .run = on_each_function(
              [](const PrimFunc& func, PassContext& context) { return RoleSeparator(context).run(func); })};
}

Pass passes::drop_implicit_order() {
  return {.name = "DropImplicitOrder",
          .summary = "leaves the user's shared buffers to the user's barriers, under TL_DISABLE_THREAD_STORAGE_SYNC",
          .needs = {Form::Tile},
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            if (!context.enabled("tl.disable_thread_storage_sync")) return func;
            return change_buffers(func, [&](const Buffer& buffer, BufferNode& fields) {
              fields.unordered = is_shared(buffer->scope) && !only_stages_stores(buffer, func->body);
              return fields.unordered != buffer->unordered;
            });
          })};
}

}  // namespace tilec
