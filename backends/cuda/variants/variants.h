#pragma once

#include "tilec/dispatch/dispatcher.h"

namespace tilec::cuda {

inline constexpr const char* kTmaAddVariant = "cuda.tma-add";

void add_mma_gemm(Dispatcher& table);
void add_wgmma_gemm(Dispatcher& table);
void add_tcgen05_gemm(Dispatcher& table);
void add_tensor_memory_copy(Dispatcher& table);
void add_cp_async_copy(Dispatcher& table);
/// The `issue_gather` of the cp.async queue.
Stmt issue_gather(const Parallel& loop, const Site& site);
void add_tma_copies(Dispatcher& table);
/// The instructions for a tma_gather4 or a tma_scatter4.
Stmt copy_four_rows(const Call& applied, const Site& site);
/// ldmatrix and stmatrix.
void add_matrix_copies(Dispatcher& table);
void add_matrix_transpose(Dispatcher& table);
void add_redux_reduce(Dispatcher& table);
void add_packed_reduce(Dispatcher& table);
void add_paired_lanes(Dispatcher& table);
void add_float4_conversions(Dispatcher& table);

}  // namespace tilec::cuda
