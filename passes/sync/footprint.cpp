#include "passes/sync/footprint.h"

#include <numeric>

#include "src/arith/evaluate.h"
#include "src/ir/arithmetic.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostEnumerated = int64_t{1} << 16;

/// How many adjacent elements an op touches at each of its addresses, or 0 if that is not known.
int64_t width_of(const Call& applied) {
  return applied.op->has(Trait::MovesRun) ? constant_of(applied.args[2]).value_or(0) : 0;
}

void add_conjuncts(const Expr& condition, Exprs& conjuncts) {
  const auto* both = condition.as<Binary>();
  if (both == nullptr || both->op != BinaryOp::And) return conjuncts.push_back(condition);
  add_conjuncts(both->a, conjuncts);
  add_conjuncts(both->b, conjuncts);
}

/// Records the context of each place where a written tensor is touched.
class ContextFinder {
 public:
  ContextFinder(Footprint::Context outermost, const GlobalUse& use) : context_(std::move(outermost)), use_(use) {}

  /// One for each place where the node stands.
  std::unordered_map<const Node*, std::vector<Footprint::Context>> found;

  void visit(const Object& node) {
    const size_t outer_conditions = context_.conditions.size();
    const auto visit_arms = [&](const Expr& condition, const Object& taken, const Object& otherwise) {
      visit(condition);
      add_conjuncts(condition, context_.conditions);
      visit(taken);
      context_.conditions.resize(outer_conditions);
      context_.conditions.push_back(logical_not(condition));
      if (otherwise) visit(otherwise);
      context_.conditions.resize(outer_conditions);
    };
    if (const auto* branch = node.as<If>()) return visit_arms(branch->condition, branch->then_case, branch->else_case);
    if (const auto* select = node.as<Select>())
      return visit_arms(select->condition, select->true_value, select->false_value);
    const auto* serial = node.as<For>();
    const bool counts = serial != nullptr && constant_of(serial->min) == 0 && constant_of(serial->extent) > 0;
    if (counts) context_.counters.emplace_back(serial->var, *constant_of(serial->extent));
    const auto* applied = node.as<Call>();
    for_each_child(node, [&](const Object& child) {
      if (const auto* buffer = child.as<BufferNode>()) {
        if (buffer->scope == Scope::Global && use_.is_written(Buffer(child.get())))
          found[node.get()].push_back(context_);
        return;
      }
      const int64_t width = applied != nullptr ? width_of(*applied) : 0;
      const int64_t outer_width = std::exchange(context_.width, width);
      visit(child);
      context_.width = outer_width;
    });
    if (counts) context_.counters.pop_back();
  }

 private:
  Footprint::Context context_;
  const GlobalUse& use_;
};

}  // namespace

GlobalUse::GlobalUse(const Stmt& body, const Uniformity& uniformity) : uniformity_(uniformity) {
  for (const Access& access : accesses_of(body)) {
    if (access.writes) written_.insert(access.storage());
  }
  note_variables(body, /*repeats=*/false);
}

void GlobalUse::note_variables(const Stmt& stmt, bool repeats) {
  if (const auto* let = stmt.as<Let>(); let != nullptr && repeats && !is_fixed(let->value))
    changing_.insert(let->var.get());
  if (const auto* serial = stmt.as<For>()) changing_.insert(serial->var.get());
  const bool is_loop = stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While;
  for_each_child(stmt, [&](const Object& child) {
    if (is_stmt(child.kind())) note_variables(Stmt(child.get()), repeats || is_loop);
  });
}

bool GlobalUse::is_fixed(const Expr& value) const {
  return uniformity_.is_uniform(value) && !contains(value, [&](const Object& node) {
           const auto* buffer = node.as<BufferNode>();
           return buffer != nullptr ? written_.contains(buffer->data.get()) : changing_.contains(node.get());
         });
}

Footprint::Footprint(const Access& access, Context context, const GlobalUse& use) : context_(std::move(context)) {
  if (access.site.kind() != NodeKind::Address) context_.width = 1;
  if (!context_.thread || access.site.kind() == NodeKind::RegionNode) context_.width = 0;
  if (context_.width == 0) return;
  // The innermost loops that the index follows are enumerated, as far as the limit allows.
  vars_ = {context_.thread};
  int64_t cases = context_.group.count * context_.width;
  for (auto counter = context_.counters.rbegin(); counter != context_.counters.rend(); ++counter) {
    const auto follows = [&](const Expr& index) { return mentions(index, counter->first); };
    if (std::ranges::none_of(access.indices(), follows)) continue;
    if (counter->second > kMostEnumerated / std::max<int64_t>(cases, 1)) break;
    cases *= counter->second;
    vars_.push_back(counter->first);
    steps_.push_back(counter->second);
  }
  std::erase_if(context_.conditions, [&](const Expr& condition) { return !is_enumerable(condition); });
  for (const Expr& index : access.indices()) {
    Axis& axis = axes_.emplace_back(Axis{{DType::Int64}, {DType::Int64}});
    add_terms(index, 1, use, axis);
  }
}

bool Footprint::is_enumerable(const Expr& value) const {
  return !contains(value, [&](const Object& node) {
    if (node.kind() != NodeKind::VarNode) return node.kind() == NodeKind::Load || node.kind() == NodeKind::Call;
    return std::ranges::none_of(vars_, [&](const Var& var) { return var.same_as(node); });
  });
}

void Footprint::add_terms(const Expr& index, int64_t scale, const GlobalUse& use, Axis& axis) const {
  const LinearForm form = is_index_type(index.dtype()) ? LinearForm::of(index) : LinearForm{.terms = {{index, 1}}};
  axis.enumerated.add(LinearForm{.constant = form.constant}, scale);
  for (const auto& [atom, own_factor] : form.terms) {
    const auto factor = static_cast<int64_t>(static_cast<uint64_t>(own_factor) * static_cast<uint64_t>(scale));
    if (const auto* widened = atom.as<Cast>();
        widened != nullptr && widened->value.dtype() == DType::Int32 && widened->dtype == DType::Int64) {
      add_terms(widened->value, factor, use, axis);
    } else if (is_enumerable(atom)) {
      axis.enumerated.add(atom, factor);
    } else if (use.is_fixed(atom)) {
      axis.fixed.add(atom, factor);
    } else {
      axis.step = std::gcd(axis.step, factor == INT64_MIN ? 1 : factor);
    }
  }
}

Footprint::Touches Footprint::touches(const std::vector<int64_t>& moduli) const {
  if (const auto known = touches_.find(moduli); known != touches_.end()) return known->second;
  auto found = std::make_shared<std::vector<std::pair<int64_t, int64_t>>>();
  std::vector<int64_t> values(vars_.size());
  std::vector<uint64_t> element(axes_.size());
  int64_t cases = context_.group.count;
  for (const int64_t steps : steps_) cases *= steps;
  for (int64_t number = 0; number < cases; ++number) {
    values[0] = context_.group.first + number % context_.group.count;
    int64_t rest = number / context_.group.count;
    for (size_t n = 0; n < steps_.size(); rest /= steps_[n++]) values[n + 1] = rest % steps_[n];
    const auto fails = [&](const Expr& condition) { return evaluate(condition, vars_, values) == 0; };
    if (std::ranges::any_of(context_.conditions, fails)) continue;
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      element[axis] = axes_[axis].enumerated.constant;
      for (const auto& [atom, factor] : axes_[axis].enumerated.terms) {
        const auto value = evaluate(atom, vars_, values);
        if (!value) return touches_[moduli] = nullptr;
        element[axis] += static_cast<uint64_t>(*value) * static_cast<uint64_t>(factor);
      }
    }
    for (int64_t lane = 0; lane < context_.width; ++lane) {
      // Elements whose hashes collide are taken for one, which can only add a barrier.
      uint64_t hash = 0;
      for (size_t axis = 0; axis < axes_.size(); ++axis) {
        const auto index = static_cast<int64_t>(element[axis] + (axis + 1 == axes_.size() ? lane : 0));
        hash = hash * 0x9E3779B97F4A7C15 +
               static_cast<uint64_t>(moduli[axis] == 0 ? index : floor_modulo(index, moduli[axis]));
      }
      found->emplace_back(static_cast<int64_t>(hash), values[0]);
    }
  }
  std::ranges::sort(*found);
  return touches_[moduli] = found;
}

bool Footprint::meets(const Footprint& other) const {
  if (context_.width == 0 || other.context_.width == 0) return true;
  std::vector<int64_t> moduli;
  for (size_t axis = 0; axis < axes_.size(); ++axis) {
    LinearForm apart = axes_[axis].fixed;
    apart.add(other.axes_[axis].fixed, -1);
    int64_t& modulus = moduli.emplace_back(std::gcd(axes_[axis].step, other.axes_[axis].step));
    for (const auto& term : apart.terms) modulus = std::gcd(modulus, term.factor == INT64_MIN ? 1 : term.factor);
  }
  const Touches own = touches(moduli);
  const Touches others = other.touches(moduli);
  return !own || !others || threads_meet(*own, *others);
}

void for_each_footprint(const Object& part, const Var& thread, const ThreadRange& group, const GlobalUse& use,
                        FunctionRef<void(const Access&, std::shared_ptr<const Footprint>)> visitor) {
  std::vector<Access> accesses = accesses_of(part);
  std::erase_if(accesses, [&](const Access& access) {
    return access.buffer->scope != Scope::Global || !use.is_written(access.buffer);
  });
  if (accesses.empty()) return;
  ContextFinder finder({thread, group}, use);
  finder.visit(part);
  for (const Access& access : accesses) {
    for (Footprint::Context& context : std::exchange(finder.found[access.site.get()], {}))
      visitor(access, std::make_shared<Footprint>(access, std::move(context), use));
  }
}

bool threads_meet(const std::vector<std::pair<int64_t, int64_t>>& a,
                  const std::vector<std::pair<int64_t, int64_t>>& b) {
  return std::ranges::any_of(a, [&](const auto& touch) {
    const auto same = std::ranges::equal_range(b, touch.first, {}, &std::pair<int64_t, int64_t>::first);
    return !same.empty() && (same.front().second != touch.second || same.back().second != touch.second);
  });
}

}  // namespace tilec
