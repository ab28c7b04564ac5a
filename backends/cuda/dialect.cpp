#include "backends/cuda/dialect.h"

#include "src/support/errors.h"
#include "tilec/script/dialect.h"

namespace tilec::cuda {
namespace {

constexpr const char* kInstructions[] = {"ptx_mma",
                                         "ptx_mma_sp",
                                         "ptx_mma_block_scale",
                                         "mma_fill",
                                         "mma_store",
                                         "ptx_ldmatrix",
                                         "ptx_wgmma_ss",
                                         "ptx_wgmma_rs",
                                         "ptx_wgmma_sp_ss",
                                         "ptx_wgmma_sp_rs",
                                         "ptx_tcgen05_mma_ss",
                                         "ptx_tcgen05_mma_ts",
                                         "ptx_tcgen05_mma_blockscaled_ss",
                                         "ptx_cp_async_bulk",
                                         "ptx_wait_barrier",
                                         "ptx_fence_barrier_init"};

constexpr const char* kReserved[] = {
    // Launches and clusters.
    "ClusterKernel", "CUDASourceCodeKernel", "pdl_trigger", "pdl_sync", "cluster_arrive", "cluster_arrive_relaxed",
    "cluster_wait", "cluster_sync", "copy_cluster",
    // Copies, barriers and registers.
    "tma_copy", "tma_store_arrive", "tma_store_wait", "cp_async_barrier_noinc", "named_barrier_arrive", "inc_max_nreg",
    "dec_max_nreg",
    // Matrix units.
    "wgmma_gemm", "warpgroup_fence_operand", "TensorCoreIntrinEmitter", "WGMMATensorCoreIntrinEmitter",
    // Random numbers.
    "rng_init", "rng_rand", "rng_rand_float",
    // Blackwell.
    "alloc_tmem", "tcgen05_gemm", "tcgen05_gemm_blockscaled", "tcgen05_mma_arrive", "mma_gemm_blockscaled",
    "tma_gather4", "tma_scatter4", "clc_try_cancel", "clc_try_cancel_multicast", "clc_is_canceled",
    "clc_get_first_ctaid_x", "tcgen05_cp_warpx4", "tcgen05_sf_warp_transpose", "TCGEN05TensorCoreIntrinEmitter",
    "PersistentTileScheduler"};

Expr address_in(const ScriptArgument& argument) {
  if (argument.tile) return {Address{argument.tile->buffer(), argument.tile->region->mins}, Span()};
  if (argument.value.as<Address>() == nullptr) throw error({}, "T.ptx_cp_async copies between addresses in buffers");
  return argument.value;
}

/// A script gives T.ptx_cp_async a count of elements, while the op takes bytes.
ScriptArgument copy_elements(T::Builder& builder, const ScriptCall& call) {
  const std::vector<ScriptArgument>& given = call.positional;
  if (given.size() < 3 || given.size() > 4 || !given[2].value || !call.keywords.empty())
    throw error({}, "T.ptx_cp_async takes a destination, a source, a count and perhaps a condition, by position");
  const Expr destination = address_in(given[0]);
  const int64_t element_bytes = bytes_of(destination.as<Address>()->buffer->dtype);
  Exprs operands{destination, address_in(given[1]), given[2].value * element_bytes};
  if (given.size() == 4 && given[3].value) operands.push_back(given[3].value);
  return {builder.apply("ptx_cp_async", std::move(operands))};
}

}  // namespace

void register_dialect() {
  register_script_name("common", "ptx_cp_async", copy_elements);
  for (const char* name : kInstructions) register_opaque_instruction("cuda", name);
  for (const char* name : kReserved) reserve_script_name("cuda", name);
  for (const char* bits : {"32", "64", "128", "256"}) {
    for (const char* access : {"ldg", "stg", "lds", "sts"}) reserve_script_name("cuda", std::string(access) + bits);
  }
  register_script_alias("common", "barrier_arrive", "mbarrier_arrive");
  register_script_alias("common", "barrier_wait", "mbarrier_wait_parity");
  register_script_alias("cuda", "wgmma_mma", "wgmma_gemm");
  register_script_alias("cuda", "tcgen05_mma", "tcgen05_gemm");
  register_script_alias("cuda", "tcgen05_mma_blockscaled", "tcgen05_gemm_blockscaled");
}

}  // namespace tilec::cuda
