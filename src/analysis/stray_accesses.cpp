#include "src/analysis/stray_accesses.h"

#include <unordered_set>

#include "src/arith/evaluate.h"
#include "src/arith/facts.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostCasesTried = 2048;

/// What some expressions are functions of.
struct Inputs {
  Vars counters;           ///< of loops, threads and blocks
  Vars bindings;           ///< each after those that it uses
  bool is_closed = true;   ///< nothing else
  bool has_state = false;  ///< memory of the block, or other lanes, which may follow any counter
  std::unordered_set<const Node*> seen;
};

class StrayFinder {
 public:
  std::vector<StrayAccess> find(const PrimFunc& func) {
    visit(func->body);
    return std::move(found_);
  }

 private:
  void add_inputs(const Expr& expr, Inputs& inputs) const {
    walk(expr, [&](const Object& node) {
      const auto* buffer = node.as<BufferNode>();
      const auto* applied = node.as<Call>();
      if (buffer != nullptr || applied != nullptr) {
        inputs.is_closed = false;
        inputs.has_state |= buffer != nullptr ? buffer->scope != Scope::Global : applied->op->effect != Effect::Pure;
      }
      const Var var = downcast<Var>(node);
      if (!var || !inputs.seen.insert(var.get()).second) return true;
      if (const auto bound = bindings_.find(var.get()); bound != bindings_.end()) {
        const auto& [value, depth] = bound->second;
        if (depth <= kDeepestBinding) add_inputs(value, inputs);
        if (depth > kDeepestBinding) std::tie(inputs.is_closed, inputs.has_state) = std::pair(false, true);
        inputs.bindings.push_back(var);
      } else if (counters_.contains(var.get())) {
        inputs.counters.push_back(var);
      } else {
        inputs.is_closed = false;
      }
      return true;
    });
  }

  Inputs inputs_of(const Expr& expr) const {
    Inputs inputs;
    add_inputs(expr, inputs);
    return inputs;
  }

  /// The value of `index` in the first case that passes `tests` and leaves `allowed`. The corners are tried first.
  std::optional<int64_t> search(const Expr& index, Interval allowed, const Exprs& tests, const Inputs& inputs) const {
    const auto has_no_value = [&](const Var& counter) { return facts_.range(counter).lo > facts_.range(counter).hi; };
    if (std::ranges::any_of(inputs.counters, has_no_value)) return std::nullopt;
    Vars vars = inputs.counters;
    vars.insert(vars.end(), inputs.bindings.begin(), inputs.bindings.end());
    for (const bool only_corners : {true, false}) {
      for (int64_t number = 0; number < kMostCasesTried; ++number) {
        std::vector<int64_t> values;
        int64_t rest = number;
        for (const Var& counter : inputs.counters) {
          const Interval range = facts_.range(counter).meet(Interval::of(DType::Int32));
          const int64_t choices = only_corners ? 2 : std::max<int64_t>(range.hi - range.lo + 1, 1);
          values.push_back(only_corners && rest % 2 != 0 ? range.lo : range.hi - rest % choices);
          rest /= choices;
        }
        if (rest > 0) break;
        for (const Var& binding : inputs.bindings) {
          const auto value = evaluate(bindings_.at(binding.get()).value, std::span(vars).first(values.size()), values);
          if (!value) return std::nullopt;
          values.push_back(*value);
        }
        const auto passes = [&](const Expr& test) { return evaluate(test, vars, values) == 1; };
        const auto value = evaluate(index, vars, values);
        if (value && !Interval::point(*value).within(allowed) && std::ranges::all_of(tests, passes)) return value;
      }
    }
    return std::nullopt;
  }

  std::optional<int64_t> witness(Expr index, Interval allowed, bool must_always_stray) const {
    const Interval range = facts_.range(index);
    if (range.within(allowed)) return std::nullopt;
    const bool always_strays = range.lo > allowed.hi || range.hi < allowed.lo;
    if (always_strays) index = range.lo > allowed.hi ? range.lo : range.hi;
    if (!always_strays && (must_always_stray || may_jump_)) return std::nullopt;
    Inputs inputs = inputs_of(index);
    if (!inputs.is_closed) return std::nullopt;
    Exprs tests;
    std::vector<Inputs> undecided;
    for (const Expr& condition : conditions_) {
      if (Inputs own = inputs_of(condition); !own.is_closed) {
        undecided.push_back(std::move(own));
      } else {
        tests.push_back(condition);
        add_inputs(condition, inputs);
      }
    }
    const auto may_exclude_cases = [&](const Inputs& own) {
      return own.has_state ||
             std::ranges::any_of(own.counters, [&](const Var& var) { return inputs.seen.contains(var.get()); });
    };
    if (!always_strays && std::ranges::any_of(undecided, may_exclude_cases)) return std::nullopt;
    return search(index, allowed, tests, inputs);
  }

  void check(const Access& access, const Exprs& indices, bool may_hang_over = false) {
    if (access.buffer->scope == Scope::Global) return;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      const Interval allowed{may_hang_over ? Interval::kMin : 0,
                             constant_of(access.buffer->shape[axis]).value_or(Interval::kMax) - 1};
      if (const auto index = witness(indices[axis], allowed, may_hang_over))
        found_.push_back(
            {access, access.site.span() ? access.site.span() : span_, axis, *index, facts_.range(indices[axis])});
    }
  }

  void check_regions(const Stmt& op) {
    const bool may_hang_over = op.kind() == NodeKind::Copy || op.kind() == NodeKind::Fill ||
                               op.kind() == NodeKind::TileAtomic || op.kind() == NodeKind::Parallel;
    for (const Access& access : accesses_of(op)) {
      const auto* region = access.site.as<RegionNode>();
      if (region == nullptr) continue;
      check(access, region->mins, may_hang_over);
      Exprs last = region->mins;
      for (size_t axis = 0; axis < last.size(); ++axis) last[axis] = last[axis] + region->extents[axis] - 1;
      if (!may_hang_over) check(access, last);
    }
  }

  void require(const Expr& condition) {
    const auto* both = condition.as<Binary>();
    if (both == nullptr || both->op != BinaryOp::And) return conditions_.push_back(condition);
    require(both->a);
    require(both->b);
  }

  void count(const Var& var, const Expr& min, const Expr& extent) {
    facts_.bind_loop(var, min, extent);
    counters_.insert(var.get());
    if (!constant_of(min) || constant_of(extent).value_or(0) <= 0) require(logical_and(var >= min, var < min + extent));
  }

  void bind(const Let& let) {
    int depth = 1;
    for_each<VarNode>(let.value, [&](const VarNode&, const Object& var) {
      if (const auto bound = bindings_.find(var.get()); bound != bindings_.end())
        depth = std::max(depth, bound->second.depth + 1);
    });
    bindings_[let.var.get()] = {let.value, depth};
    facts_.bind(let.var, facts_.range(let.value));
  }

  /// Runs `action`, and then forgets what it learnt.
  void scoped(FunctionRef<void()> action) {
    const Facts::Scope scope(facts_);
    const size_t outer_conditions = conditions_.size();
    const bool outer_may_jump = may_jump_;
    action();
    conditions_.resize(outer_conditions);
    may_jump_ = outer_may_jump;
  }

  void visit_under(const Expr& condition, const Object& part) {
    if (!part || facts_.proves(logical_not(condition))) return;
    scoped([&] {
      facts_.assume(condition);
      require(condition);
      visit(part);
    });
  }

  void visit_choice(const Expr& condition, const Object& taken, const Object& otherwise) {
    visit(condition);
    visit_under(condition, taken);
    if (otherwise) visit_under(logical_not(condition), otherwise);
  }

  void visit_body(const Object& owner, const Stmt& body) {
    if (const auto* serial = owner.as<For>()) count(serial->var, serial->min, serial->extent);
    if (const auto* repeat = owner.as<While>()) require(repeat->condition);
    if (const auto* parallel = owner.as<Parallel>()) {
      for (size_t axis = 0; axis < parallel->vars.size(); ++axis)
        count(parallel->vars[axis], 0, parallel->extents[axis]);
    }
    if (const auto* launch = owner.as<Launch>()) {
      for (size_t axis = 0; axis < launch->grid.size(); ++axis) count(launch->block_vars[axis], 0, launch->grid[axis]);
      count(launch->thread_var, 0, launch->threads);
    }
    may_jump_ = may_jump_ || jumps_out(body);
    visit(body);
  }

  void visit(const Object& node) {
    if (is_stmt(node.kind()) && node.span()) span_ = node.span();
    if (const auto* sequence = node.as<Seq>()) {
      return scoped([&] {
        for (const Stmt& item : sequence->seq) visit(item);
      });
    }
    if (const auto* branch = node.as<If>())
      return visit_choice(branch->condition, branch->then_case, branch->else_case);
    if (const auto* select = node.as<Select>())
      return visit_choice(select->condition, select->true_value, select->false_value);
    if (const auto* lazy = node.as<Binary>();
        lazy != nullptr && (lazy->op == BinaryOp::And || lazy->op == BinaryOp::Or)) {
      if (is_arithmetic(lazy->b)) return visit(lazy->a);
      return visit_choice(lazy->a, lazy->op == BinaryOp::And ? lazy->b : Expr(),
                          lazy->op == BinaryOp::Or ? lazy->b : Expr());
    }
    for_each_child(node, [&](const Object& child) {
      if (!is_stmt(child.kind())) return visit(child);
      scoped([&] { visit_body(node, Stmt(child.get())); });
    });
    if (const auto* read = node.as<Load>()) check({.buffer = read->buffer, .reads = true, .site = node}, read->indices);
    if (const auto* write = node.as<Store>())
      check({.buffer = write->buffer, .writes = true, .site = node}, write->indices);
    if (const auto* update = node.as<Atomic>()) check({update->buffer, true, true, true, node}, update->indices);
    if (const auto* applied = node.as<Call>()) check_addresses(*applied);
    if (is_tile_op(node.kind()) && node.kind() != NodeKind::Parallel) check_regions(Stmt(node.get()));
    if (const auto* let = node.as<Let>()) bind(*let);
    if (const auto* fact = node.as<Assume>()) {
      facts_.assume(fact->condition);
      require(fact->condition);
    }
  }

  /// Those that the op is known to follow.
  void check_addresses(const Call& applied) {
    for (size_t arg = 0; arg < applied.args.size(); ++arg) {
      const auto* place = applied.args[arg].as<Address>();
      if (place != nullptr && applied.op->use_of(arg) != ArgUse::Value)
        check({.buffer = place->buffer, .site = applied.args[arg], .op = applied.op}, place->indices);
    }
  }

  /// Longer chains of bindings are not followed, which keeps the cost of an access constant.
  static constexpr int kDeepestBinding = 16;

  struct Binding {
    Expr value;
    int depth = 0;
  };

  Facts facts_;
  Exprs conditions_;
  std::unordered_set<const Node*> counters_;
  std::unordered_map<const Node*, Binding> bindings_;
  bool may_jump_ = false;  ///< whether an enclosing body may be left early
  Span span_;
  std::vector<StrayAccess> found_;
};

}  // namespace

std::vector<StrayAccess> find_stray_accesses(const PrimFunc& func) { return StrayFinder().find(func); }

void refuse_stray_accesses(const std::vector<StrayAccess>& strays) {
  if (strays.empty()) return;
  const StrayAccess& stray = strays.front();
  const Buffer& buffer = stray.access.buffer;
  throw error(stray.span, "index {} of '{}' is out of range: it reaches {}, but that axis has {} elements",
              stray.axis + 1, buffer->name, stray.index, *constant_of(buffer->shape[stray.axis]))
      .note(buffer.span(), "it is declared here")
      .help("declare it larger, or put the access under a condition");
}

}  // namespace tilec
