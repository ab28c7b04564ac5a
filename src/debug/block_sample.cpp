#include "src/debug/block_sample.h"

#include <random>

#include "src/analysis/accesses.h"
#include "tilec/ir/rewrite.h"
#include "tilec/support/error.h"

namespace tilec {
namespace {

constexpr int64_t kMostFollowedBlocks = 1 << 22;

int64_t size_of(const Grid& grid) { return grid[0] * grid[1] * grid[2]; }

Grid coordinates_in(const Grid& grid, int64_t block) {
  return {block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]};
}

std::set<Grid> choose_blocks(const Grid& grid, bool with_edges, double share, std::mt19937_64& random) {
  std::set<Grid> chosen;
  if (size_of(grid) == 0) return chosen;
  for (int64_t n = 0; n < 27; n += with_edges ? 1 : 26) {
    Grid block = coordinates_in({3, 3, 3}, n);
    for (size_t axis = 0; axis < block.size(); ++axis) block[axis] = (grid[axis] - 1) * block[axis] / 2;
    chosen.insert(block);
  }
  const auto wanted = static_cast<size_t>(std::min(share, 1.0) * static_cast<double>(size_of(grid)));
  while (chosen.size() < wanted) {
    Grid block = coordinates_in(grid, static_cast<int64_t>(random() % size_of(grid)));
    chosen.insert(block);
    const size_t axis = random() % block.size();
    block[axis] = random() % 2 == 0 ? 0 : grid[axis] - 1;
    chosen.insert(block);
  }
  return chosen;
}

std::vector<const Launch*> launches_of(const Module& module) {
  std::vector<const Launch*> launches;
  for_each<Launch>(module, [&](const Launch& launch, const Object&) { launches.push_back(&launch); });
  return launches;
}

bool has_same_blocks(const Launch* a, const Launch* b) {
  return std::ranges::equal(a->block_vars, b->block_vars, &Object::same_as);
}

/// Finds the values that one block gives to the block variables of an earlier stage, which it now computes.
class OldBlocks {
 public:
  OldBlocks(const Launch& old, const Launch& now, HostValues values)
      : old_(old), now_(now), values_(std::move(values)) {
    for (const Var& var : old.block_vars) {
      const auto defines = [&](const Object& node) { return node.as<Let>() && node.as<Let>()->var.same_as(var); };
      if (contains(now.body, defines)) ++computed_;
    }
  }

  /// Throws a Diagnostic if they follow from more than the block's coordinates and the sizes.
  std::vector<Grid> of(const Grid& block) {
    for (size_t axis = 0; axis < now_.block_vars.size(); ++axis) set(now_.block_vars[axis], block[axis]);
    visit(now_.body, computed_);
    return std::exchange(found_, {});
  }

 private:
  void set(const Var& var, int64_t value) { values_.set(var, Scalar::from_int(var.dtype(), value)); }

  void visit(const Stmt& body, int missing) {
    for (const Stmt& stmt : missing > 0 ? statements_of(body) : Stmts()) {
      if (const auto* let = stmt.as<Let>()) {
        values_.set(let->var, values_.evaluate(let->value));
        if (std::ranges::any_of(old_.block_vars, [&](const Var& var) { return var.same_as(let->var); })) --missing;
        if (missing == 0) break;
      } else if (const auto* loop = stmt.as<For>()) {
        const int64_t first = values_.evaluate(loop->min).as_int();
        for (int64_t n = 0, count = values_.evaluate(loop->extent).as_int(); n < count; ++n) {
          set(loop->var, first + n);
          visit(loop->body, missing);
        }
        return;
      } else if (const auto* roles = stmt.as<If>(); roles != nullptr && roles->else_case) {
        return visit(roles->else_case, missing);  // a producer's arm has copies of the variables
      }
    }
    Grid& block = found_.emplace_back();
    if (missing > 0) throw Diagnostic({}, "a block variable is not computed");
    for (size_t axis = 0; axis < old_.block_vars.size(); ++axis)
      block[axis] = values_.evaluate(old_.block_vars[axis]).as_int();
  }

  const Launch& old_;
  const Launch& now_;
  HostValues values_;
  int computed_ = 0;
  std::vector<Grid> found_;
};

}  // namespace

std::vector<Grid> grids_of(const Module& module, const Arguments& arguments, InterpreterOptions options) {
  std::vector<Grid> grids;
  options.start_launch = [&](const Grid& grid) { grids.push_back(grid); };
  options.run_block = [](int64_t, int64_t) { return false; };
  interpret(module, arguments, options);
  return grids;
}

int64_t blocks_in(const std::vector<Grid>& grids) {
  int64_t blocks = 0;
  for (const Grid& grid : grids) blocks += size_of(grid);
  return blocks;
}

bool renumbers_blocks(const Module& before, const Module& after) {
  std::vector<const Launch*> old = launches_of(before);
  return !std::ranges::is_permutation(old, launches_of(after), has_same_blocks);
}

BlockSample::BlockSample(const std::vector<Grid>& grids, bool with_edges, double share, uint64_t seed) {
  std::mt19937_64 random(seed);
  for (const Grid& grid : grids) launches_.push_back({grid, choose_blocks(grid, with_edges, share, random)});
  if (blocks() == blocks_in(grids)) launches_.clear();
}

int64_t BlockSample::blocks() const {
  int64_t blocks = 0;
  for (const Part& part : launches_) blocks += std::ssize(part.chosen);
  return blocks;
}

InterpreterOptions BlockSample::applied_to(InterpreterOptions options) const {
  if (is_whole()) return options;
  const auto started = std::make_shared<std::vector<Grid>>();
  options.start_launch = [started](const Grid& grid) { started->push_back(grid); };
  options.run_block = [started, this, then = options.run_block](int64_t number, int64_t count) {
    if (started->size() > launches_.size()) return !then || then(number, count);
    const Part& part = launches_[started->size() - 1];
    // If a pass has made the grid larger, the blocks beyond a chosen one run too.
    Grid block = coordinates_in(started->back(), number);
    for (size_t axis = 0; axis < block.size(); ++axis) block[axis] = std::min(block[axis], part.grid[axis] - 1);
    return part.chosen.contains(block) && (!then || then(number, count));
  };
  return options;
}

std::optional<BlockSample> BlockSample::follow(const Module& before, const Module& after, const HostValues& values) {
  const std::vector<const Launch*> old = launches_of(before);
  const std::vector<const Launch*> now = launches_of(after);
  if (old.size() != launches_.size() || now.size() != old.size()) return std::nullopt;
  BlockSample wider = *this;
  BlockSample followed = *this;
  try {
    for (size_t n = 0; n < old.size(); ++n) {
      if (has_same_blocks(old[n], now[n])) continue;
      Part& part = followed.launches_[n] = {{1, 1, 1}, {}};
      std::ranges::copy(values.evaluate(now[n]->grid), part.grid.begin());
      if (size_of(part.grid) > kMostFollowedBlocks) return std::nullopt;
      OldBlocks old_blocks(*old[n], *now[n], values);
      for (int64_t number = 0; number < size_of(part.grid); ++number) {
        const std::vector<Grid> work = old_blocks.of(coordinates_in(part.grid, number));
        if (std::ranges::none_of(work, [&](const Grid& block) { return launches_[n].chosen.contains(block); }))
          continue;
        part.chosen.insert(coordinates_in(part.grid, number));
        wider.launches_[n].chosen.insert(work.begin(), work.end());
      }
    }
  } catch (const Diagnostic&) {
    return std::nullopt;
  }
  *this = std::move(wider);
  return followed;
}

}  // namespace tilec
