#include "src/interp/block.h"
#include "src/support/errors.h"

namespace tilec::interp {
namespace {

/// Threads that are at one instruction and run in step.
struct Group {
  int pc = 0;
  Lanes lanes;
};

/// The groups that can meet again: those of the block, or in synced form those of one warp.
using Team = std::vector<Group>;

void check_step_limit(const Block& block) {
  if (block.options.max_steps == 0 || block.steps <= block.options.max_steps) return;
  throw Inconclusive(fmt::format("inconclusive: the kernel needs more than {} steps", block.options.max_steps));
}

/// Within a team, the group that is furthest behind runs first, so threads that a branch parted rejoin after it.
/// A group passes one that is behind it only while that one waits, which is what lets roles run concurrently.
class Scheduler {
 public:
  explicit Scheduler(Block& block) : block_(block), code_(block.program.code) {
    const Gang& gang = block.program.gang;
    const int width = block.program.form == Form::Synced ? block.options.warp_size : gang.width;
    for (int rank = 0; rank < gang.blocks; ++rank) {
      const int end = gang.lanes_of(rank).last() + 1;
      for (int first = end - gang.width; first < end; first += width)
        teams_.push_back({Group{0, Lanes(first, std::min(first + width, end))}});
    }
    if (block.options.schedule == Schedule::Backward) std::ranges::reverse(teams_);
  }

  /// A warp that runs ahead of a missing barrier often meets garbage before the race itself can show. So after any
  /// other fault the remaining warps run on for a while, and a race that they reveal is reported instead.
  void run() {
    constexpr int kRoundsAfterFault = 100;
    std::exception_ptr first_fault;
    int rounds_left = kRoundsAfterFault;
    for (bool progress = true; std::exchange(progress, false) && rounds_left > 0;) {
      for (Team& team : teams_) {
        try {
          progress |= take_turn(team);
        } catch (const Race&) {
          throw;
        } catch (const Fault&) {
          if (!first_fault) first_fault = std::current_exception();
          team.clear();
          progress = true;
        }
      }
      if (first_fault) --rounds_left;
    }
    if (first_fault) std::rethrow_exception(first_fault);
    if (std::ranges::all_of(teams_, &Team::empty)) return check_end();
    throw Fault(
        block_.synchroniser.describe_deadlock(finished_, [&](int rank) { return block_.memory.name_of_rank(rank); }));
  }

 private:
  void check_end() const {
    if (!block_.program.ends_together) block_.synchroniser.check_visits();
    if (block_.loans.empty()) return;
    const Loan& loan = block_.loans.front();
    block_.memory.enter_block(loan.rank);
    block_.memory.fault(loan.site, fmt::format("these {} columns of tensor memory are never released", loan.count));
  }

  /// Runs a team until it ends, waits or offers the others a turn. Says whether anything ran.
  bool take_turn(Team& team) {
    bool ran = false;
    for (yielded_ = false; !yielded_; ran = true) {
      std::ranges::stable_sort(team, {}, &Group::pc);
      Group group;
      int limit = static_cast<int>(code_.size());
      for (auto other = team.begin(); other != team.end();) {
        if (block_.synchroniser.is_waiting(other->lanes)) {
          ++other;
        } else if (group.lanes.empty() || other->pc == group.pc) {
          group.pc = other->pc;
          group.lanes.merge(other->lanes);
          other = team.erase(other);
        } else {
          limit = other->pc;
          break;
        }
      }
      if (group.lanes.empty()) break;
      block_.memory.enter_block(block_.program.gang.rank_of(group.lanes.first()));
      advance(group, limit, team);
      if (!group.lanes.empty()) team.push_back(std::move(group));
    }
    return ran;
  }

  /// Runs a group until it reaches `limit`, where another stands, or until the choice of group may change.
  void advance(Group& group, int limit, Team& team) {
    const int width = group.lanes.count();
    for (bool go_on = true; go_on && group.pc < limit;) {
      const Instruction& instruction = code_[group.pc++];
      block_.steps += width;
      switch (instruction.code) {
        case Code::Jump: jump(group, instruction); break;
        case Code::Repeat:
          jump(group, instruction);
          yielded_ = true;
          return;
        case Code::JumpUnless:
          require_defined(block_, instruction.args[0], group.lanes, instruction.site, "decides a branch or a loop");
          [[fallthrough]];
        case Code::SkipUnless: go_on = branch(group, instruction, width, team); break;
        case Code::Return: block_.synchroniser.thread_return(std::exchange(group.lanes, {})); return;
        case Code::End: finished_.merge(std::exchange(group.lanes, {})); return;
        case Code::Model:
          execute_model(block_, instruction, group.lanes);
          go_on = team.empty() && !block_.synchroniser.is_waiting(group.lanes);
          break;
        case Code::TileOp: execute_tile_op(block_, instruction, group.lanes); break;
        default: execute(block_, instruction, group.lanes);
      }
    }
  }

  void jump(Group& group, const Instruction& instruction) const {
    group.pc = instruction.target;
    check_step_limit(block_);
  }

  /// Says whether the group stayed whole.
  bool branch(Group& group, const Instruction& instruction, int width, Team& team) const {
    const uint64_t* holds = block_.registers.bits(instruction.args[0]);
    int staying = 0;
    group.lanes.for_each([&](int thread) { staying += holds[thread] != 0 ? 1 : 0; });
    if (staying == 0) group.pc = instruction.target;
    if (staying == 0 || staying == width) return true;
    team.push_back({instruction.target, group.lanes.filter([&](int thread) { return holds[thread] == 0; })});
    group.lanes = group.lanes.filter([&](int thread) { return holds[thread] != 0; });
    return false;
  }

  Block& block_;
  const std::vector<Instruction>& code_;
  std::vector<Team> teams_;
  Lanes finished_;
  bool yielded_ = false;
};

}  // namespace

Registers::Registers(const Program& program)
    : constants_(std::ssize(program.constants)),
      threads_(program.gang.threads()),
      bits_((constants_ + program.registers + 1) * threads_),
      poison_(bits_.size()) {
  for (int n = 0; n < constants_; ++n) std::fill_n(bits({.reg = -1 - n}), threads_, program.constants[n]);
}

void Registers::clear_poison() {
  if (std::exchange(any_poison_, false)) std::ranges::fill(poison_, 0);
}

void run_block(Block& block, int64_t number) {
  check_step_limit(block);
  block.memory.start_block(number, block.synchroniser);
  block.registers.clear_poison();
  const Gang& gang = block.program.gang;
  for (const HardwareIndex& index : block.program.indices) {
    uint64_t* values = block.registers.bits({.reg = index.reg});
    for (int rank = 0; rank < gang.blocks; ++rank) {
      const int64_t own = block.program.block_number(number, rank);
      for (int thread = 0; thread < gang.width; ++thread)
        values[rank * gang.stride + thread] = (index.of_block ? own : thread) / index.divisor % index.extent;
    }
  }
  Scheduler(block).run();
}

}  // namespace tilec::interp
