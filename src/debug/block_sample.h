#pragma once

#include <array>
#include <optional>
#include <set>
#include <vector>

#include "tilec/interp/interpreter.h"

namespace tilec {

/// The extents of a grid, or the coordinates of a block in one.
using Grid = std::array<int64_t, 3>;

/// The grid of each launch that a run would make. Throws what `interpret` throws before any block runs.
std::vector<Grid> grids_of(const Module& module, const Arguments& arguments, InterpreterOptions options);
int64_t blocks_in(const std::vector<Grid>& grids);

/// Which blocks of each launch run. By default, all.
class BlockSample {
 public:
  BlockSample() = default;

  /// Always the first block and the last; `with_edges`, the first, middle and last along each axis in all combinations.
  /// Until that is `share` of a grid, more are drawn: half of them from its boundary.
  BlockSample(const std::vector<Grid>& grids, bool with_edges, double share, uint64_t seed);

  bool is_whole() const { return launches_.empty(); }
  int64_t blocks() const;

  /// The options for one run, which this must outlive. Their own `run_block` is asked about the chosen blocks.
  InterpreterOptions applied_to(InterpreterOptions options) const;

  /// Follows the blocks of `before` into `after`, where a pass has numbered them anew, and gives the blocks there that
  /// do their work. Those may do more, which this sample then takes in. Nothing if they cannot be followed.
  std::optional<BlockSample> follow(const Module& before, const Module& after, const HostValues& values);

 private:
  struct Part {
    Grid grid;
    std::set<Grid> chosen;
  };

  std::vector<Part> launches_;
};

/// Whether a block of the same coordinates may do other work.
bool renumbers_blocks(const Module& before, const Module& after);

}  // namespace tilec
