#pragma once

#include <string>
#include <vector>

#include "backends/common/c_emitter.h"
#include "tilec/ir/machine.h"
#include "tilec/ir/op.h"

namespace tilec::cuda {

/// An instruction: the op with its model, and how it is written in CUDA.
struct Intrinsic {
  Op op;
  /// The target feature that it needs, or empty.
  std::string feature;
  /// Null for a tensor copy, which also needs its map, and for an op that a pass turns into others.
  std::string (*emit)(const Call& applied, CEmitter& out) = nullptr;
};

inline constexpr std::string_view kTensorStoreQueue = "bulk store";

std::vector<Intrinsic> warp_matrix_intrinsics();
std::vector<Intrinsic> warpgroup_matrix_intrinsics();
std::vector<Intrinsic> async_copy_intrinsics();
std::vector<Intrinsic> tensor_copy_intrinsics();
std::vector<Intrinsic> mbarrier_intrinsics();
std::vector<Intrinsic> conversion_intrinsics();
std::vector<Intrinsic> half_arithmetic_intrinsics();
std::vector<Intrinsic> grid_intrinsics();
std::vector<Intrinsic> thread_intrinsics();
std::vector<Intrinsic> tensor_memory_intrinsics();
std::vector<Intrinsic> tensor_product_intrinsics();
std::vector<Intrinsic> tile_level_intrinsics();

/// All of the above.
const std::vector<Intrinsic>& all_intrinsics();

/// Null for an op that is none of them.
const Intrinsic* intrinsic_of(const Op& op);

/// An op that is called for its effect.
Op effect_op(std::string name, Effect effect, std::vector<ArgUse> args, void (*model)(Machine&));

/// The same op, marked as keeping within 16 aligned bytes.
inline Op narrow_op(Op op) {
  op.is_narrow = true;
  return op;
}
/// The model of what only steers the hardware's or the toolchain's scheduling.
inline void model_nothing(Machine& /*machine*/) {}

/// An argument that is the same in all lanes.
inline int64_t int_arg(const Machine& machine, int arg) { return machine.value(arg, machine.lanes().front()).as_int(); }
/// An argument that the instruction takes as an immediate. Throws a Diagnostic if it is not a constant.
int64_t immediate(const Call& applied, size_t arg);
/// The element type of an Address argument.
inline DType element_type(const Call& applied, size_t arg) { return applied.args[arg].as<Address>()->buffer->dtype; }

/// The statement for PTX without operands, which no access to memory may pass.
std::string instruction(std::string_view text);

/// The spelling of the common op of that name.
std::string vector_atomic_add(const Call& applied, CEmitter& out);

/// PTX's name for a type, as an operand of a matrix instruction.
std::string ptx_type(DType dtype);
/// The 32-bit shared-memory address of an Address.
std::string shared_address(const Expr& place, CEmitter& out);
/// A descriptor for tcgen05, of the Address argument `start` and the constant argument with its other `fields`.
std::string matrix_descriptor(const Call& applied, size_t start, size_t fields, CEmitter& out);
/// Defines an inline function with that body, and returns its name.
std::string device_function(CEmitter& out, const std::string& result, const std::string& name,
                            const std::string& parameters, const std::string& body);
/// "%first, %first+1, ..." for inline assembly.
std::string placeholders(int first, int count);
/// `"<constraint>"(array[0]), ...` for inline assembly.
std::string array_operands(std::string_view constraint, std::string_view array, int count);

}  // namespace tilec::cuda
