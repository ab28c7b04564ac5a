#include "backends/cuda/dialect.h"

#include "tilec/script/dialect.h"

namespace tilec::cuda {
namespace {

/// These can be built, printed and parsed, and no more.
constexpr const char* kInstructions[] = {"ptx_mma_block_scale", "ptx_wgmma_sp_ss",    "ptx_wgmma_sp_rs",
                                         "ptx_tcgen05_mma_ss",  "ptx_tcgen05_mma_ts", "ptx_tcgen05_mma_blockscaled_ss"};

constexpr const char* kReserved[] = {"make_blockscaled_gemm_layout",
                                     "tcgen05_gemm_sp",
                                     "tma_load_2sm",
                                     "alloc_tcgen05_instr_desc",
                                     "alloc_tcgen05_instruction_desc",
                                     "alloc_tcgen05_smem_desc",
                                     "initialize_tcgen05_descriptor",
                                     "TCGEN05DescriptorParams",
                                     "compute_umma_descriptor",
                                     "WGMMADescriptorParams",
                                     "compute_gmma_descriptor",
                                     "create_tma_descriptor",
                                     "get_ldmatrix_offset",
                                     "ptx_mma_sm70",
                                     "SparseTensorCoreIntrinEmitter",
                                     "WGSparseTensorCoreIntrinEmitter",
                                     "TensorCoreIntrinEmitterSM120",
                                     "TensorCoreIntrinEmitterWithLadderTransform",
                                     "WarpSpecializeFrame"};

constexpr std::string_view kCommon =
#include "library/common.inc"
    ;
constexpr std::string_view kBlackwell =
#include "library/blackwell.inc"
    ;
constexpr std::string_view kClusters =
#include "library/clusters.inc"
    ;
constexpr std::string_view kCopies =
#include "library/copies.inc"
    ;
constexpr std::string_view kEmitters =
#include "library/emitters.inc"
    ;
constexpr std::string_view kLaunches =
#include "library/launches.inc"
    ;
constexpr std::string_view kMatrix =
#include "library/matrix.inc"
    ;
constexpr std::string_view kRandom =
#include "library/random.inc"
    ;

}  // namespace

void register_dialect() {
  register_native_names();
  register_script_library("common", "cuda.common", kCommon);
  register_script_library("cuda", "cuda.blackwell", kBlackwell);
  register_script_library("cuda", "cuda.clusters", kClusters);
  register_script_library("cuda", "cuda.copies", kCopies);
  register_script_library("cuda", "cuda.emitters", kEmitters);
  register_script_library("cuda", "cuda.launches", kLaunches);
  register_script_library("cuda", "cuda.matrix", kMatrix);
  register_script_library("cuda", "cuda.random", kRandom);
  for (const char* name : kInstructions) register_opaque_instruction("cuda", name);
  for (const char* name : kReserved) reserve_script_name("cuda", name);
}

}  // namespace tilec::cuda
