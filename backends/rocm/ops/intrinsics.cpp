#include "backends/rocm/ops/intrinsics.h"

#include "backends/common/matrix_model.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

constexpr MatrixInstruction kInstructions[] = {
    {"tvm_mfma", "f32_16x16x16f16", "mfma", DType::Float16, DType::Float32, 16},
    {"tvm_mfma", "f32_16x16x16bf16_1k", "mfma", DType::BFloat16, DType::Float32, 16},
    {"tvm_mfma", "f32_16x16x4f32", "mfma", DType::Float32, DType::Float32, 4},
    {"tvm_mfma", "i32_16x16x16i8", "mfma-i8-k16", DType::Int8, DType::Int32, 16},
    {"tvm_mfma", "i32_16x16x32_i8", "mfma-i8-k32", DType::Int8, DType::Int32, 32},
    {"tvm_rdna_wmma", "f32_16x16x16_f16_w32", "wmma", DType::Float16, DType::Float32, 16},
    {"tvm_rdna_wmma", "f32_16x16x16_bf16_w32", "wmma", DType::BFloat16, DType::Float32, 16},
    {"tvm_rdna_wmma", "i32_16x16x16_iu8_w32", "wmma", DType::Int8, DType::Int32, 16},
};

const Buffer& buffer_in(const Expr& place) { return place.as<Address>()->buffer; }

void require_registers(const Expr& place) {
  if (buffer_in(place)->scope != Scope::Local)
    throw error({}, "works on registers, but '{}' is not a local array", buffer_in(place)->name);
}

// Where the elements are, from the tables of AMD's CDNA and RDNA 3 instruction set guides.

struct Mfma {
  static constexpr const char* kOp = "tvm_mfma";
  static constexpr int kLanes = 64;
  static MatrixPlace a(int lane, int reg, int count) { return {lane % 16, lane / 16 * count + reg}; }
  static MatrixPlace b(int lane, int reg, int count) { return {lane / 16 * count + reg, lane % 16}; }
  static MatrixPlace d(int lane, int reg, int /*count*/) { return {lane / 16 * 4 + reg, lane % 16}; }
};

struct Wmma {
  static constexpr const char* kOp = "tvm_rdna_wmma";
  static constexpr int kLanes = 32;
  static MatrixPlace a(int lane, int reg, int /*count*/) { return {lane % 16, reg}; }
  static MatrixPlace b(int lane, int reg, int /*count*/) { return {reg, lane % 16}; }
  static MatrixPlace d(int lane, int reg, int /*count*/) { return {reg * 2 + lane / 16, lane % 16}; }
};

// tvm_mfma(shape, a, b, d) and tvm_rdna_wmma(shape, a, b, d): d += a @ b, all in registers.

template <class Unit>
DType check_product(std::span<const Expr> args) {
  const MatrixInstruction& instruction = instruction_named(Unit::kOp, args[0]);
  for (size_t arg = 1; arg <= 3; ++arg) {
    require_registers(args[arg]);
    const Buffer& registers = buffer_in(args[arg]);
    if (arg == 3 ? registers->dtype == instruction.accumulator : instruction.takes(registers->dtype)) continue;
    throw error({}, "{} takes {} there, but '{}' holds {}", instruction.shape,
                name_of(arg == 3 ? instruction.accumulator : instruction.operand), registers->name,
                name_of(registers->dtype));
  }
  return DType::Void;
}

template <class Unit>
void model_product(Machine& machine) {
  const auto* instruction = std::ranges::find(kInstructions, machine.text(0), &MatrixInstruction::shape);
  const auto count = static_cast<int>(instruction->operand_count());
  model_matrix_product(machine, {.name = Unit::kOp,
                                 .lanes = Unit::kLanes,
                                 .size = 16,
                                 .depth = static_cast<int>(instruction->depth),
                                 .a = {1, count, Unit::a},
                                 .b = {2, count, Unit::b},
                                 .c = {3, 256 / Unit::kLanes, Unit::d},
                                 .result_arg = 3});
}

/// The type in which Clang's built-in takes `count` elements.
std::string register_type(DType dtype, int64_t count, PortableEmitter& out) {
  if (bits_of(dtype) == 8) {
    if (count == 8) return "long";
    std::tie(dtype, count) = std::pair(DType::Int32, count / 4);
  }
  const std::string element = dtype == DType::Float16    ? "_Float16"
                              : dtype == DType::BFloat16 ? "short"
                                                         : out.type_name(dtype);
  if (count == 1) return element;
  const std::string name = fmt::format("tl_{}x{}", name_of(dtype), count);
  return out.helper(name, fmt::format("typedef {} {} __attribute__((ext_vector_type({})));", element, name, count));
}

std::string emit_product(const Call& applied, PortableEmitter& out) {
  const MatrixInstruction& instruction = instruction_named(applied.op->name, applied.args[0]);
  if (!out.target().has(instruction.feature))
    throw error({}, "{} has no instruction {}", out.target().str(), instruction.shape);
  const DType a = buffer_in(applied.args[1])->dtype;
  const DType b = buffer_in(applied.args[2])->dtype;
  std::string name = fmt::format("{}_{}", instruction.is_wmma() ? "wmma" : "mfma", instruction.shape);
  std::string operands = instruction.is_wmma() ? "x, y, sums" : "x, y, sums, 0, 0, 0";
  const std::string builtin = "__builtin_amdgcn_" + name;
  if (instruction.is_wmma() && is_int(a)) {
    operands = fmt::format("{}, x, {}, y, sums, false", is_signed_int(a), is_signed_int(b));
    name += fmt::format("_{}_{}", name_of(a), name_of(b));
  }
  const std::string operand = register_type(instruction.operand, instruction.operand_count(), out);
  const std::string body = fmt::format(
      R"({} x, y;
  {} sums;
  __builtin_memcpy(&x, a, sizeof x);
  __builtin_memcpy(&y, b, sizeof y);
  __builtin_memcpy(&sums, d, sizeof sums);
  sums = {}({});
  __builtin_memcpy(d, &sums, sizeof sums);)",
      operand, register_type(instruction.accumulator, instruction.accumulator_count(), out), builtin, operands);
  const std::vector<std::string> places{out.expr(applied.args[1]), out.expr(applied.args[2]),
                                        out.expr(applied.args[3])};
  return fmt::format("{}({})", out.function("void", "tl_" + name, "const void* a, const void* b, void* d", body),
                     comma_separated(places));
}

// tvm_mfma_store(dst, d, stride) and tvm_rdna_wmma_store write the 16 x 16 result of a product, in rows that are
// `stride` elements apart.

DType check_store(std::span<const Expr> args) {
  require_registers(args[1]);
  const Buffer& dst = buffer_in(args[0]);
  if (dst->scope != Scope::Global && !is_shared(dst->scope))
    throw error({}, "writes to global or shared memory, which '{}' is not", dst->name);
  if (dst->dtype != buffer_in(args[1])->dtype)
    throw error({}, "does not convert {} to {}", name_of(buffer_in(args[1])->dtype), name_of(dst->dtype));
  if (!is_int(args[2].dtype())) throw error({}, "needs an integer as its stride");
  return DType::Void;
}

template <class Unit>
void model_store(Machine& machine) {
  require_warp_of(machine, Unit::kLanes, "a store of a matrix");
  const int size = bytes_of(machine.element_type(0));
  for (const int lane : machine.lanes()) {
    for (int reg = 0; reg < 256 / Unit::kLanes; ++reg) {
      const auto [row, column] = Unit::d(lane, reg, 0);
      const int64_t offset = (row * machine.value(2, lane).as_int() + column) * size;
      machine.move(lane, machine.pointer(0, lane) + offset, lane, machine.pointer(1, lane) + reg * size, size);
    }
  }
}

std::string emit_store(const Call& applied, PortableEmitter& out) {
  const bool is_mfma = applied.op->name == "tvm_mfma_store";
  const DType dtype = buffer_in(applied.args[0])->dtype;
  const std::string name =
      out.function("void", fmt::format("tl_store_matrix_{}", name_of(dtype)),
                   fmt::format("{0}* dst, const {0}* d, long stride, int lane", out.type_name(dtype)),
                   fmt::format("for (int e = 0; e < {}; ++e) dst[({}) * stride + lane % 16] = d[e];", is_mfma ? 4 : 8,
                               is_mfma ? "lane / 16 * 4 + e" : "e * 2 + lane / 16"));
  return fmt::format(
      "{}({})", name,
      comma_separated({out.expr(applied.args[0]), out.expr(applied.args[1]), out.expr(applied.args[2]), out.lane()}));
}

// ds_read_tr16_b64(place) and ds_read_tr8_b64(place): each lane names 8 bytes. Those of 16 lanes, in order, are rows
// of 16 elements, and lane i of the 16 gets column i as a uint64.

DType check_transposing_read(std::span<const Expr> args) {
  if (!is_shared(buffer_in(args[0])->scope))
    throw error({}, "reads shared memory, which '{}' is not", buffer_in(args[0])->name);
  return DType::UInt64;
}

template <int ElementBytes>
void model_transposing_read(Machine& machine) {
  constexpr int kPerLane = 8 / ElementBytes;
  require_warp_of(machine, 64, "a transposing read");
  for (const int lane : machine.lanes()) {
    machine.require_aligned(machine.pointer(0, lane), 8, "a transposing read");
    uint64_t column = 0;
    for (int row = 0; row < kPerLane; ++row) {
      const int element = row * 16 + lane % 16;
      const Pointer place =
          machine.pointer(0, lane - lane % 16 + element / kPerLane) + element % kPerLane * ElementBytes;
      machine.read(lane, place,
                   std::as_writable_bytes(std::span(&column, 1)).subspan(row * ElementBytes, ElementBytes));
    }
    machine.set_result(lane, {DType::UInt64, column});
  }
}

template <int ElementBytes>
std::string emit_transposing_read(const Call& applied, PortableEmitter& out) {
  const std::string type =
      ElementBytes == 2 ? register_type(DType::Int16, 4, out) : register_type(DType::Int32, 2, out);
  const std::string body = fmt::format(
      "const {0} column = __builtin_amdgcn_{1}_{2}((__attribute__((address_space(3))) {0}*)place);\n"
      "  return __builtin_bit_cast(unsigned long long, column);",
      type, applied.op->name, ElementBytes == 2 ? "v4i16" : "v2i32");
  const std::string name = out.function("unsigned long long", "tl_" + applied.op->name, "void* place", body);
  return fmt::format("{}({})", name, out.expr(applied.args[0]));
}

Op memory_op(const char* name, std::vector<ArgUse> args, DType (*result)(std::span<const Expr>),
             void (*model)(Machine&)) {
  return {.name = name,
          .dialect = "rocm",
          .effect = Effect::Memory,
          .args = std::move(args),
          .result = result,
          .model = model};
}

}  // namespace

const MatrixInstruction& instruction_named(std::string_view op, const Expr& shape) {
  const std::string wanted = shape.as<StringImm>() != nullptr ? shape.as<StringImm>()->value : "";
  std::vector<std::string> known;
  for (const MatrixInstruction& instruction : kInstructions) {
    if (instruction.op != op) continue;
    if (instruction.shape == wanted) return instruction;
    known.emplace_back(instruction.shape);
  }
  if (wanted.ends_with("fp8") || wanted.ends_with("bf8"))
    throw error({}, "'{}' reads AMD's own float8 encodings, which Tilec's float8 types do not have; use T.gemm",
                wanted);
  throw error({}, "has no shape '{}'; the shapes are {}", wanted, comma_separated(known));
}

const MatrixInstruction* instruction_for(const Target& target, DType operand) {
  for (const MatrixInstruction& instruction : kInstructions) {
    if (instruction.takes(operand) && target.has(instruction.feature)) return &instruction;
  }
  return nullptr;
}

const std::vector<Intrinsic>& all_intrinsics() {
  using enum ArgUse;
  constexpr const char* kCdna = "gfx90a, gfx942 or gfx950";
  constexpr const char* kRdna = "gfx1100, gfx1101 or gfx1102";
  static const std::vector<Intrinsic> all{
      {memory_op("tvm_mfma", {Value, Reads, Reads, Updates}, check_product<Mfma>, model_product<Mfma>), "mfma", kCdna,
       emit_product},
      {memory_op("tvm_rdna_wmma", {Value, Reads, Reads, Updates}, check_product<Wmma>, model_product<Wmma>), "wmma",
       kRdna, emit_product},
      {memory_op("tvm_mfma_store", {Writes, Reads, Value}, check_store, model_store<Mfma>), "mfma", kCdna, emit_store},
      {memory_op("tvm_rdna_wmma_store", {Writes, Reads, Value}, check_store, model_store<Wmma>), "wmma", kRdna,
       emit_store},
      {memory_op("ds_read_tr16_b64", {Reads}, check_transposing_read, model_transposing_read<2>), "ds-read-tr",
       "gfx950", emit_transposing_read<2>},
      {memory_op("ds_read_tr8_b64", {Reads}, check_transposing_read, model_transposing_read<1>), "ds-read-tr", "gfx950",
       emit_transposing_read<1>},
  };
  return all;
}

}  // namespace tilec::rocm
