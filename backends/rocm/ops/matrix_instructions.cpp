#include "backends/rocm/ops/matrix_instructions.h"

#include "backends/common/c_emitter.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

using enum DType;
using Types = std::initializer_list<DType>;

const char* spelling_of(DType float8) { return float8 == Float8E4M3 || float8 == Float8E4M3FNUZ ? "fp8" : "bf8"; }

class Table {
 public:
  std::vector<MatrixInstruction> all;

  /// Of 16 x 16 at that depth, and of 32 x 32 at half of it.
  void mfma(std::string_view feature, Types types, int depth, const char* suffix, std::string_view op = "tvm_mfma") {
    for (const int size : {16, 32})
      add({op, {}, feature, Family::Cdna, Void, Void, size, depth * 16 / size}, types, suffix);
  }

  void wmma(Types types, const std::string& suffix) {
    add({"tvm_rdna_wmma", {}, "wmma4", Family::Rdna4, Void, Void, 16, 16}, types, suffix + "_w32_gfx12");
    if (*types.begin() != Float8E4M3)
      add({"tvm_rdna_wmma", {}, "wmma3", Family::Rdna3, Void, Void, 16, 16}, types, suffix + "_w32");
  }

 private:
  /// For each pair of the types. The two holes that `suffix` may have are for the names of float8 formats.
  void add(MatrixInstruction next, Types types, const std::string& suffix) {
    for (const DType a : types) {
      for (const DType b : types) {
        std::tie(next.a, next.b) = std::pair(a, b);
        next.shape = fmt::format("{0}32_{1}x{1}x{2}", next.accumulator() == Int32 ? 'i' : 'f', next.size, next.depth) +
                     fmt::format(fmt::runtime(suffix), spelling_of(a), spelling_of(b));
        all.push_back(next);
      }
    }
  }
};

}  // namespace

const std::vector<MatrixInstruction>& matrix_instructions() {
  static const std::vector<MatrixInstruction> all = [] {
    Table table;
    table.mfma("cdna4", {Float16}, 32, "_f16");
    table.mfma("cdna4", {BFloat16}, 32, "_bf16");
    table.mfma("cdna4", {Int8}, 64, "_i8");
    table.mfma("cdna4", {Float8E4M3, Float8E5M2}, 128, "_f8f6f4");
    table.mfma("cdna4", {Float8E4M3, Float8E5M2, UInt8}, 128, "_f8f6f4", "mfma_scaled");
    table.mfma("cdna4", {Float8E4M3, Float8E5M2}, 32, "_{}_{}");
    table.mfma("mfma-fnuz", {Float8E4M3FNUZ, Float8E5M2FNUZ}, 32, "_{}_{}");
    table.mfma("mfma", {Float16}, 16, "f16");
    table.mfma("mfma", {BFloat16}, 16, "bf16_1k");
    table.mfma("mfma", {Float32}, 4, "f32");
    table.mfma("mfma-i8-k32", {Int8}, 32, "_i8");
    table.mfma("mfma-i8-k16", {Int8}, 16, "i8");
    table.wmma({Float16}, "_f16");
    table.wmma({BFloat16}, "_bf16");
    table.wmma({Int8, UInt8}, "_iu8");
    table.wmma({Float8E4M3, Float8E5M2}, "_{}_{}");
    return table.all;
  }();
  return all;
}

// These two follow AMD's matrix instruction calculator, and for gfx950 the tables of its Composable Kernel library.

MatrixPlace MatrixInstruction::operand_place(DType dtype, int lane, int element) const {
  if (family == Family::Rdna3) return {lane % size, element};
  const bool is_in_halves = family == Family::Rdna4 ? bytes_of(dtype) == 2 : operand_count() == 32 && dtype != UInt8;
  const int run = operand_count() / (is_in_halves ? 2 : 1);
  return {lane % size, element / run * (depth / 2) + lane / size * run + element % run};
}

MatrixPlace MatrixInstruction::result_place(int lane, int element) const {
  const int run = family == Family::Cdna ? 4 : family == Family::Rdna3 ? 1 : 8;
  return {(element / run * (lanes() / size) + lane / size) * run + element % run, lane % size};
}

const MatrixInstruction& instruction_named(std::string_view op, std::string_view shape) {
  std::vector<std::string> known;
  for (const MatrixInstruction& instruction : matrix_instructions()) {
    if (instruction.op != op) continue;
    if (instruction.shape == shape) return instruction;
    if (std::ranges::count(known, instruction.shape) == 0) known.push_back(instruction.shape);
  }
  throw error({}, "has no shape '{}'; the shapes are {}", shape, comma_separated(known));
}

const MatrixInstruction& instruction_named(std::string_view op, std::string_view shape, DType a, DType b) {
  for (const MatrixInstruction& each : matrix_instructions()) {
    if (each.a == a && each.b == b && each.op == op && each.shape == shape) return each;
  }
  const MatrixInstruction& usual = instruction_named(op, shape);
  throw error({}, "{} takes operands such as {} and {}, not {} and {}", shape, name_of(usual.a), name_of(usual.b),
              name_of(a), name_of(b));
}

std::vector<const MatrixInstruction*> instructions_for(const Target& target, DType a, DType b) {
  std::vector<const MatrixInstruction*> found;
  for (const MatrixInstruction& each : matrix_instructions()) {
    if (each.a == a && each.b == b && !each.is_scaled() && target.has(each.feature)) found.push_back(&each);
  }
  return found;
}

}  // namespace tilec::rocm
