#pragma once

namespace tilec::testing {

/// Where a pass of the planted-bugs plug-in goes, and on what it shows.
struct PlantedBug {
  const char* name;
  const char* after;
  const char* target;
  const char* file;
  const char* defines;
};

inline constexpr const char* kMatmul = "docs/examples/matmul.py";
inline constexpr const char* kRaggedGemm = "M=72 N=72 K=200 block_M=64 block_N=64";
inline constexpr const char* kAttention = "docs/examples/attention.py";
inline constexpr const char* kSmallAttention = "batch=1 heads=1 length=128 dim=32 block_M=64 block_N=64 threads=128";

inline constexpr PlantedBug kPlantedBugs[] = {
    {"CopyFromNextColumn", "Simplify", "cuda:sm_80", kAttention, kSmallAttention},
    {"ForgetOldSum", "StageOperands", "cuda:sm_80", kAttention, kSmallAttention},
    {"StopLoopEarly", "Simplify", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"DoubleAtomics", "LowerTileOps", "cuda:sm_80", "tests/kernels/tier1/dot_product.py", "N=500 blocks=2"},
    {"DropAsyncWait", "LowerTileOps", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"ShuffleWrongLane", "LowerTileOps", "cuda:sm_80", kAttention, kSmallAttention},
    {"DropStoreGuards", "GuardAccesses", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"MisalignWideLoads", "VectorizeLoops", "cuda:sm_80", "tests/kernels/tier1/vector_add.py", "N=1024 block=512"},
    {"ReadWithoutSwizzle", "FlattenBuffers", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"OverlapArenaSlots", "PlanSharedMemory", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"DropBarriers", "MarkSynced", "cuda:sm_80", kMatmul, kRaggedGemm},
    {"DropProxyFences", "MarkSynced", "cuda:sm_90a", kMatmul, kRaggedGemm},
    {"DropGemmWaits", "MarkSynced", "cuda:sm_90a", kMatmul, kRaggedGemm},
    {"DropReleases", "MarkSynced", "cuda:sm_90a", kMatmul, kRaggedGemm},
    {"UseUndefinedVariable", "Simplify", "cuda:sm_80", kMatmul, kRaggedGemm},
};

}  // namespace tilec::testing
