// tcgen05.mma. Its model reads the descriptors by the tables of the PTX ISA, and shares nothing with what writes them.

#include <cstring>

#include "backends/cuda/ops/intrinsics.h"
#include "backends/cuda/ops/matrix_model.h"
#include "backends/cuda/ops/tensor_memory.h"
#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

// tcgen05_product starts d = a @ b (+ d) for 32 bytes of depth, and tcgen05_scaled_product does so with block scales.
// The descriptor of an operand in shared memory lacks its start, which the operand's Address gives.
enum ProductArgument : uint8_t {
  kTileD,
  kTileA,
  kTileB,
  kAddressOfD,
  kOperandA,  ///< a descriptor of 64 bits, or an address of 32 in tensor memory
  kOperandB,
  kInstruction,
  kAddsToD,
  kKind,
  kBlocks,
  kScalesOfA,
  kScalesOfB,
  kAddressOfScalesOfA,
  kAddressOfScalesOfB,
};

constexpr int kDepthBytes = 32;

/// What an instruction descriptor says.
struct Instruction {
  DType a = DType::Void;
  DType b = DType::Void;
  DType d = DType::Float32;
  bool transposes_a;
  bool transposes_b;
  int m;
  int n;
  int scale_block = 0;  ///< the elements along the depth that share a scale; 0 without scales
  DType scale = DType::Void;
  int scale_byte_of_a = 0;
  int scale_byte_of_b = 0;

  Instruction(Machine& machine, std::string_view kind, uint64_t bits, int64_t blocks) {
    using enum DType;
    const auto field = [&](int low, int size) { return static_cast<int>(bits >> low & ((1U << size) - 1)); };
    std::array<DType, 8> types{};
    if (kind == "f16") types = {Float16, BFloat16};
    if (kind == "tf32") types = {Void, Void, Float32};
    if (kind == "i8") types = {UInt8, Int8};
    if (kind == "f8f6f4" || kind.starts_with("mxf8f6f4")) types = {Float8E4M3, Float8E5M2};
    if (kind.starts_with("mxf4")) types = {Void, Float4E2M1};
    a = types[field(7, 3)];
    b = types[field(10, 3)];
    transposes_a = field(15, 1) != 0;
    transposes_b = field(16, 1) != 0;
    n = field(17, 6) << 3;
    // Sparsity, saturation, negation, shifts and a depth of 96 are not modelled, so their bits count as reserved.
    bool is_valid = a != Void && b != Void && field(0, 4) == 0 && field(6, 1) == 0 && field(13, 2) == 0;
    if (kind.starts_with("mx")) {
      m = field(27, 2) << 7;
      scale_block = kind.ends_with("block16") ? 16 : 32;
      scale = field(23, 1) != 0 ? Float8E8M0 : Float8E4M3;
      scale_byte_of_a = field(29, 2);
      scale_byte_of_b = field(4, 2);
      const int scales = depth() / scale_block;
      is_valid = is_valid && field(24, 3) == 0 && field(31, 1) == 0 && (scale == Float8E8M0 || scale_block == 16) &&
                 scale_byte_of_a % scales == 0 && scale_byte_of_b % scales == 0;
    } else {
      m = field(24, 5) << 4;
      d = kind == "i8" ? Int32 : Float32;
      is_valid = is_valid && field(4, 2) == (kind == "i8" ? 2 : 1) && field(23, 1) == 0 && field(29, 3) == 0;
    }
    const bool can_transpose = bits_of(a) == 8 || bits_of(a) == 16;
    const bool has_shape = blocks == 2 ? m == 256 && n % 16 == 0 : m == 64 || m == 128;
    if (!is_valid || !has_shape || n < 8 || n > 256 || ((transposes_a || transposes_b) && !can_transpose))
      machine.fault(fmt::format("{:#x} is not a valid instruction descriptor for the kind {}", bits, kind));
  }

  int depth() const { return is_four_bit(a) ? 2 * kDepthBytes : kDepthBytes / bytes_of(a); }
};

/// One block's part of one instruction.
class Product {
 public:
  Product(Machine& machine, int thread)
      : machine_(machine),
        thread_(thread),
        ranks_(ranks_of(machine, bits_of_arg(kBlocks) == 2 ? 2 : 1)),
        instruction_(machine, machine.text(kKind), bits_of_arg(kInstruction), std::ssize(ranks_)),
        rows_(instruction_.m / static_cast<int>(ranks_.size())) {}

  void run() {
    machine_.issue_in_order(thread_);
    Matrix b{instruction_.n, instruction_.depth()};
    const int share = b.rows / static_cast<int>(ranks_.size());
    for (size_t block = 0; block < ranks_.size(); ++block) {
      const Matrix part = read_shared(kTileB, ranks_[block], share, instruction_.b, instruction_.transposes_b);
      std::ranges::copy(part.values, &b.at(static_cast<int>(block) * share, 0));
    }
    for (const int rank : ranks_) {
      const bool is_shared = machine_.value(kOperandA, thread_).dtype == DType::UInt64;
      Matrix a = is_shared ? read_shared(kTileA, rank, rows_, instruction_.a, instruction_.transposes_a) : read_a(rank);
      for (int row = 0; row < rows_ && instruction_.scale_block != 0; ++row) scale(a, row, kScalesOfA, rank, row / 32);
      for (int quarter = 0; quarter < 4; ++quarter) multiply(a, b, rank, quarter);
    }
  }

 private:
  uint64_t bits_of_arg(int arg) const { return machine_.value(arg, thread_).bits; }

  /// With 64 rows, each quarter of the lanes has 16 of them.
  int lane_of(int row) const { return row / (rows_ / 4) * 32 + row % (rows_ / 4); }

  Matrix read_shared(int arg, int rank, int lines, DType dtype, bool is_mn_major) const {
    const SharedMatrix source(machine_, machine_.pointer(arg, thread_).in_block(rank),
                              bits_of_arg(arg - kTileA + kOperandA));
    const int per_chunk = 128 / bits_of(dtype);
    Matrix operand{lines, instruction_.depth()};
    std::vector<double> chunk(per_chunk);
    for (int row = 0; row < (is_mn_major ? operand.columns : lines); ++row) {
      for (int first = 0; first < (is_mn_major ? lines : operand.columns); first += per_chunk) {
        read_operands(machine_, thread_, source.chunk(row, first * bits_of(dtype) / 8, !is_mn_major), dtype, per_chunk,
                      chunk.data());
        for (int i = 0; i < per_chunk && (!is_mn_major || first + i < lines); ++i)
          (is_mn_major ? operand.at(first + i, row) : operand.at(row, first + i)) = chunk[i];
      }
    }
    return operand;
  }

  Matrix read_a(int rank) const {
    if (instruction_.transposes_a) machine_.fault("an operand in tensor memory cannot be transposed");
    const int per_cell = 32 / bits_of(instruction_.a);
    Matrix a{rows_, instruction_.depth()};
    for (int row = 0; row < rows_; ++row) {
      for (int k = 0; k < a.columns; k += per_cell) {
        const Pointer cell = tensor_cell(machine_, kTileA, rank, bits_of_arg(kOperandA), lane_of(row), k / per_cell);
        read_operands(machine_, thread_, cell, instruction_.a, per_cell, &a.at(row, k));
      }
    }
    return a;
  }

  /// Each quarter of the lanes has its own copy of the scales: 32 lines to a column.
  void scale(Matrix& operand, int line, int arg, int rank, int quarter) const {
    const uint64_t address = bits_of_arg(arg - kScalesOfA + kAddressOfScalesOfA);
    const Pointer cell = tensor_cell(machine_, arg, rank, address, quarter * 32 + line % 32, line / 32);
    const int first = arg == kScalesOfA ? instruction_.scale_byte_of_a : instruction_.scale_byte_of_b;
    for (int k = 0; k < operand.columns; k += instruction_.scale_block) {
      const double factor =
          read_scale(machine_, thread_, cell + (first + k / instruction_.scale_block), instruction_.scale);
      for (int i = 0; i < instruction_.scale_block; ++i) operand.at(line, k + i) *= factor;
    }
  }

  void multiply(const Matrix& a, Matrix b, int rank, int quarter) const {
    const int count = rows_ / 4;
    std::vector<uint32_t> cells(count);
    for (int column = 0; column < b.rows; ++column) {
      if (instruction_.scale_block != 0) scale(b, column, kScalesOfB, rank, quarter);
      const Pointer first = tensor_cell(machine_, kTileD, rank, bits_of_arg(kAddressOfD), quarter * 32, column);
      std::ranges::fill(cells, 0);
      if (bits_of_arg(kAddsToD) != 0) machine_.read(thread_, first, std::as_writable_bytes(std::span(cells)));
      for (int i = 0; i < count; ++i)
        cells[i] = add_product({instruction_.d, cells[i]}, a, quarter * count + i, b, column).bits;
      machine_.write(thread_, first, std::as_bytes(std::span(cells)));
    }
  }

  Machine& machine_;
  int thread_;
  std::vector<int> ranks_;
  Instruction instruction_;
  int rows_;  ///< in each block
};

void model_product(Machine& machine) {
  for (const int thread : machine.lanes()) Product(machine, thread).run();
}

std::string emit_product(const Call& applied, CEmitter& out) {
  const bool is_scaled = applied.args.size() > kScalesOfA;
  const bool a_is_shared = applied.args[kOperandA].dtype() == DType::UInt64;
  const std::string form =
      fmt::format("cta_group::{}.kind::{}", immediate(applied, kBlocks), applied.args[kKind].as<StringImm>()->value);
  const std::string body = fmt::format(
      "asm volatile(\"{{ .reg .pred p; setp.ne.b32 p, %4, 0; tcgen05.mma.{} [%0], {}, %2, %3, {}p; }}\"\n      :: "
      "\"r\"(d), \"{}\"(a), \"l\"(b), \"r\"(instruction), \"r\"(accumulate){} : \"memory\");",
      form, a_is_shared ? "%1" : "[%1]", is_scaled ? "[%5], [%6], " : "", a_is_shared ? 'l' : 'r',
      is_scaled ? R"(, "r"(a_scales), "r"(b_scales))" : "");
  std::string name = fmt::format("tl_tcgen05_mma_{}_{}_{}", a_is_shared ? "ss" : "ts", immediate(applied, kBlocks),
                                 applied.args[kKind].as<StringImm>()->value);
  std::ranges::replace(name, '.', '_');
  device_function(
      out, "void", name,
      fmt::format("unsigned d, unsigned{} a, unsigned long long b, unsigned instruction, int accumulate{}",
                  a_is_shared ? " long long" : "", is_scaled ? ", unsigned a_scales, unsigned b_scales" : ""),
      body);
  std::vector<std::string> args{
      out.expr(applied.args[kAddressOfD]),
      a_is_shared ? matrix_descriptor(applied, kTileA, kOperandA, out) : out.expr(applied.args[kOperandA]),
      matrix_descriptor(applied, kTileB, kOperandB, out), out.expr(applied.args[kInstruction]),
      out.expr(applied.args[kAddsToD])};
  for (size_t arg = kAddressOfScalesOfA; arg < applied.args.size(); ++arg) args.push_back(out.expr(applied.args[arg]));
  return fmt::format("{}({})", name, comma_separated(args));
}

/// The kind becomes part of the source, so it is one of those that the model knows.
DType has_known_kind(std::span<const Expr> args) {
  constexpr std::string_view kPlain[] = {"f16", "tf32", "i8", "f8f6f4"};
  constexpr std::string_view kScaled[] = {"mxf8f6f4.block_scale", "mxf4.block_scale.block32",
                                          "mxf4nvf4.block_scale.block16"};
  const std::span<const std::string_view> kinds =
      args.size() > kScalesOfA ? std::span<const std::string_view>(kScaled) : kPlain;
  const auto* kind = args[kKind].as<StringImm>();
  if (kind == nullptr || std::ranges::count(kinds, kind->value) == 0) throw error({}, "has no such kind");
  return DType::Void;
}

}  // namespace

std::vector<Intrinsic> tensor_product_intrinsics() {
  using enum ArgUse;
  Op plain = with_traits(effect_op("tcgen05_product", Effect::Issue, {Updates, Reads, Reads}, model_product),
                         {Trait::AsyncProxy, Trait::StartsProduct});
  plain.args.resize(kScalesOfA, Value);
  plain.result = has_known_kind;
  Op scaled = plain;
  scaled.name = "tcgen05_scaled_product";
  scaled.args.insert(scaled.args.end(), {Reads, Reads, Value, Value});
  return {{plain, "tensor memory", emit_product}, {scaled, "tensor memory", emit_product}};
}

}  // namespace tilec::cuda
