#include "backends/rocm/dialect.h"

#include "tilec/script/dialect.h"

namespace tilec::rocm {
namespace {

constexpr const char* kInstructions[] = {"tvm_mfma",         "tvm_mfma_store", "tvm_rdna_wmma", "tvm_rdna_wmma_store",
                                         "ds_read_tr16_b64", "ds_read_tr8_b64"};

constexpr const char* kReserved[] = {
    "MatrixCoreIntrinEmitter", "MatrixCorePreshuffleIntrinEmitter", "WMMAIntrinEmitter", "make_mfma_swizzle_layout",
    "mfma_store_index_map",    "mfma_store_index_map_32x32",        "get_mma_micro_size"};

}  // namespace

void register_dialect() {
  for (const char* name : kInstructions) register_opaque_instruction("rocm", name);
  for (const char* name : kReserved) reserve_script_name("rocm", name);
  for (const char* name : {"mfma", "mfma_store", "rdna_wmma", "rdna_wmma_store"})
    register_script_alias("rocm", name, std::string("tvm_") + name);
}

}  // namespace tilec::rocm
