#include "backends/metal/dialect.h"

#include "backends/common/script_arguments.h"
#include "backends/metal/simdgroup.h"
#include "src/support/errors.h"

namespace tilec::metal {
namespace {

constexpr const char* kUnlowered[] = {"cooperative_tensor_fill", "cooperative_tensor_load", "cooperative_tensor_store",
                                      "cooperative_tensor_multiply_accumulate"};

/// A script names a matrix by an array and its number in it.
Expr matrix_at(const NamedArguments& args, const std::string& array, const std::string& index) {
  return args.element_of(array, args.value(index) * kElementsPerLane);
}

void require_eight_by_eight(const NamedArguments& args) {
  for (const char* side : {"col", "row"}) {
    if (args.has(side) && constant_of(args.value(side)) != 8) throw error({}, "a SIMD-group matrix is 8 x 8");
  }
}

ScriptArgument fill(T::Builder& builder, const ScriptCall& call) {
  const NamedArguments args("make_filled_simdgroup_matrix", "d index value col row", call, builder);
  require_eight_by_eight(args);
  const Expr matrix = matrix_at(args, "d", "index");
  return {builder.apply("make_filled_simdgroup_matrix",
                        {matrix, cast(matrix.as<Address>()->buffer->dtype, args.value("value"))})};
}

ScriptArgument transfer(const std::string& op, T::Builder& builder, const ScriptCall& call) {
  const NamedArguments args(op, "d index ptr stride col row transpose_matrix", call, builder);
  require_eight_by_eight(args);
  const Expr transposed =
      args.has("transpose_matrix") ? cast(DType::Bool, args.value("transpose_matrix")) : make_bool(false);
  return {builder.apply(op, {matrix_at(args, "d", "index"), args.place("ptr"), args.value("stride"), transposed})};
}

ScriptArgument multiply(T::Builder& builder, const ScriptCall& call) {
  const NamedArguments args("simdgroup_multiply_accumulate", "d index_d a index_a b index_b c index_c", call, builder);
  Exprs matrices;
  for (const std::string name : {"d", "a", "b", "c"}) matrices.push_back(matrix_at(args, name, "index_" + name));
  return {builder.apply("simdgroup_multiply_accumulate", std::move(matrices))};
}

}  // namespace

void register_dialect() {
  register_script_name("metal", "make_filled_simdgroup_matrix", fill);
  for (const std::string op : {"simdgroup_load", "simdgroup_store"})
    register_script_name("metal", op, std::bind_front(transfer, op));
  register_script_name("metal", "simdgroup_multiply_accumulate", multiply);
  for (const char* name : kUnlowered) register_opaque_instruction("metal", name);
}

}  // namespace tilec::metal
