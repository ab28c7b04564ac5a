// The instructions are given B first and A second, so they compute the transposed tile. A lane then holds runs of four
// columns of one row, which can be stored at once, reduced with few shuffles, and used as the A of another gemm.

#include "backends/rocm/matrix_units.h"

#include "passes/build.h"

namespace tilec::rocm {
namespace {

constexpr int64_t kTile = 16;
constexpr int64_t kResultRun = 4;
constexpr int64_t kWidestRead = 16;

/// Lane l has line l % 16, and the groups of 16 lanes take runs along it in turn.
FragmentLayout in_runs(int64_t length, int64_t groups, int64_t run) {
  return {
      {kTile, length}, {{0, kTile, 1}, {1, groups, run}}, {{1, run, 1}, {1, length / (groups * run), groups * run}}};
}

/// WMMA wants a whole row in both halves of the wave, which each hold half of it.
Stmt exchange_halves(const Expr& lane, FunctionRef<Expr(const Expr&)> own,
                     FunctionRef<Stmt(const Expr&, const Expr&)> put) {
  return unrolled("e", 2 * kResultRun, [&](const Expr& e) {
    const Var other("other", own(e).dtype());
    const Expr first = floordiv(e, kResultRun) * (2 * kResultRun) + floormod(e, kResultRun);
    return seq({Let{call("shfl_xor", {own(e), kTile, 2 * kTile}), other},
                put(first, if_then_else(lane < kTile, own(e), other)),
                put(first + kResultRun, if_then_else(lane < kTile, other, own(e)))});
  });
}

/// Any order along the depth gives the same sum, so long as A and B agree on it. Reads are widest where both operands
/// lie along the depth; runs of four match a result's layout, and keep a strided operand's rows in different banks.
MatrixUnit unit_for(const MatrixInstruction& instruction, const Gemm& gemm) {
  if (instruction.is_wmma()) return make_unit(instruction, 1, kTile);
  const int64_t depth = GemmShape(gemm).k;
  const int64_t count = instruction.operand_count();
  const bool is_in_registers = gemm.a->buffer->scope == Scope::Fragment;
  const bool reads_wide = !is_in_registers && !gemm.transpose_a && gemm.transpose_b;
  int64_t run = reads_wide ? kWidestRead / bytes_of(instruction.operand) : kResultRun;
  while (run > count && depth % (4 * run) != 0) run /= 2;
  return make_unit(instruction, std::max<int64_t>(run / count, 1), run);
}

std::optional<MatrixUnit> find_unit(const Gemm& gemm, const Target& target) {
  const std::optional<DType> exact = exact_operand_type(gemm);
  const DType a = exact.value_or(gemm.a->buffer->dtype);
  const DType b = exact.value_or(gemm.b->buffer->dtype);
  const MatrixInstruction* instruction = instruction_for(target, a);
  if (instruction == nullptr || !instruction->takes(b)) return std::nullopt;
  if (!exact && (!is_int(a) || gemm.c->buffer->dtype != DType::Int32)) return std::nullopt;
  MatrixUnit unit = unit_for(*instruction, gemm);
  unit.a_type = a;
  unit.b_type = b;
  return unit;
}

}  // namespace

MatrixUnit make_unit(const MatrixInstruction& instruction, int64_t instructions, int64_t run) {
  const int64_t depth = instruction.depth * instructions;
  const FragmentLayout result = in_runs(kTile, instruction.lanes() / kTile, kResultRun);
  const auto multiply = [&instruction](const Expr& c, const Expr& a, const Expr& b) {
    return perform(instruction.op, {make_string(std::string(instruction.shape)), b, a, c});
  };
  const DType type = instruction.operand;
  if (!instruction.is_wmma()) {
    const FragmentLayout operand = in_runs(depth, 4, run);
    return {type, type, instruction.accumulator, operand, operand, result, instructions, multiply};
  }
  // The halves of a wave get the even and the odd lines of the first operand; this order of them makes runs of four.
  const Digit both_halves{.radix = 2};
  const FragmentLayout rows({kTile, depth}, {{0, kTile, 1}, both_halves}, {{1, depth, 1}});
  const FragmentLayout columns({kTile, depth}, {{0, 2, 4}, {0, 4, 1}, {0, 2, 8}, both_halves}, {{1, depth, 1}});
  return {type, type, instruction.accumulator, rows, columns, result, instructions, multiply, result, exchange_halves};
}

void add_matrix_gemms(Dispatcher& table) {
  table.add(matrix_gemm("rocm", "rocm.mfma", "mfma", find_unit));
  table.add(matrix_gemm("rocm", "rocm.wmma", "wmma", find_unit));
}

}  // namespace tilec::rocm
