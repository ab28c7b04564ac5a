#include "backends/cuda/dialect.h"

#include "tilec/script/dialect.h"

namespace tilec::cuda {
namespace {

/// These can be built, printed and parsed, and no more.
constexpr const char* kInstructions[] = {"ptx_mma_block_scale", "ptx_wgmma_sp_ss",    "ptx_wgmma_sp_rs",
                                         "ptx_tcgen05_mma_ss",  "ptx_tcgen05_mma_ts", "ptx_tcgen05_mma_blockscaled_ss"};

constexpr const char* kReserved[] = {"mma_gemm_blockscaled",
                                     "wgmma_gemm_sp",
                                     "tcgen05_gemm_sp",
                                     "tma_gather4",
                                     "tma_scatter4",
                                     "clc_try_cancel",
                                     "clc_try_cancel_multicast",
                                     "clc_is_canceled",
                                     "clc_get_first_ctaid_x",
                                     "clc_get_first_ctaid_y",
                                     "clc_get_first_ctaid_z",
                                     "PersistentTileScheduler",
                                     "WSID",
                                     "WSPipeline",
                                     "WSRole",
                                     "WSSchedule",
                                     "WSScope",
                                     "WSSync",
                                     "annotate_ws_schedule",
                                     "ws_op"};

constexpr std::string_view kCommon =
#include "library/common.inc"
    ;
constexpr std::string_view kBlackwell =
#include "library/blackwell.inc"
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
  register_script_library("common", "cuda.common", kCommon);
  register_script_library("cuda", "cuda.blackwell", kBlackwell);
  register_script_library("cuda", "cuda.copies", kCopies);
  register_script_library("cuda", "cuda.emitters", kEmitters);
  register_script_library("cuda", "cuda.launches", kLaunches);
  register_script_library("cuda", "cuda.matrix", kMatrix);
  register_script_library("cuda", "cuda.random", kRandom);
  for (const char* name : kInstructions) register_opaque_instruction("cuda", name);
  for (const char* name : kReserved) reserve_script_name("cuda", name);
}

}  // namespace tilec::cuda
