#include <set>

#include "passes/passes.h"
#include "src/analysis/accesses.h"
#include "src/arith/evaluate.h"
#include "src/support/errors.h"
#include "tilec/ir/op.h"
#include "tilec/ir/operators.h"
#include "tilec/ir/rewrite.h"

namespace tilec {
namespace {

constexpr int64_t kLineBytes = 128;
constexpr int64_t kBankBytes = 4;
constexpr int64_t kBanks = kLineBytes / kBankBytes;
/// For a loop whose length is not known.
constexpr int64_t kTypicalTrips = 8;

/// Whether anything in it can tell which threads share a warp.
bool sees_warps(const Launch& launch) {
  return !launch.prelude.empty() || contains(launch.body, [](const Object& node) {
    if (const auto* jump = node.as<Jump>()) return jump->kind == JumpKind::Return;
    const auto* applied = node.as<Call>();
    if (applied == nullptr || applied->op->effect == Effect::Pure || applied->op->has(Trait::MovesRun)) return false;
    return !applied->op->has(Trait::MeetsBlock) || applied->args.size() > applied->op->args.size();
  });
}

/// Counts the turns that the memory system takes for the first iteration of every access of one warp: a line of a
/// tensor or a pass through the banks at a time.
class TurnCounter {
 public:
  TurnCounter(const Launch& launch, std::vector<int64_t> warp) : vars_(launch.block_vars), values_(warp.size()) {
    vars_.push_back(launch.thread_var);
    for (size_t lane = 0; lane < warp.size(); ++lane) {
      values_[lane].resize(launch.block_vars.size());
      values_[lane].push_back(warp[lane]);
    }
  }

  double count(const Stmt& stmt) {
    double turns = 0;
    for_each_child(stmt, [&](const Object& part) {
      if (is_expr(part.kind())) {
        for (const Access& access : accesses_of(part)) turns += turns_for(access.buffer, access.indices(), false);
      }
    });
    if (const auto* store = stmt.as<Store>()) turns += turns_for(store->buffer, store->indices, false);
    if (const auto* atomic = stmt.as<Atomic>()) turns += turns_for(atomic->buffer, atomic->indices, true);
    if (const auto* let = stmt.as<Let>()) bind(let->var, let->value);
    const auto* counted = stmt.as<For>();
    if (counted != nullptr) bind(counted->var, counted->min);
    const int64_t trips = counted != nullptr               ? constant_of(counted->extent).value_or(kTypicalTrips)
                          : stmt.kind() == NodeKind::While ? kTypicalTrips
                                                           : 1;
    for_each_child(stmt, [&](const Object& part) {
      if (is_stmt(part.kind())) turns += static_cast<double>(trips) * count(Stmt(part.get()));
    });
    return turns;
  }

  /// Whether some address was not known, as that of a gather is not.
  bool is_blind = false;

 private:
  void bind(const Var& var, const Expr& value) {
    if (!evaluate(value, vars_, values_[0])) return;
    for (std::vector<int64_t>& lane : values_) lane.push_back(evaluate(value, vars_, lane).value_or(0));
    vars_.push_back(var);
  }

  double turns_for(const Buffer& buffer, const Exprs& indices, bool is_atomic) {
    if (buffer->scope == Scope::Local) return 0;
    const bool is_tensor = buffer->scope == Scope::Global;
    std::multiset<int64_t> units;
    for (const std::vector<int64_t>& lane : values_) {
      const std::optional<int64_t> index = evaluate(indices.at(0), vars_, lane);
      is_blind = is_blind || !index;
      const int64_t unit = index.value_or(0) * bytes_of(buffer->dtype) / (is_tensor ? kLineBytes : kBankBytes);
      if (is_atomic || !units.contains(unit)) units.insert(unit);
    }
    if (is_tensor) return static_cast<double>(units.size());
    std::array<int, kBanks> load{};
    for (const int64_t word : units) ++load[word & (kBanks - 1)];
    return std::ranges::max(load);
  }

  Vars vars_;
  std::vector<std::vector<int64_t>> values_;  ///< for each lane
};

Stmt renumber(const Launch& launch, const Stmt& unchanged, PassContext& context) {
  if (launch.threads < context.target.warp_size || sees_warps(launch)) return unchanged;
  std::set<int64_t> widths;
  for_each<Binary>(launch.body, [&](const Binary& split, const Object&) {
    const int64_t width =
        split.op == BinaryOp::FloorDiv && split.a.same_as(launch.thread_var) ? constant_of(split.b).value_or(1) : 1;
    if (width > 1 && width < launch.threads && launch.threads % width == 0) widths.insert(width);
  });
  if (widths.size() != 1) return unchanged;
  const int64_t width = *widths.begin();
  const int64_t height = launch.threads / width;
  std::vector<int64_t> along;
  std::vector<int64_t> down;
  for (int64_t lane = 0; lane < context.target.warp_size; ++lane) {
    along.push_back(lane);
    down.push_back(lane % height * width + lane / height);
  }
  TurnCounter as_written(launch, along);
  const double turns = as_written.count(launch.body);
  if (as_written.is_blind || turns <= 3 * TurnCounter(launch, down).count(launch.body)) return unchanged;

  context.remark(unchanged.span(), "warps run along the other axis of the threads, where their accesses are adjacent");
  const Expr row = floormod(launch.thread_var, height);
  const Expr column = floordiv(launch.thread_var, height);
  const Var written(launch.thread_var.name() + "_as_written");
  Launch result = launch;
  result.body = seq({Let{row * width + column, written}, substitute(launch.body, launch.thread_var, written)});
  return {std::move(result), unchanged.span()};
}

}  // namespace

/// A block with two axes of threads fills its warps along the first. Where that scatters their accesses, and the kernel
/// cannot tell, they are filled along the second.
Pass passes::renumber_threads() {
  return {.name = "RenumberThreads",
          .summary = "fills warps along the axis of threads whose accesses are adjacent",
          .needs = {Form::Synced},
          .skippable = true,
          .changes_rounding = true,
          .run = on_each_function([](const PrimFunc& func, PassContext& context) {
            return rewrite_bottom_up<Launch>(func, [&](const Launch& launch, const Stmt& unchanged) {
              return renumber(launch, unchanged, context);
            });
          })};
}

}  // namespace tilec
