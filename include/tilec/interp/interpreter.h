#pragma once

#include <array>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "tilec/runtime/fault.h"
#include "tilec/runtime/signature.h"

namespace tilec {

/// The order in which blocks, and the warps of a block, take their turns. Faults are found under either.
enum class Schedule : uint8_t { Forward, Backward };

struct InterpreterOptions {
  int warp_size = 32;
  Schedule schedule = Schedule::Forward;
  /// Chooses the blocks to run, by their flat number among the `count` of a launch. Null for all.
  std::function<bool(int64_t block, int64_t count)> run_block;
  /// Gives up after this many operations, counted for each thread or element. 0 for no limit.
  int64_t max_steps = 0;
  bool record_writers = false;
  bool count_bank_conflicts = false;
  /// Takes each line that the kernel prints. Null drops them.
  std::function<void(std::string_view line)> print;
  /// Takes the grid of each launch, before `run_block` is asked about its blocks.
  std::function<void(const std::array<int64_t, 3>& grid)> start_launch;
  /// Off for a program in synced form whose proxy fences are yet to be placed.
  bool check_proxy_fences = true;
  /// Off for a program in thread form that has its barriers for global memory, which lowered tile ops otherwise order.
  bool order_lowered_tile_ops = true;
};

/// The shared-memory traffic of one statement, for 32 banks of 4 bytes.
struct BankConflicts {
  Stmt statement;
  int64_t requests = 0;
  int64_t replays = 0;      ///< extra passes that conflicts cost
  int64_t most_passes = 0;  ///< of one request: 2 if the worst conflict is two-way
};

/// Which statement last wrote each element of one tensor.
struct Writers {
  Stmts statements;
  std::vector<uint32_t> by_offset;  ///< 0, or one more than a place in `statements`

  /// `offset` counts elements from the tensor's first. Null if nothing wrote there.
  Stmt at(int64_t offset) const {
    return offset < std::ssize(by_offset) && by_offset[offset] != 0 ? statements[by_offset[offset] - 1] : Stmt();
  }
};

struct InterpreterReport {
  int64_t steps = 0;
  std::vector<Writers> writers;  ///< one for each parameter, if asked for
  std::vector<BankConflicts> bank_conflicts;
};

/// Runs a module of any form on host tensors, one argument for each parameter of its entry function.
/// Throws a Diagnostic for unsuitable arguments, a Fault for what the checkers find, and Inconclusive.
InterpreterReport interpret(const Module& module, std::span<const Argument> arguments,
                            const InterpreterOptions& options = {});

}  // namespace tilec
