#include "passes/layout/loop_layouts.h"

#include <numeric>

#include "src/arith/evaluate.h"
#include "src/arith/linear_form.h"
#include "src/layout/algebra.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

/// A trip through shared memory costs about this many register operations for each element.
constexpr int64_t kStagingCost = 8;
/// An access implies no layout that would give a thread more than this many registers beyond the loop's own,
/// unless every layout would.
constexpr int64_t kMostExtraRegisters = 32;

int position_of(const Vars& vars, const Expr& expr) {
  const auto found = std::ranges::find_if(vars, [&](const Var& var) { return var.same_as(expr); });
  return found != vars.end() ? static_cast<int>(found - vars.begin()) : -1;
}

/// Reads `var // a % b` and its shorter forms. Any other index may be anything.
Projection as_projection(Expr index, const Vars& vars) {
  Projection piece;
  const auto peel = [&](BinaryOp op, int64_t& constant) {
    const auto* operation = index.as<Binary>();
    if (operation == nullptr || operation->op != op || constant_of(operation->b).value_or(0) <= 0) return;
    constant = *constant_of(operation->b);
    index = Expr(operation->a);
  };
  peel(BinaryOp::FloorMod, piece.modulus);
  peel(BinaryOp::FloorDiv, piece.divisor);
  piece.axis = position_of(vars, index);
  return piece.axis >= 0 ? piece : Projection{};
}

/// An index that is one of the loop's variables plus a multiple of `spacing`, the same in every iteration.
struct Strip {
  int var = -1;
  int64_t spacing = 0;
};

Strip as_strip(const Expr& index, const Vars& vars) {
  if (!is_index_type(index.dtype())) return {};
  const LinearForm form = LinearForm::of(index);
  Strip strip{.spacing = std::abs(form.constant)};
  for (const LinearForm::Term& term : form.terms) {
    if (std::ranges::none_of(vars, [&](const Var& var) { return mentions(term.atom, var); })) {
      strip.spacing = std::gcd(strip.spacing, term.factor);
    } else if (strip.var >= 0 || term.factor != 1 || position_of(vars, term.atom) < 0) {
      return {};
    } else {
      strip.var = position_of(vars, term.atom);
    }
  }
  return strip;
}

bool is_spread_over_threads(const FragmentLayout& layout, int axis) {
  return std::ranges::count(layout.threads(), axis, &Digit::axis) > 0;
}

bool holds_storage(const std::vector<Buffer>& buffers, const Access& access) {
  return std::ranges::any_of(buffers, [&](const Buffer& buffer) { return buffer->data.get() == access.storage(); });
}

}  // namespace

LoopLayouts::LoopLayouts(Parallel loop, ThreadRange group)
    : loop_(std::move(loop)), group_(group), accesses_(accesses_of(loop_.body)) {
  for (const Access& access : accesses_) {
    if (access.buffer->scope == Scope::Fragment && !access.is_atomic) fragments_.push_back(access);
  }
  if (!all_constant(loop_.extents)) return;
  size_ = 1;
  for (const int64_t extent : constant_extents(loop_.extents)) size_ *= extent;
}

int64_t LoopLayouts::reach() const {
  int64_t most = size_;
  for (const Access& access : fragments_) {
    const std::vector<int> axes = indexing_vars(access);
    if (size_ > 0 && axes.size() == loop_.vars.size() && std::ranges::count(axes, -1) == 0)
      most = std::max(most, bytes_of(access.buffer) / bytes_of(access.buffer->dtype));
  }
  return most;
}

int64_t LoopLayouts::narrowest_streamed() const {
  int64_t narrowest = 0;
  for (const Access& access : accesses_) {
    const bool is_memory = access.buffer->scope == Scope::Global || is_shared(access.buffer->scope);
    if (!is_memory || access.is_atomic || access.indices().empty() || loop_.vars.empty()) continue;
    for (const auto& term : LinearForm::of(access.indices().back()).terms) {
      const int64_t bytes = bytes_of(access.buffer->dtype);
      if (term.factor == 1 && term.atom.same_as(loop_.vars.back()) && (narrowest == 0 || bytes < narrowest)) {
        narrowest = bytes;
      }
    }
  }
  return narrowest;
}

/// For each axis, the loop variable that walks along it in steps of 1, or -1.
std::vector<int> LoopLayouts::indexing_vars(const Access& access) const {
  std::vector<int> axes;
  for (const Expr& index : access.indices()) {
    const Strip strip = as_strip(index, loop_.vars);
    const bool steps_along =
        strip.var >= 0 && (LinearForm::of(index).terms.size() == 1 ||
                           strip.spacing >= constant_of(loop_.extents[strip.var]).value_or(INT64_MAX));
    axes.push_back(steps_along ? strip.var : -1);
  }
  return axes;
}

bool LoopLayouts::is_determined(const LayoutLookup& layout_of) const {
  if (loop_.loop_layout) return true;
  if (size_ == 0) return false;
  return std::ranges::any_of(fragments_, [&](const Access& access) {
    if (layout_of(access.buffer) == nullptr) return false;
    const std::vector<int> axes = indexing_vars(access);
    for (size_t var = 0; var < loop_.vars.size(); ++var) {
      if (constant_of(loop_.extents[var]) != 1 && std::ranges::count(axes, static_cast<int>(var)) == 0) return false;
    }
    return true;
  });
}

std::optional<FragmentLayout> LoopLayouts::layout_under(const Access& access, const FragmentLayout& loop_layout) const {
  std::vector<Projection> pieces;
  for (const Expr& index : access.indices()) {
    const Strip strip = as_strip(index, loop_.vars);
    const bool is_whole_strip =
        strip.var >= 0 && strip.spacing > 0 && strip.spacing % loop_layout.padded_extent(strip.var) == 0;
    pieces.push_back(is_whole_strip ? Projection{strip.var} : as_projection(index, loop_.vars));
  }
  return project(loop_layout, pieces, constant_extents(access.buffer->shape));
}

std::optional<FragmentLayout> LoopLayouts::implied_layout(const Access& access,
                                                          const FragmentLayout& loop_layout) const {
  auto implied = layout_under(access, loop_layout);
  if (!implied || (access.writes && implied->replicas() != loop_layout.replicas())) return std::nullopt;
  const int64_t elements = bytes_of(access.buffer) / bytes_of(access.buffer->dtype);
  const bool is_shared_evenly = implied->register_count() * group_.count == elements;
  if (!is_shared_evenly && implied->register_count() > loop_layout.register_count() + kMostExtraRegisters)
    return std::nullopt;
  return implied;
}

bool LoopLayouts::fits(const Access& access, const FragmentLayout& candidate, const FragmentLayout& fragment) const {
  const auto needed = layout_under(access, candidate);
  if (needed && needed->threads() == fragment.threads() && needed->first_thread() == fragment.first_thread()) {
    // A write must reach every holder, so none of them may be busy with another iteration.
    return !access.writes || needed->replicas() == candidate.replicas();
  }
  return fits_by_enumeration(access, candidate, fragment);
}

bool LoopLayouts::fits_by_enumeration(const Access& access, const FragmentLayout& candidate,
                                      const FragmentLayout& fragment) const {
  if (access.writes && fragment.replicas() != candidate.replicas()) return false;
  std::vector<int64_t> element(fragment.rank());
  for (int64_t reg = 0; reg < candidate.register_count(); ++reg) {
    std::optional<int64_t> common_register;
    for (int64_t offset = 0; offset < candidate.thread_count(); ++offset) {
      const int64_t thread = candidate.first_thread() + offset;
      const auto iteration = candidate.element_at(thread, reg);
      if (!iteration) continue;
      bool is_inside = true;
      for (int axis = 0; axis < fragment.rank(); ++axis) {
        const auto index = evaluate(access.indices()[axis], loop_.vars, *iteration);
        if (!index && is_spread_over_threads(fragment, axis)) return false;
        element[axis] = index.value_or(0);
        is_inside = is_inside && element[axis] >= 0 && element[axis] < fragment.shape()[axis];
      }
      if (!is_inside) continue;  // a condition must be guarding it
      if (!fragment.holds(thread, element)) return false;
      // A register that depended on the thread would put the whole array in slow memory.
      if (common_register.value_or(fragment.register_of(element)) != fragment.register_of(element)) return false;
      common_register = fragment.register_of(element);
    }
  }
  return true;
}

std::vector<Buffer> LoopLayouts::misfits(const std::optional<FragmentLayout>& candidate,
                                         const LayoutLookup& layout_of) const {
  std::vector<Buffer> staged;
  for (const Access& access : fragments_) {
    const FragmentLayout* fragment = layout_of(access.buffer);
    if (fragment == nullptr || holds_storage(staged, access)) continue;
    const bool is_everywhere = fragment->replicas() == fragment->thread_count() &&
                               ThreadRange{fragment->first_thread(), fragment->thread_count()}.covers(group_);
    const bool is_near = candidate ? fits(access, *candidate, *fragment) : is_everywhere && !access.writes;
    if (!is_near) staged.push_back(access.buffer);
  }
  return staged;
}

/// Where registers are written, all replicas run the body and only the first touches memory. That is sound only if
/// the others cannot tell.
bool LoopLayouts::replicas_agree(const std::vector<Buffer>& staged) const {
  const auto in_registers = [&](const Access& access) {
    return access.buffer->scope == Scope::Fragment && !holds_storage(staged, access);
  };
  const auto writes_registers = [&](const Access& access) { return access.writes && in_registers(access); };
  if (std::ranges::none_of(accesses_, writes_registers)) return true;

  std::vector<Buffer> written;
  for (const Access& access : accesses_) {
    if (access.writes && access.buffer->scope == Scope::Local) return false;
    if (access.writes && !in_registers(access)) written.push_back(access.buffer);
  }
  bool agree = true;
  walk(loop_.body, [&](const Object& node) {
    if (const auto* atomic = node.as<Atomic>()) agree = agree && !atomic->result;
    if (const auto* read = node.as<Load>()) agree = agree && !holds_storage(written, {read->buffer});
    const auto* store = node.as<Store>();
    return node.kind() != NodeKind::Atomic && (store == nullptr || in_registers({store->buffer}));
  });
  return agree;
}

LoopPlan LoopLayouts::plan(const LayoutLookup& layout_of, const Spreading& spreading) const {
  if (size_ == 0) return {std::nullopt, misfits(std::nullopt, layout_of)};
  const std::vector<int64_t> extents = constant_extents(loop_.extents);
  std::vector<FragmentLayout> candidates;
  const auto consider = [&](const std::optional<FragmentLayout>& candidate) {
    if (candidate && std::ranges::count(candidates, *candidate) == 0) candidates.push_back(*candidate);
  };
  consider(loop_.loop_layout);
  if (!loop_.loop_layout) {
    for (const Access& access : fragments_) {
      if (const FragmentLayout* fragment = layout_of(access.buffer))
        consider(loop_over(*fragment, indexing_vars(access), extents));
    }
    const FragmentLayout even =
        spread_others(extents, spreading.kept_whole, group_.count, spreading.run, group_.first, spreading.along_a_row);
    if (!is_determined(layout_of)) candidates.insert(candidates.begin(), even);
    consider(even);
  }

  LoopPlan best;
  int64_t best_cost = 0;
  for (FragmentLayout& candidate : candidates) {
    std::vector<Buffer> staged = misfits(candidate, layout_of);
    if (candidate.replicas() > 1 && !replicas_agree(staged)) {
      candidate = without_replicas(candidate);
      staged = misfits(candidate, layout_of);
    }
    int64_t cost = candidate.register_count();
    for (const Buffer& buffer : staged) {
      const int64_t trips = writes_storage(loop_.body, buffer) ? 2 : 1;
      cost += trips * kStagingCost * (layout_of(buffer)->register_count() + 4);
    }
    if (!best.layout || cost < best_cost) std::tie(best, best_cost) = std::pair(LoopPlan{candidate, staged}, cost);
    if (best.staged.empty() && is_determined(layout_of)) break;
  }
  return best;
}

}  // namespace tilec
