#include "passes/sync/iterations.h"

#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostCases = int64_t{1} << 16;
constexpr int kFirstTrips = 3;

/// Who has touched an element: the one thread and the one iteration, or kSeveral.
struct Users {
  static constexpr int64_t kSeveral = INT64_MIN;
  int64_t thread;
  int64_t iteration;
};

/// At most how many elements it touches from its index on, or 0 if that is not known.
int64_t width_of(const Access& access, const Call* applied) {
  if (access.site.kind() != NodeKind::Address) return 1;
  if (applied == nullptr || access.op != applied->op) return 0;
  if (access.op->has(Trait::MovesRun)) return constant_of(applied->args[2]).value_or(0);
  return access.op->is_narrow ? 16 / bytes_of(access.buffer->dtype) : 0;
}

class IterationChecker {
 public:
  IterationChecker(const For& loop, const Var& thread, const ThreadRange& group, const Uniformity& uniformity)
      : uniformity_(uniformity), counters_{thread}, ranges_{{group.first, group.count}} {
    for (const Access& access : accesses_of(loop.body)) {
      if (is_shared(access.buffer->scope) && access.writes)
        written_.try_emplace(access.buffer.get(), Use{access.buffer});
    }
  }

  bool follow(const For& loop) {
    const int64_t trips = constant_of(loop.extent).value_or(0);
    if (!constant_of(loop.min) || trips <= 0 || trips > kMostCases) return false;
    counters_.push_back(loop.var);
    ranges_.emplace_back(*constant_of(loop.min), trips);
    const bool is_apart = follow(loop.body);
    counters_.pop_back();
    ranges_.pop_back();
    return is_apart;
  }

 private:
  struct Use {
    Buffer buffer;
    Expr base;  ///< the part of its offsets that is the same throughout the loop
    std::unordered_map<int64_t, Users> elements;
  };

  bool follow(const Stmt& stmt) {
    if (const auto* inner = stmt.as<For>()) return follow(*inner);
    if (stmt.kind() == NodeKind::While) return false;
    if (const auto* let = stmt.as<Let>()) values_[let->var.get()] = substitute(let->value, values_);
    if (const auto* atomic = stmt.as<Atomic>(); atomic != nullptr && atomic->result) return false;
    if (stmt.kind() != NodeKind::Seq && stmt.kind() != NodeKind::If && stmt.kind() != NodeKind::Unordered)
      return follow_accesses(stmt);
    bool is_apart = true;
    for_each_child(stmt, [&](const Object& child) {
      is_apart = is_apart && (is_stmt(child.kind()) ? follow(Stmt(child.get())) : follow_accesses(child));
    });
    return is_apart;
  }

  bool follow_accesses(const Object& part) {
    const Call* applied = part.as<Evaluate>() != nullptr ? part.as<Evaluate>()->value.as<Call>() : nullptr;
    if (applied != nullptr && applied->op->effect > Effect::Issue && applied->op->effect != Effect::Opaque)
      return false;
    return std::ranges::all_of(accesses_of(part), [&](const Access& access) {
      if (!is_shared(access.buffer->scope)) return true;
      const auto aliases = [&](const auto& entry) {
        const Buffer& a = access.buffer;
        const Buffer& b = entry.second.buffer;
        return !a.same_as(b) && a->data.same_as(b->data) && a->byte_offset < b->byte_offset + bytes_of(b) &&
               b->byte_offset < a->byte_offset + bytes_of(a);
      };
      if (!access.buffer->strides.empty() || std::ranges::any_of(written_, aliases)) return false;
      const auto use = written_.find(access.buffer.get());
      return use == written_.end() || note(access, width_of(access, applied), use->second);
    });
  }

  bool note(const Access& access, int64_t width, Use& use) {
    if (width == 0 || access.indices().size() != 1 || !is_index_type(access.indices()[0].dtype())) return false;
    LinearForm varying = LinearForm::of(substitute(access.indices()[0], values_));
    LinearForm fixed{.dtype = varying.dtype};
    std::erase_if(varying.terms, [&](const LinearForm::Term& term) {
      const bool is_fixed = is_arithmetic(term.atom) && uniformity_.is_uniform(term.atom) &&
                            std::ranges::none_of(counters_, [&](const Var& var) { return mentions(term.atom, var); });
      if (is_fixed) fixed.add(term.atom, term.factor);
      return is_fixed;
    });
    if (!use.base) use.base = fixed.to_expr();
    // Of a counter that the offset ignores, two values tell all that matters, and of an inner one, one.
    const Expr offset = varying.to_expr();
    auto ranges = ranges_;
    for (size_t i = 0; i < ranges.size(); ++i) {
      if (!mentions(offset, counters_[i])) ranges[i].second = std::min<int64_t>(ranges[i].second, i < 2 ? 2 : 1);
    }
    int64_t cases = 1;
    for (const auto& [first, count] : ranges) cases = std::min(cases * count, kMostCases + 1);
    budget_ -= cases * width;
    if (!same_expr(use.base, fixed.to_expr()) || budget_ < 0) return false;

    std::vector<int64_t> values(ranges.size());
    for (int64_t number = 0; number < cases; ++number) {
      int64_t rest = number;
      for (size_t i = 0; i < values.size(); rest /= ranges[i++].second)
        values[i] = ranges[i].first + rest % ranges[i].second;
      const std::optional<int64_t> first = evaluate(offset, counters_, values);
      if (!first) return false;
      for (int64_t element = *first; element < *first + width; ++element) {
        Users& users = use.elements.try_emplace(element, Users{values[0], values[1]}).first->second;
        if (users.thread != values[0]) users.thread = Users::kSeveral;
        if (users.iteration != values[1]) users.iteration = Users::kSeveral;
        if (users.thread == Users::kSeveral && users.iteration == Users::kSeveral) return false;
      }
    }
    return true;
  }

  const Uniformity& uniformity_;
  Vars counters_;                                    ///< the thread, the loop's variable, and those of loops in it
  std::vector<std::pair<int64_t, int64_t>> ranges_;  ///< the first value of each, and how many it has
  Substitution values_;
  std::unordered_map<const Node*, Use> written_;
  int64_t budget_ = kMostCases;
};

}  // namespace

bool keeps_iterations_apart(const For& loop, const Var& thread, const ThreadRange& group,
                            const Uniformity& uniformity) {
  // Most loops that fail do so at once, and a long one takes time to try.
  For start = loop;
  start.extent = minimum(loop.extent, kFirstTrips);
  return IterationChecker(start, thread, group, uniformity).follow(start) &&
         IterationChecker(loop, thread, group, uniformity).follow(loop);
}

}  // namespace tilec
