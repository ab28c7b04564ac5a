#include "backends/cuda/ops/wgmma_descriptor.h"

#include <bit>

#include "src/support/errors.h"
#include "tilec/ir/operators.h"

namespace tilec::cuda {
namespace {

constexpr const char* kDescriptorOp = "wgmma_descriptor";
/// The hardware keeps a distance in units of 16 bytes, in 14 bits.
constexpr int64_t kDistanceUnit = 16;
constexpr int kDistanceBits = 14;

/// The interpreter's value of a descriptor.
struct PackedDescriptor {
  int32_t offset;
  uint32_t leading : kDistanceBits;
  uint32_t stride : kDistanceBits;
  uint32_t swizzle_width : 3;  ///< in bits, in those units
  uint32_t transposed : 1;
};

Scalar evaluate_descriptor(DType dtype, std::span<const Scalar> args) {
  const auto units = [&](int arg) { return static_cast<uint32_t>(args[arg].as_int() / kDistanceUnit); };
  const PackedDescriptor packed{static_cast<int32_t>(args[4].as_int()), units(2), units(3),
                                static_cast<uint32_t>(std::bit_width(units(1))), args[0].bits != 0 ? 1U : 0U};
  return {dtype, std::bit_cast<uint64_t>(packed)};
}

WgmmaDescriptor from_arguments(std::span<const Expr> args) {
  const auto bytes = [&](int arg) {
    const int64_t value = constant_of(args[arg]).value_or(-1);
    if (value < 0 || value % kDistanceUnit != 0 || value >= kDistanceUnit << kDistanceBits)
      throw error({}, "needs constant distances that are multiples of {} bytes, below 256 KB", kDistanceUnit);
    return value;
  };
  WgmmaDescriptor descriptor{constant_of(args[0]) != 0, bytes(1), bytes(2), bytes(3), args[4]};
  if (!constant_of(args[0]) || descriptor.swizzle > 128 || std::popcount(static_cast<uint64_t>(descriptor.swizzle)) > 1)
    throw error({}, "needs a constant transpose, and a swizzle of 0, 16, 32, 64 or 128 bytes");
  if (!is_int(descriptor.offset.dtype())) throw error({}, "needs an integer offset");
  return descriptor;
}

std::string refuse_lone_descriptor(const Call& /*applied*/, CEmitter& /*out*/) {
  throw error({}, "T.{} can stand only as an argument of T.wgmma_async", kDescriptorOp);
}

}  // namespace

Expr WgmmaDescriptor::as_expr() const {
  return call(kDescriptorOp, {make_bool(transposed), swizzle, leading, stride, offset});
}

WgmmaDescriptor WgmmaDescriptor::of(const Expr& expr) {
  const Call* described = as_call(expr, kDescriptorOp);
  if (described == nullptr) throw error({}, "needs a T.{} for each operand", kDescriptorOp);
  return from_arguments(described->args);
}

WgmmaDescriptor WgmmaDescriptor::of(Scalar value) {
  const auto packed = std::bit_cast<PackedDescriptor>(value.bits);
  return {packed.transposed != 0, (1 << packed.swizzle_width >> 1) * kDistanceUnit, packed.leading * kDistanceUnit,
          packed.stride * kDistanceUnit, packed.offset};
}

Intrinsic wgmma_descriptor_intrinsic() {
  const auto result = [](std::span<const Expr> args) {
    from_arguments(args);
    return DType::UInt64;
  };
  return {{.name = kDescriptorOp,
           .dialect = "cuda",
           .args = std::vector(5, ArgUse::Value),
           .result = result,
           .evaluate = evaluate_descriptor,
           .traits = {Trait::Describes}},
          "wgmma",
          refuse_lone_descriptor};
}

}  // namespace tilec::cuda
