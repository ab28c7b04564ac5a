// The instructions are given B first and A second, so they compute the transposed tile. A lane then holds runs of
// columns of one row, which can be stored at once, reduced with few shuffles, and used as the A of another gemm.

#include "backends/rocm/matrix_steps.h"

#include "passes/build.h"

namespace tilec::rocm {
namespace {

constexpr int64_t kTile = 16;
constexpr int64_t kLargeTile = 32;
constexpr int64_t kResultRun = 4;
constexpr int64_t kWidestRead = 16;

/// Lane l has line l % size, and the groups of `size` lanes take runs along it in turn.
FragmentLayout in_runs(const MatrixInstruction& instruction, int64_t length, int64_t run) {
  const int64_t size = instruction.size;
  const int64_t groups = instruction.lanes() / size;
  return {{size, length}, {{0, size, 1}, {1, groups, run}}, {{1, run, 1}, {1, length / (groups * run), groups * run}}};
}

int64_t result_run(const MatrixInstruction& instruction) {
  return instruction.family == Family::Rdna4 ? 2 * kResultRun : kResultRun;
}

/// RDNA 3 wants a whole row in both halves of the wave, which each hold half of it.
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
/// lie along the depth; a result's runs match its layout, and keep a strided operand's rows in different banks.
MatrixStep step_for(const MatrixInstruction& instruction, const Gemm& gemm) {
  if (instruction.family == Family::Rdna3) return make_step(instruction, 1, kTile);
  const int64_t depth = GemmShape(gemm).k;
  const int64_t count = instruction.operand_count();
  const bool is_in_registers = gemm.a->buffer->scope == Scope::Fragment;
  const bool reads_wide = !is_in_registers && !gemm.transpose_a && gemm.transpose_b;
  int64_t run = reads_wide ? kWidestRead / bytes_of(instruction.a) : result_run(instruction);
  while (run > count && depth % (instruction.depth * run / count) != 0) run /= 2;
  return make_step(instruction, std::max<int64_t>(run / count, 1), run);
}

/// Tiles of 32 x 32 do no more in a cycle, and AMD finds that a plain product draws less power on those of 16 x 16. But
/// where each wave has whole rows, as in attention, they halve the shuffles of a row's reduction and the instructions
/// to issue. The gemms of a chain have each other's N and K, so they choose alike.
bool prefers_large_tiles(const Gemm& gemm, const Site& site) {
  const GemmShape shape(gemm);
  if (shape.m % kLargeTile != 0 || shape.n % kLargeTile != 0 || shape.k % kLargeTile != 0) return false;
  const WarpSplit split =
      split_warps(gemm, site, {kTile, kTile}, [](const WarpSplit&) { return FragmentLayout({}, {}, {}); });
  return split.columns == 1 && shape.m % (kLargeTile * split.rows) == 0;
}

std::vector<MatrixStep> find_steps(const Gemm& gemm, const Site& site) {
  const std::optional<DType> exact = exact_operand_type(gemm);
  const DType a = gemm.a->buffer->dtype;
  const DType b = gemm.b->buffer->dtype;
  if (!exact && (!is_int(a) || gemm.c->buffer->dtype != DType::Int32)) return {};
  std::vector<const MatrixInstruction*> found = instructions_for(site.target(), b, a);
  if (exact && (a != exact || b != exact))
    std::ranges::copy(instructions_for(site.target(), *exact, *exact), std::back_inserter(found));
  const int64_t preferred = prefers_large_tiles(gemm, site) ? kLargeTile : kTile;
  std::ranges::stable_partition(found, [&](const MatrixInstruction* each) { return each->size == preferred; });
  std::vector<MatrixStep> steps;
  steps.reserve(found.size());
  for (const MatrixInstruction* instruction : found) steps.push_back(step_for(*instruction, gemm));
  return steps;
}

}  // namespace

MatrixStep make_step(const MatrixInstruction& instruction, int64_t instructions, int64_t run) {
  const int64_t depth = instruction.depth * instructions;
  const FragmentLayout result = in_runs(instruction, instruction.size, result_run(instruction));
  const auto multiply = [&instruction](const Expr& c, const Expr& a, const Expr& b) {
    return perform(instruction.op, {make_string(instruction.shape), b, a, c});
  };
  if (instruction.family != Family::Rdna3) {
    const FragmentLayout operand = in_runs(instruction, depth, run);
    return {instruction.b, instruction.a, instruction.accumulator(), operand, operand, result, instructions, multiply};
  }
  // The halves of a wave get the even and the odd lines of the first operand; this order of them makes runs of four.
  const Digit both_halves{.radix = 2};
  const FragmentLayout rows({kTile, depth}, {{0, kTile, 1}, both_halves}, {{1, depth, 1}});
  const FragmentLayout columns({kTile, depth}, {{0, 2, 4}, {0, 4, 1}, {0, 2, 8}, both_halves}, {{1, depth, 1}});
  return {instruction.b, instruction.a,  instruction.accumulator(), rows, columns, result, instructions, multiply,
          result,        exchange_halves};
}

void add_matrix_gemms(Dispatcher& table) {
  table.add(matrix_gemm("rocm", "rocm.mfma", "mfma", find_steps));
  table.add(matrix_gemm("rocm", "rocm.wmma", "wmma", find_steps));
}

}  // namespace tilec::rocm
