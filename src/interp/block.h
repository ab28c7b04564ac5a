#pragma once

#include "src/interp/memory.h"

namespace tilec::interp {

/// The registers of a block: for each, one value for each thread.
class Registers {
 public:
  explicit Registers(const Program& program);

  uint64_t* bits(const Operand& operand) { return &bits_[index_of(operand)]; }
  Poison* poison(const Operand& operand) { return &poison_[index_of(operand)]; }
  Scalar scalar(const Operand& operand, int thread) { return {operand.dtype, bits(operand)[thread]}; }
  Value get(const Operand& operand, int thread) { return {bits(operand)[thread], poison(operand)[thread]}; }

  void set(const Operand& operand, int thread, Value value) {
    bits(operand)[thread] = value.bits;
    poison(operand)[thread] = value.poison;
    any_poison_ |= value.poison != 0;
  }

  /// While it is false, every poison is 0 and need not be passed on.
  bool any_poison() const { return any_poison_; }
  void clear_poison();

 private:
  size_t index_of(const Operand& operand) const { return (operand.reg + constants_) * threads_; }

  ptrdiff_t constants_;
  size_t threads_;
  std::vector<uint64_t> bits_;
  std::vector<Poison> poison_;
  bool any_poison_ = false;
};

/// Columns of tensor memory that a block has been lent.
struct Loan {
  int rank;
  int64_t first;
  int64_t count;
  int site;
};

/// What the instructions of the running gang of blocks act on.
struct Block {
  const Program& program;
  const InterpreterOptions& options;
  Registers& registers;
  Memory& memory;
  Synchroniser& synchroniser;
  int64_t& steps;
  /// Takes the gang that would run next, and gives the number of its first block.
  FunctionRef<std::optional<int64_t>()> take_next_gang;
  std::vector<Loan> loans;
};

/// Runs the gang whose first block has that number to its end.
void run_block(Block& block, int64_t number);

/// Runs one instruction that does not jump.
void execute(Block& block, const Instruction& instruction, const Lanes& lanes);
void execute_model(Block& block, const Instruction& instruction, const Lanes& lanes);
void execute_tile_op(Block& block, const Instruction& instruction, const Lanes& lanes);

/// Faults if `operand` is garbage in one of the lanes; `use` is as for Memory::garbage_used.
void require_defined(Block& block, const Operand& operand, const Lanes& lanes, int site, std::string_view use);

}  // namespace tilec::interp
