#pragma once

#include "backends/common/portable_emitter.h"
#include "tilec/ir/op.h"

namespace tilec::rocm {

/// An instruction: the op with its model, and how it is written in HIP.
struct Intrinsic {
  Op op;
  std::string feature;  ///< that the target must have; empty for none
  std::string (*emit)(const Call& applied, PortableEmitter& out);
};

std::vector<Intrinsic> matrix_intrinsics();
/// Those and the rest.
const std::vector<Intrinsic>& all_intrinsics();

inline const Buffer& buffer_in(const Expr& place) { return place.as<Address>()->buffer; }

Op make_op(const char* name, Effect effect, std::vector<ArgUse> args, DType (*result)(std::span<const Expr>),
           void (*model)(Machine&));

/// The name of a vector of `count` elements, whose type is spelled `element`.
std::string vector_type(const std::string& element, int64_t count, PortableEmitter& out);

}  // namespace tilec::rocm
