#include "backends/cpu/ops/block_transpose.h"

#include <bit>

#include "backends/cpu/ops/lines.h"
#include "passes/build.h"
#include "src/support/errors.h"

namespace tilec::cpu {
namespace {

constexpr int64_t kLargestSide = 16;

enum TransposeArgument : uint8_t { kDst, kSrc, kSide, kPaired, kDstStride, kSrcStride };

DType check_transpose(std::span<const Expr> args) {
  const int64_t side = constant_of(args[kSide]).value_or(0);
  if (side < 2 || side > kLargestSide || !std::has_single_bit<uint64_t>(side))
    throw error({}, "needs a side that is a power of two from 2 to {}", kLargestSide);
  const auto paired = constant_of(args[kPaired]);
  if (!paired || (*paired != 0 && type_at(args[kDst]) != DType::UInt32))
    throw error({}, "needs a constant for `paired`, and uint32 words for pairs");
  if (type_at(args[kDst]) == DType::Bool || type_at(args[kSrc]) == DType::Bool) throw error({}, "needs numbers");
  if (!is_int(args[kDstStride].dtype()) || !is_int(args[kSrcStride].dtype()))
    throw error({}, "needs strides that are integers");
  return DType::Void;
}

void model_transpose(Machine& machine) {
  const DType from = machine.element_type(kSrc);
  const DType to = machine.element_type(kDst);
  for (const int lane : machine.lanes()) {
    const auto number = [&](TransposeArgument which) { return machine.value(which, lane).as_int(); };
    const int64_t side = number(kSide);
    const bool paired = number(kPaired) != 0;
    for (int64_t row = 0; row < side; ++row) {
      const Pointer start = machine.pointer(kSrc, lane) + row * number(kSrcStride) * bytes_of(from);
      const std::vector<Scalar> line = read_line(machine, lane, start, from, paired ? 2 * side : side);
      const auto half = [&](int64_t n) { return line[n].cast(pair_type_of(from)).bits & 0xffff; };
      for (int64_t column = 0; column < side; ++column) {
        const uint64_t bits = paired ? half(2 * column) | half(2 * column + 1) << 16 : line[column].cast(to).bits;
        machine.write(lane, machine.pointer(kDst, lane) + (column * number(kDstStride) + row) * bytes_of(to),
                      std::as_bytes(std::span(&bits, 1)).first(bytes_of(to)));
      }
    }
  }
}

}  // namespace

std::optional<BlockTranspose> BlockTranspose::from(const Object& expr) {
  const Call* applied = as_call(expr, kName);
  if (applied == nullptr) return std::nullopt;
  const Exprs& args = applied->args;
  return BlockTranspose{args[kDst],       args[kSrc],      *constant_of(args[kSide]), constant_of(args[kPaired]) != 0,
                        args[kDstStride], args[kSrcStride]};
}

Stmt BlockTranspose::to_statement() const {
  return perform(kName, {dst, src, side, make_bool(paired), dst_stride, src_stride});
}

Op block_transpose_op() {
  std::vector<ArgUse> args = {ArgUse::Writes, ArgUse::Reads};
  args.resize(kSrcStride + 1, ArgUse::Value);
  return {.name = BlockTranspose::kName,
          .effect = Effect::Memory,
          .args = std::move(args),
          .result = check_transpose,
          .model = model_transpose};
}

}  // namespace tilec::cpu
