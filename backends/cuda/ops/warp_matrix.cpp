#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "src/support/errors.h"

namespace tilec::cuda {
namespace {

// mma_sync(d, a, b): d += a @ b for a 16x8 accumulator and 32 bytes of depth, all in registers.

Matrix read_b_registers(Machine& machine, int count, DType dtype) {
  const int per_register = 32 / bits_of(dtype);
  Matrix b{8, count * 4 * per_register};
  for (const int lane : machine.lanes()) {
    for (int reg = 0; reg < count; ++reg) {
      double& first = b.at(lane / 4, (reg * 4 + lane % 4) * per_register);
      read_operands(machine, lane, machine.pointer(2, lane) + reg * 4, dtype, per_register, &first);
    }
  }
  return b;
}

void model_mma(Machine& machine) {
  machine.require_whole_warp("mma.sync");
  const Matrix a = read_a_registers(machine, 1, machine.element_type(1));
  const Matrix b = read_b_registers(machine, 2, machine.element_type(2));
  for (const int lane : machine.lanes()) accumulate(machine, lane, 0, a, b, /*keeps_old=*/true);
}

// mma_sparse(d, a, b, metadata) is the same with twice the depth, of which `a` has half the elements. Each 16 bits of
// a lane's 32 of metadata say where the kept elements of a part of a row lie.

void model_sparse_mma(Machine& machine) {
  machine.require_whole_warp("mma.sp");
  const Matrix kept = read_a_registers(machine, 1, machine.element_type(1));
  const Matrix a = expand_sparse(machine, kept, machine.element_type(1), 3);
  const Matrix b = read_b_registers(machine, 4, machine.element_type(2));
  for (const int lane : machine.lanes()) accumulate(machine, lane, 0, a, b, /*keeps_old=*/true);
}

std::string emit_mma(const Call& applied, CEmitter& out) {
  const bool is_sparse = applied.args.size() > 3;
  const int b_words = is_sparse ? 4 : 2;
  const DType accumulator = element_type(applied, 0);
  const bool is_float32 = accumulator == DType::Float32;
  const std::string d = is_float32 ? "f32" : ptx_type(accumulator);
  const std::string a = ptx_type(element_type(applied, 1));
  const std::string b = ptx_type(element_type(applied, 2));
  const int count = bytes_of(accumulator);  // four elements, in 32-bit registers
  const std::string word = is_float32 ? "float" : "unsigned";
  const std::string operation = fmt::format("mma{}.sync.aligned.m16n8k{}.row.col.{}.{}.{}.{}", is_sparse ? ".sp" : "",
                                            b_words * 16 / bytes_of(element_type(applied, 1)), d, a, b, d);
  const std::string metadata = is_sparse ? fmt::format(", %{}, 0", count + 4 + b_words) : "";
  const std::string body =
      fmt::format("asm(\"{0} {{{1}}}, {{{2}}}, {{{3}}}, {{{1}}}{4};\"\n      : {5}\n      : {6}, {7}{8});", operation,
                  placeholders(0, count), placeholders(count, 4), placeholders(count + 4, b_words), metadata,
                  array_operands(is_float32 ? "+f" : "+r", "d", count), array_operands("r", "a", 4),
                  array_operands("r", "b", b_words), is_sparse ? R"(, "r"(*e))" : "");
  const std::string name = device_function(
      out, "void", fmt::format("tl_mma{}_{}_{}_{}", is_sparse ? "_sp" : "", d, a, b),
      word + "* d, const unsigned* a, const unsigned* b" + (is_sparse ? ", const unsigned* e" : ""), body);
  std::vector<std::string> operands;
  for (const Expr& place : applied.args)
    operands.push_back((is_float32 && operands.empty() ? "" : "(unsigned*)") + out.expr(place));
  return fmt::format("{}({})", name, comma_separated(operands));
}

// mma_scaled(d, a, b, scales of a, scales of b, block) is mma_sync with a scale for each `block` elements of a row or a
// column, from the low byte of a word up. Of the four lanes that share two rows, the first two have their words, and
// the first has that of their column. An operand of uint8 holds two float4 in each byte.

void model_scaled_mma(Machine& machine) {
  machine.require_whole_warp("mma.sync");
  const auto type_of = [&](int arg) {
    return machine.element_type(arg) == DType::UInt8 ? DType::Float4E2M1 : machine.element_type(arg);
  };
  const int block = static_cast<int>(int_arg(machine, 5));
  const auto scaled = [&](Matrix operand, int arg) {
    for (int line = 0; line < operand.rows; ++line) {
      const int lane = line % 8 * 4 + line / 8;
      for (int k = 0; k < operand.columns; k += block) {
        const double factor = read_scale(machine, lane, machine.pointer(arg, lane) + k / block,
                                         block == 16 ? DType::Float8E4M3 : DType::Float8E8M0);
        for (int i = 0; i < block; ++i) operand.at(line, k + i) *= factor;
      }
    }
    return operand;
  };
  if (block != 32 && (block != 16 || !is_four_bit(type_of(1)))) machine.fault("no instruction has such blocks");
  const Matrix a = scaled(read_a_registers(machine, 1, type_of(1)), 3);
  const Matrix b = scaled(read_b_registers(machine, 2, type_of(2)), 4);
  for (const int lane : machine.lanes()) accumulate(machine, lane, 0, a, b, /*keeps_old=*/true);
}

std::string emit_scaled_mma(const Call& applied, CEmitter& out) {
  const int64_t block = immediate(applied, 5);
  const bool is_float4 = element_type(applied, 1) == DType::UInt8;
  const std::string types =
      is_float4 ? "e2m1.e2m1" : ptx_type(element_type(applied, 1)) + "." + ptx_type(element_type(applied, 2));
  const char* kind = !is_float4 ? "mxf8f6f4" : block == 16 ? "mxf4nvf4" : "mxf4";
  const int64_t depth = is_float4 ? 64 : 32;
  const std::string body = fmt::format(
      "asm(\"mma.sync.aligned.kind::{0}.block_scale.scale_vec::{1}X.m16n8k{2}.row.col.f32.{3}.f32.{4} \"\n      "
      "\"{{{5}}}, {{{6}}}, {{%8, %9}}, {{{5}}}, %10, {{0, 0}}, %11, {{0, 0}};\"\n      : {7}\n      : {8}, {9}, "
      "\"r\"(*a_scales), \"r\"(*b_scales));",
      kind, depth / block, depth, types, block == 16 ? "ue4m3" : "ue8m0", placeholders(0, 4), placeholders(4, 4),
      array_operands("+f", "d", 4), array_operands("r", "a", 4), array_operands("r", "b", 2));
  std::string name = fmt::format("tl_mma_{}_{}", kind, types);
  std::ranges::replace(name, '.', '_');
  device_function(out, "void", name,
                  "float* d, const unsigned* a, const unsigned* b, const unsigned* a_scales, const unsigned* b_scales",
                  body);
  std::vector<std::string> operands{out.expr(applied.args[0])};
  for (size_t arg = 1; arg < 5; ++arg) operands.push_back("(unsigned*)" + out.expr(applied.args[arg]));
  return fmt::format("{}({})", name, comma_separated(operands));
}

// ldmatrix(registers, row, count, transposed) and stmatrix(row, registers, count, transposed) move `count` matrices of
// 8x8 16-bit elements. Lane 8 * m + r gives the address of row r of matrix m, and register m of lane l has the
// elements 2 * (l % 4) and the next of row l / 4 (or of that column, if transposed).

template <bool IsLoad>
void model_matrix_move(Machine& machine) {
  constexpr int kRegisters = IsLoad ? 0 : 1;
  constexpr int kRow = IsLoad ? 1 : 0;
  const char* name = IsLoad ? "ldmatrix" : "stmatrix";
  machine.require_whole_warp(name);
  const bool transposed = int_arg(machine, 3) != 0;
  const int piece = transposed ? 2 : 4;
  for (int matrix = 0; matrix < int_arg(machine, 2); ++matrix) {
    for (const int lane : machine.lanes()) {
      for (int byte = 0; byte < 4; byte += piece) {
        const int along = lane % 4 * 2 + byte / 2;
        const int owner = matrix * 8 + (transposed ? along : lane / 4);
        machine.require_aligned(machine.pointer(kRow, owner), 16, name);
        const Pointer memory = machine.pointer(kRow, owner) + (transposed ? lane / 4 : along) * 2;
        const Pointer held = machine.pointer(kRegisters, lane) + (matrix * 4 + byte);
        machine.move(lane, IsLoad ? held : memory, lane, IsLoad ? memory : held, piece);
      }
    }
  }
}

std::string emit_ldmatrix(const Call& applied, CEmitter& out) {
  const int count = static_cast<int>(immediate(applied, 2));
  const bool transposed = immediate(applied, 3) != 0;
  const std::string body = fmt::format(
      "asm volatile(\"ldmatrix.sync.aligned.m8n8.x{}{}.shared.b16 {{{}}}, [%{}];\"\n      : {} : \"r\"(row) : "
      "\"memory\");",
      count, transposed ? ".trans" : "", placeholders(0, count), count, array_operands("=r", "r", count));
  const std::string name =
      device_function(out, "void", fmt::format("tl_ldmatrix_x{}{}", count, transposed ? "_trans" : ""),
                      "unsigned* r, unsigned row", body);
  return fmt::format("{}((unsigned*){}, {})", name, out.expr(applied.args[0]), shared_address(applied.args[1], out));
}

std::string emit_stmatrix(const Call& applied, CEmitter& out) {
  const int count = static_cast<int>(immediate(applied, 2));
  const bool transposed = immediate(applied, 3) != 0;
  const std::string body = fmt::format(
      "asm volatile(\"stmatrix.sync.aligned.m8n8.x{}{}.shared.b16 [%0], {{{}}};\"\n      :: \"r\"(row), {} : "
      "\"memory\");",
      count, transposed ? ".trans" : "", placeholders(1, count), array_operands("r", "r", count));
  const std::string name =
      device_function(out, "void", fmt::format("tl_stmatrix_x{}{}", count, transposed ? "_trans" : ""),
                      "unsigned row, const unsigned* r", body);
  return fmt::format("{}({}, (unsigned*){})", name, shared_address(applied.args[0], out), out.expr(applied.args[1]));
}

}  // namespace

std::vector<Intrinsic> warp_matrix_intrinsics() {
  using enum ArgUse;
  return {
      {effect_op("mma_sync", Effect::Memory, {Updates, Reads, Reads}, model_mma), "mma", emit_mma},
      {effect_op("mma_sparse", Effect::Memory, {Updates, Reads, Reads, Reads}, model_sparse_mma), "mma", emit_mma},
      {with_traits(
           effect_op("mma_scaled", Effect::Memory, {Updates, Reads, Reads, Reads, Reads, Value}, model_scaled_mma),
           {Trait::Multiplies}),
       "scaled mma", emit_scaled_mma},
      {narrow_op(effect_op("ldmatrix", Effect::Memory, {Writes, Reads, Value, Value}, model_matrix_move<true>)), "",
       emit_ldmatrix},
      {narrow_op(effect_op("stmatrix", Effect::Memory, {Writes, Reads, Value, Value}, model_matrix_move<false>)),
       "stmatrix", emit_stmatrix},
  };
}

}  // namespace tilec::cuda
