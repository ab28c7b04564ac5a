#include "backends/rocm/architectures.h"
#include "backends/rocm/ops/intrinsics.h"
#include "backends/rocm/ops/matrix_instructions.h"
#include "src/support/errors.h"

namespace tilec::rocm {
namespace {

void require_registers(const Expr& place) {
  if (buffer_in(place)->scope != Scope::Local)
    throw error({}, "works on registers, but '{}' is not a local array", buffer_in(place)->name);
}

// tvm_mfma(shape, a, b, d) and tvm_rdna_wmma(shape, a, b, d): d += a @ b, all in registers.
//
// mfma_scaled(shape, a, b, d, a_scale, b_scale) first multiplies each 32 elements along the depth by a float8_e8m0fnu.
// Lane l gives the scales of run l / size in row or column l % size.

constexpr char kMfma[] = "tvm_mfma";
constexpr char kWmma[] = "tvm_rdna_wmma";
constexpr char kScaled[] = "mfma_scaled";
constexpr int kScaledRun = 32;

const MatrixInstruction& instruction_of(std::string_view op, std::span<const Expr> args) {
  const auto* shape = args[0].as<StringImm>();
  return instruction_named(op, shape != nullptr ? shape->value : "", buffer_in(args[1])->dtype,
                           buffer_in(args[2])->dtype);
}

template <const char* Name>
DType check_product(std::span<const Expr> args) {
  for (const Expr& place : args.subspan(1, 3)) require_registers(place);
  const MatrixInstruction& instruction = instruction_of(Name, args);
  if (const Buffer& sums = buffer_in(args[3]); sums->dtype != instruction.accumulator()) {
    throw error({}, "{} takes {} there, but '{}' holds {}", instruction.shape, name_of(instruction.accumulator()),
                sums->name, name_of(sums->dtype));
  }
  for (const Expr& scale : args.subspan(4)) {
    if (scale.dtype() != DType::Float8E8M0)
      throw error({}, "takes scales of {}, not {}", name_of(DType::Float8E8M0), name_of(scale.dtype()));
  }
  return DType::Void;
}

template <const char* Name>
void model_product(Machine& machine) {
  const MatrixInstruction& instruction =
      instruction_named(Name, machine.text(0), machine.element_type(1), machine.element_type(2));
  const auto place_in_a = [&](int lane, int reg) { return instruction.operand_place(instruction.a, lane, reg); };
  const auto place_in_b = [&](int lane, int reg) {
    const auto [column, k] = instruction.operand_place(instruction.b, lane, reg);
    return MatrixPlace{k, column};
  };
  const auto place_in_d = [&](int lane, int reg) { return instruction.result_place(lane, reg); };
  MatrixProduct product{.name = Name,
                        .lanes = instruction.lanes(),
                        .size = instruction.size,
                        .depth = instruction.depth,
                        .a = {1, instruction.operand_count(), place_in_a},
                        .b = {2, instruction.operand_count(), place_in_b},
                        .c = {3, instruction.accumulator_count(), place_in_d},
                        .result_arg = 3};
  if (instruction.is_scaled()) {
    const auto scale = [&](int arg, int line, int k) {
      return machine.value(arg, k / kScaledRun * instruction.size + line).as_double();
    };
    product.a.scale = [=](MatrixPlace at) { return scale(4, at.row, at.column); };
    product.b.scale = [=](MatrixPlace at) { return scale(5, at.column, at.row); };
    product.a.holds_float4 = instruction.a == DType::UInt8;
    product.b.holds_float4 = instruction.b == DType::UInt8;
  }
  model_matrix_product(machine, product);
}

/// The type in which Clang's built-in takes an operand.
std::string operand_type(const MatrixInstruction& instruction, PortableEmitter& out) {
  const int count = instruction.operand_count();
  if (instruction.a == DType::Float16) return vector_type("_Float16", count, out);
  if (instruction.a == DType::BFloat16)
    return vector_type(instruction.feature == "cdna4" ? "__bf16" : "short", count, out);
  if (instruction.a == DType::Float32) return "float";
  return count == 8 && !instruction.is_wmma() ? "long" : vector_type("int", count / 4, out);
}

/// The number of a format for the instructions that take several.
int format_of(DType dtype) { return dtype == DType::Float8E4M3 ? 0 : dtype == DType::Float8E5M2 ? 1 : 4; }

std::string builtin_call(const MatrixInstruction& instruction) {
  const std::string& shape = instruction.shape;
  if (shape.ends_with("f8f6f4")) {
    // For two scales that are the constant 0, Clang takes the instruction that has none. Bit 8 is not read.
    return fmt::format("mfma_scale_{}(x, y, sums, {}, {}, {})", shape, format_of(instruction.a),
                       format_of(instruction.b),
                       instruction.is_scaled() ? "0, a_scale | 256, 0, b_scale" : "0, 0, 0, 0");
  }
  if (!instruction.is_wmma()) return fmt::format("mfma_{}(x, y, sums, 0, 0, 0)", shape);
  if (is_float(instruction.a)) return fmt::format("wmma_{}(x, y, sums)", shape);
  return fmt::format("wmma_{}({}, x, {}, y, sums, false)", shape, is_signed_int(instruction.a),
                     is_signed_int(instruction.b));
}

/// Clang 19 moves a WMMA into the branch that uses its result, where the lanes that stay out give it no operands. It
/// leaves assembly where it stands.
constexpr const char* kPin = "\n  __asm(\"\" : \"+v\"(sums));";

std::string emit_product(const Call& applied, PortableEmitter& out) {
  const MatrixInstruction& instruction = instruction_of(applied.op->name, applied.args);
  require_feature(out.target(), instruction.feature,
                  fmt::format("{} on {}", instruction.shape, name_of(instruction.a)));
  const auto bytes = [&](DType dtype) {
    return instruction.operand_count() * bytes_of(dtype) / (instruction.is_scaled() && dtype == DType::UInt8 ? 2 : 1);
  };
  const std::string operand = operand_type(instruction, out);
  const std::string result =
      vector_type(out.type_name(instruction.accumulator()), instruction.accumulator_count(), out);
  const std::string body = fmt::format(R"({} x = 0, y = 0;
  {} sums;
  __builtin_memcpy(&x, a, {});
  __builtin_memcpy(&y, b, {});
  __builtin_memcpy(&sums, d, sizeof sums);
  sums = __builtin_amdgcn_{};{}
  __builtin_memcpy(d, &sums, sizeof sums);)",
                                       operand, result, bytes(instruction.a), bytes(instruction.b),
                                       builtin_call(instruction), instruction.is_wmma() ? kPin : "");
  std::string name = fmt::format("tl_{}_{}", applied.op->name, instruction.shape);
  if (bits_of(instruction.a) == 8) name += fmt::format("_{}_{}", name_of(instruction.a), name_of(instruction.b));
  const std::string parameters = "const void* a, const void* b, void* d";
  out.function("void", name, parameters + (instruction.is_scaled() ? ", int a_scale, int b_scale" : ""), body);
  std::vector<std::string> arguments;
  for (const Expr& arg : std::span(applied.args).subspan(1)) arguments.push_back(out.expr(arg));
  return fmt::format("{}({})", name, comma_separated(arguments));
}

template <const char* Name>
Intrinsic product(const char* feature, size_t scales = 0) {
  std::vector args{ArgUse::Value, ArgUse::Reads, ArgUse::Reads, ArgUse::Updates};
  args.resize(args.size() + scales, ArgUse::Value);
  return {make_op(Name, Effect::Memory, args, check_product<Name>, model_product<Name>), feature, emit_product};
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

template <Family Kind>
void model_store(Machine& machine) {
  const auto is_square_of_16 = [](const MatrixInstruction& each) { return each.family == Kind && each.size == 16; };
  const MatrixInstruction& product = *std::ranges::find_if(matrix_instructions(), is_square_of_16);
  require_warp_of(machine, product.lanes(), "a store of a matrix");
  const int size = bytes_of(machine.element_type(0));
  for (const int lane : machine.lanes()) {
    for (int reg = 0; reg < product.accumulator_count(); ++reg) {
      const auto [row, column] = product.result_place(lane, reg);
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

template <Family Kind>
Intrinsic store(const char* name, const char* feature) {
  return {make_op(name, Effect::Memory, {ArgUse::Writes, ArgUse::Reads, ArgUse::Value}, check_store, model_store<Kind>),
          feature, emit_store};
}

}  // namespace

std::vector<Intrinsic> matrix_intrinsics() {
  return {product<kMfma>("mfma"), product<kWmma>("wmma"), product<kScaled>("cdna4", 2),
          store<Family::Cdna>("tvm_mfma_store", "mfma"), store<Family::Rdna3>("tvm_rdna_wmma_store", "wmma3")};
}

}  // namespace tilec::rocm
