#include "src/analysis/liveness.h"

#include <unordered_map>

#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/arith/linear_form.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kMostStoresTried = int64_t{1} << 16;
/// A larger local array lives in memory.
constexpr int64_t kLargestRegisterArray = 256;

bool is_control(const Stmt& stmt) {
  return stmt.kind() == NodeKind::For || stmt.kind() == NodeKind::While || stmt.kind() == NodeKind::If;
}

Buffer whole_buffer(const Region& region) { return is_whole(region) ? region->buffer : Buffer(); }

/// Whether each axis is indexed by a variable of its own, in any order, that runs over all of it.
bool covers_buffer(const Store& write, const Parallel& loop) {
  if (write.indices.size() != loop.vars.size()) return false;
  for (size_t n = 0; n < loop.vars.size(); ++n) {
    const auto index = std::ranges::find(write.indices, loop.vars[n].get(), &Expr::get);
    if (index == write.indices.end() || !same_expr(write.buffer->shape[index - write.indices.begin()], loop.extents[n]))
      return false;
  }
  return true;
}

Buffer overwritten_by(const Parallel& loop) {
  for (const Stmt& item : statements_of(loop.body)) {
    if (item.kind() == NodeKind::Let) continue;
    const auto* write = item.as<Store>();
    return write != nullptr && covers_buffer(*write, loop) ? write->buffer : Buffer();
  }
  return {};
}

/// Marks the elements that the unconditional stores of thread code reach.
class Coverage {
 public:
  Coverage(const Buffer& buffer, const Var& thread, int64_t first, int64_t count)
      : buffer_(buffer), shape_(constant_extents(buffer->shape)), counters_{thread}, ranges_{{first, count}} {
    is_stored_.resize(bytes_of(buffer) / bytes_of(buffer->dtype));
  }

  bool is_full() const { return std::ranges::count(is_stored_, false) == 0; }

  void add(const Stmt& stmt) {
    if (const auto* let = stmt.as<Let>()) values_[let->var.get()] = substitute(let->value, values_);
    if (const auto* write = stmt.as<Store>(); write != nullptr && write->buffer.same_as(buffer_)) add(*write);
    if (const auto* block = stmt.as<Seq>()) {
      for (const Stmt& item : block->seq) add(item);
    }
    const auto* serial = stmt.as<For>();
    if (serial == nullptr || !constant_of(serial->min) || constant_of(serial->extent).value_or(0) <= 0) return;
    counters_.push_back(serial->var);
    ranges_.emplace_back(*constant_of(serial->min), *constant_of(serial->extent));
    add(serial->body);
    counters_.pop_back();
    ranges_.pop_back();
  }

 private:
  void add(const Store& write) {
    int64_t cases = 1;
    for (const auto& [first, count] : ranges_)
      cases = std::min(cases * std::min(count, kMostStoresTried), kMostStoresTried + 1);
    if (cases > budget_) return;
    budget_ -= cases;
    Exprs indices;
    for (const Expr& index : write.indices) indices.push_back(substitute(index, values_));
    std::vector<int64_t> values(ranges_.size());
    for (int64_t number = 0; number < cases; ++number) {
      int64_t rest = number;
      for (size_t i = 0; i < values.size(); rest /= ranges_[i++].second)
        values[i] = ranges_[i].first + rest % ranges_[i].second;
      int64_t element = 0;
      for (size_t axis = 0; axis < shape_.size(); ++axis) {
        const int64_t index = evaluate(indices[axis], counters_, values).value_or(-1);
        if (index < 0 || index >= shape_[axis]) return;
        element = element * shape_[axis] + index;
      }
      is_stored_[element] = true;
    }
  }

  const Buffer& buffer_;
  std::vector<int64_t> shape_;
  Vars counters_;
  std::vector<std::pair<int64_t, int64_t>> ranges_;  ///< the first value of each counter, and how many it has
  Substitution values_;
  std::vector<bool> is_stored_;
  int64_t budget_ = kMostStoresTried;
};

/// Follows what a buffer holds after one statement through the rest of the kernel.
class ValueTracker {
 public:
  ValueTracker(const Stmt& origin, const Buffer& buffer) : origin_(origin), buffer_(buffer) {}

  bool is_read = false;

  /// Whether the value may be there after `stmt`, or where a jump out of it leads.
  bool follow(const Stmt& stmt, bool is_there) {
    if (const auto* block = stmt.as<Seq>()) {
      bool leaves = false;
      for (const Stmt& item : block->seq) {
        is_there = follow(item, is_there);
        leaves = leaves || (is_there && jumps_out(item));
      }
      return is_there || leaves;
    }
    if (is_control(stmt)) return follow_inside(stmt, is_there) || stmt.same_as(origin_);
    is_read = is_read || (is_there && reads_storage(stmt, buffer_));
    return stmt.same_as(origin_) || (is_there && !overwritten_by(stmt).same_as(buffer_));
  }

 private:
  bool follow_inside(const Stmt& stmt, bool is_there) {
    for (bool again = true; again;) {
      const bool before = is_there;
      for_each_child(stmt, [&](const Object& child) {
        if (is_stmt(child.kind())) is_there = follow(Stmt(child.get()), before) || is_there;
        if (is_expr(child.kind())) is_read = is_read || (before && reads_storage(child, buffer_));
      });
      again = is_there && !before && stmt.kind() != NodeKind::If;
    }
    return is_there;
  }

  const Stmt& origin_;
  const Buffer& buffer_;
};

/// Walks a kernel backwards. It is an estimate: jumps are ignored, and a gemm that may clear its accumulator does.
class RegisterCounter {
 public:
  using Live = std::unordered_map<const Node*, int64_t>;  ///< registers, by storage

  explicit RegisterCounter(int64_t threads) : threads_(threads) {}

  int64_t most = 0;

  void step_back(const Stmt& stmt, Live& live) {
    if (const auto* block = stmt.as<Seq>()) {
      for (auto item = block->seq.rbegin(); item != block->seq.rend(); ++item) step_back(*item, live);
    } else if (const auto* alloc = stmt.as<Alloc>()) {
      live.erase(alloc->buffer->data.get());
    } else if (const auto* branch = stmt.as<If>()) {
      Live otherwise = live;
      step_back(branch->then_case, live);
      if (branch->else_case) step_back(branch->else_case, otherwise);
      live.merge(otherwise);
    } else if (is_control(stmt)) {
      const Stmt& body = stmt.kind() == NodeKind::For ? stmt.as<For>()->body : stmt.as<While>()->body;
      // The second round sees what each iteration leaves for the next.
      for (size_t known = SIZE_MAX; known != live.size();) {
        known = live.size();
        Live inside = live;
        step_back(body, inside);
        live.merge(inside);
      }
    } else {
      step_back_over(stmt, live);
    }
  }

 private:
  void step_back_over(const Stmt& stmt, Live& live) {
    const auto* gemm = stmt.as<Gemm>();
    const Buffer set = gemm != nullptr && constant_of(gemm->clear_accum) != 0 ? gemm->c->buffer : overwritten_by(stmt);
    // Other ops can write the registers that they have read for the last time.
    if (gemm == nullptr && set) live.erase(set->data.get());
    for (const Access& access : accesses_of(stmt)) {
      const bool is_needed = access.reads && (gemm != nullptr || !access.buffer.same_as(set));
      if (is_needed && access.buffer->scope >= Scope::Local)
        live[access.storage()] = registers_of(access.buffer, threads_);
    }
    int64_t total = 0;
    for (const auto& [storage, registers] : live) total += registers;
    most = std::max(most, total);
    if (gemm != nullptr && set) live.erase(set->data.get());
  }

  int64_t threads_;
};

}  // namespace

Buffer overwritten_by(const Stmt& op) {
  Buffer set;
  if (const auto* copy = op.as<Copy>()) set = whole_buffer(copy->dst);
  if (const auto* fill = op.as<Fill>()) set = whole_buffer(fill->dst);
  if (const auto* reduce = op.as<Reduce>()) set = whole_buffer(reduce->dst);
  if (const auto* loop = op.as<Parallel>()) set = overwritten_by(*loop);
  return set && !reads_storage(op, set) ? set : Buffer();
}

bool overwrites(const Stmt& stmt, const Buffer& buffer, const Var& thread, int64_t first, int64_t count) {
  if (is_tile_op(stmt.kind())) return overwritten_by(stmt).same_as(buffer);
  const bool jumps = contains(stmt, [](const Object& node) { return node.kind() == NodeKind::Jump; });
  if (jumps || reads_storage(stmt, buffer)) return false;
  Coverage coverage(buffer, thread, first, count);
  coverage.add(stmt);
  return coverage.is_full();
}

bool is_live_after(const Stmt& stmt, const Buffer& buffer, const Stmt& kernel) {
  ValueTracker tracker(stmt, buffer);
  tracker.follow(kernel, false);
  return tracker.is_read;
}

int64_t registers_of(const Buffer& buffer, int64_t threads) {
  if (buffer->scope == Scope::TensorMemory) return 0;
  if (buffer->layout) return (buffer->layout->register_count() * bytes_of(buffer->dtype) + 3) / 4;
  const int64_t words = (bytes_of(buffer) + 3) / 4;
  if (buffer->scope == Scope::Fragment) return (words + threads - 1) / threads;
  return words <= kLargestRegisterArray ? words : 0;
}

int64_t live_registers(const Stmt& kernel, int64_t threads) {
  RegisterCounter counter(threads);
  RegisterCounter::Live live;
  counter.step_back(kernel, live);
  return counter.most;
}

}  // namespace tilec
