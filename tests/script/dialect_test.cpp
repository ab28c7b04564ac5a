#include "tilec/script/dialect.h"

#include "tests/script/script_fixture.h"
#include "tilec/driver/compile.h"
#include "tilec/ir/op.h"
#include "tilec/ir/rewrite.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsSupersetOf;
using ::testing::Not;
using Names = std::vector<std::string>;

constexpr const char* kModules = R"(import tilelang.language.common as common
from tilelang.cpu import language as cpu
from tilelang.cuda import language as cuda
from tilelang.metal import language as metal
from tilelang.rocm import language as rocm
from tilelang.webgpu import language as webgpu
)";

Names words(std::string_view text) {
  Names names;
  while (!text.empty()) {
    names.emplace_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(names.back().size() + 1, text.size()));
  }
  return names;
}

Names instructions_of(const std::string& vendor) {
  if (vendor == "rocm")
    return words("tvm_mfma tvm_mfma_store tvm_rdna_wmma tvm_rdna_wmma_store ds_read_tr16_b64 ds_read_tr8_b64");
  if (vendor == "metal") {
    return words(
        "make_filled_simdgroup_matrix simdgroup_load simdgroup_store simdgroup_multiply_accumulate "
        "cooperative_tensor_fill cooperative_tensor_load cooperative_tensor_store "
        "cooperative_tensor_multiply_accumulate");
  }
  return words(
      "ptx_mma ptx_mma_sp ptx_mma_block_scale mma_fill mma_store ptx_ldmatrix ptx_wgmma_ss ptx_wgmma_rs "
      "ptx_wgmma_sp_ss ptx_wgmma_sp_rs ptx_tcgen05_mma_ss ptx_tcgen05_mma_ts ptx_tcgen05_mma_blockscaled_ss "
      "ptx_cp_async_bulk ptx_wait_barrier ptx_fence_barrier_init");
}

Names names_of(const std::string& vendor) {
  Names names = instructions_of(vendor);
  if (vendor == "metal") return names;
  const Names others = words(
      vendor == "rocm" ? "mfma mfma_store rdna_wmma rdna_wmma_store MatrixCoreIntrinEmitter WMMAIntrinEmitter "
                         "MatrixCorePreshuffleIntrinEmitter make_mfma_swizzle_layout"
                       : "ClusterKernel CUDASourceCodeKernel pdl_trigger pdl_sync rng_init cluster_sync tma_copy ws "
                         "print device_assert wgmma_mma tcgen05_mma ldg128 sts32 TensorCoreIntrinEmitter "
                         "WGMMATensorCoreIntrinEmitter TCGEN05TensorCoreIntrinEmitter");
  names.insert(names.end(), others.begin(), others.end());
  return names;
}

std::string outcome(const std::string& body) { return refusal(kernel_file(body, kModules)); }

/// Whether a compile-time condition is true in a script.
::testing::AssertionResult holds(const std::string& condition) {
  const std::string report = outcome("assert " + condition + "\nOut[0] = 1");
  return report == "(accepted)" ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << report;
}

std::string emission_refusal(const Module& module, const std::string& target) {
  try {
    emit_source(module, {.target = target});
  } catch (const Diagnostic& failure) {
    return failure.what();
  }
  return "(emitted)";
}

class Dialect : public ::testing::Test {
 protected:
  void SetUp() override { initialize(); }
};

TEST_F(Dialect, TheDefaultIsCuda) {
  EXPECT_TRUE(holds("T.__tilelang_dialect__ == 'cuda' and T.__all__ == cuda.__all__"));
  EXPECT_TRUE(holds("all(getattr(T, name) is getattr(cuda, name) for name in T.__all__)"));
  EXPECT_TRUE(holds("T.GemmWarpPolicy.FullRow == 1 and cuda.GemmWarpPolicy.FullCol == 2"));
  EXPECT_FALSE(holds("T.wgmma_gemm is T.tcgen05_gemm"));
}

TEST_F(Dialect, EachKnowsItsNameAndSharesTheCommonObjects) {
  for (const std::string& name : words("common cpu cuda metal rocm webgpu")) {
    EXPECT_THAT(dialects(), Contains(name));
    EXPECT_TRUE(holds(name + ".__tilelang_dialect__ == '" + name + "'"));
    EXPECT_TRUE(holds("all(getattr(" + name + ", name) is getattr(common, name) for name in common.__all__)"));
  }
}

TEST_F(Dialect, CommonHoldsTheSharedLowLevelNames) {
  EXPECT_THAT(dialect_names("common"),
              IsSupersetOf(words("__log alloc_barrier mbarrier_arrive mbarrier_wait_parity barrier_wait async_copy "
                                 "gemm_sp ballot sync_grid ptx_cp_async ptx_cp_async_barrier ptx_commit_group "
                                 "ptx_wait_group ptx_arrive_barrier ptx_arrive_barrier_expect_tx "
                                 "ptx_init_barrier_thread_count")));
}

TEST_F(Dialect, CpuAndWebgpuAddNothing) {
  EXPECT_EQ(dialect_names("cpu"), dialect_names("common"));
  EXPECT_EQ(dialect_names("webgpu"), dialect_names("common"));
}

TEST_F(Dialect, AliasesAreTheSameObjects) {
  EXPECT_TRUE(holds("T.wgmma_mma is T.wgmma_gemm and T.tcgen05_mma is T.tcgen05_gemm"));
  EXPECT_TRUE(holds("T.tcgen05_mma_blockscaled is T.tcgen05_gemm_blockscaled"));
  EXPECT_TRUE(holds("rocm.mfma is rocm.tvm_mfma and rocm.mfma_store is rocm.tvm_mfma_store"));
  EXPECT_TRUE(holds("rocm.rdna_wmma is rocm.tvm_rdna_wmma and rocm.rdna_wmma_store is rocm.tvm_rdna_wmma_store"));
}

TEST_F(Dialect, AVendorsNamesAreInItsDialectAlone) {
  for (const std::string& vendor : words("cuda rocm metal")) {
    EXPECT_THAT(dialect_names(vendor), IsSupersetOf(names_of(vendor)));
    for (const std::string& other : dialects()) {
      if (other == vendor) continue;
      const Names visible = dialect_names(other);
      for (const std::string& name : names_of(vendor)) EXPECT_THAT(visible, Not(Contains(name))) << other;
    }
  }
}

TEST_F(Dialect, ANameOfAnotherDialectSaysWhereItLives) {
  for (const std::string& vendor : words("cuda rocm metal")) {
    for (const std::string& name : names_of(vendor)) {
      EXPECT_THAT(outcome("cpu." + name + "()"), HasSubstr("belongs to the " + vendor + " dialect"));
    }
  }
  EXPECT_TRUE(holds("hasattr(rocm, 'mfma') and not hasattr(T, 'mfma')"));
}

TEST_F(Dialect, OnlyTheSharedPtxSpellingsAreCommonOps) {
  const Names shared = words("ptx_cp_async ptx_commit_group ptx_wait_group");
  for (const Op* op : all_ops()) {
    if (op->name.starts_with("ptx_") && op->dialect != "cuda") {
      EXPECT_THAT(shared, Contains(op->name));
    }
  }
}

TEST_F(Dialect, InstructionsAreOpsOfTheirVendorThatPrintAndParse) {
  for (const std::string& vendor : words("cuda rocm metal")) {
    for (const std::string& name : instructions_of(vendor)) {
      if (find_op(name) == nullptr) continue;  // it is made of other ops
      EXPECT_EQ(find_op(name)->dialect, vendor);
      if (find_op(name)->effect != Effect::Opaque) continue;  // its back end's tests give it arguments that it takes
      std::string body = "r = T.alloc_local((4,), 'float32')\n" + vendor;
      body += "." + name + "('row', r.data, r, tx)";
      const std::string text = to_script(load_source(kernel_file(body, kModules)).module);
      EXPECT_THAT(text, HasSubstr("T." + name + "("));
      EXPECT_EQ(to_script(load_source(text).module), text);
    }
  }
}

TEST_F(Dialect, AnInstructionWithoutALoweringIsRefusedWhenEmitted) {
  for (const std::string& use : words("metal.cooperative_tensor_load(r,tx) T.ptx_wgmma_sp_ss(r.data,0)")) {
    const std::string text = kernel_file("r = T.alloc_local((4,), 'float32')\n" + use, kModules);
    const Module module = load_source(text, {}, "k.py").module;
    EXPECT_THAT(emission_refusal(module, "cuda:sm_80"), AllOf(HasSubstr("not supported yet"), HasSubstr("k.py:15")));
    EXPECT_THAT(emission_refusal(module, "cpu"), AllOf(HasSubstr("cannot run on the CPU"), HasSubstr("k.py:15")));
  }
}

TEST_F(Dialect, AReservedNameIsRefusedAtItsLine) {
  for (const char* use :
       {"T.tma_load_2sm(A, Out)", "tiles = T.BaseTileScheduler()", "Out[0] = common.call_packed(tx)"}) {
    EXPECT_THAT(outcome(use), AllOf(HasSubstr("is not supported yet"), HasSubstr("k.py:14"))) << use;
  }
}

TEST_F(Dialect, AMistakeInALibraryNameIsPlacedAtTheUsersCall) {
  const std::pair<const char*, const char*> mistakes[] = {
      {"T.barrier_wait(A[0], 0)", "made by T.alloc_barrier"},
      {"T.barrier_wait(3, 0)", "a buffer, a region or an element"},
      {"T.alloc_barrier([1, 0])", "an arrival count"},
      {"T.set_max_nreg(100, 1)", "a multiple of 8"},
      {"T.tma_copy(A, T.alloc_shared(A.shape, A.dtype))", "needs the barrier"},
      {"Out[0] = T.rng_rand()", "T.rng_init must come first"},
      {"Out[0] = T.atomic_load(A[0], 'release')", "the memory order"},
      {"Out[0] = T.ieee_add(1.0, T.float32(tx), 'up')", "the rounding mode"},
      {"for k in T.Pipelined(4, order=[0, 0], stage=[0, 1]): pass", "two statements have place 0"},
  };
  for (const auto& [use, words] : mistakes) {
    EXPECT_THAT(outcome(use), AllOf(HasSubstr(words), HasSubstr("k.py:14"))) << use;
  }
}

TEST_F(Dialect, AnAsynchronousCopyCountsElements) {
  const char* body = R"(S = T.alloc_shared((128,), 'int32')
T.fill(S, 0)
T.sync_threads()
if tx == 0:
  T.ptx_cp_async(T.access_ptr(S[0], 'w', 4), T.access_ptr(A[4], 'r', 4), 4)
  T.ptx_commit_group()
  T.ptx_wait_group(0)
  for i in T.serial(5): Out[i] = S[i])";
  EXPECT_THAT(run_file(kernel_file(body), 5), ::testing::ElementsAre(4, 5, 6, 7, 0));
}

TEST_F(Dialect, UnsupportedTypesSaySo) {
  EXPECT_THAT(outcome("T.alloc_reducer((8,), T.float16x2)"), HasSubstr("the dtype of a scalar, not float16x2"));
  EXPECT_THAT(outcome("Out[0] = T.add2(tx, tx)"), HasSubstr("not on int32 and int32"));
  EXPECT_THAT(refusal(std::string(kImports) + "@T.prim_func\ndef main(A: T.ptr): pass"),
              HasSubstr("the pointer 'A' needs a T.make_tensor"));
}

TEST(Casts, OptionsAreChecked) {
  EXPECT_THAT(outcome("Out[0] = T.cast(A[0], 'float16', round='up')"), HasSubstr("not 'up'"));
  EXPECT_THAT(outcome("Out[0] = T.cast(A[0], 'float16', round='rs')"), HasSubstr("rbits"));
  EXPECT_THAT(outcome("Out[0] = T.cast(A[0], 'float16', rbits=1)"), HasSubstr("rbits"));
  EXPECT_THAT(outcome("Out[0] = T.cast(A[0], 'float8_e5m2', sat='no')"), HasSubstr("True or False"));
}

TEST(SharedLayouts, ASwizzleIsFollowed) {
  const PrimFunc func = entry_of(load_source(kernel_file(R"(S = T.alloc_shared((8, 16), 'int32')
T.annotate_layout({S: tilelang.layout.make_half_bank_swizzled_layout(S)})
Out[0] = S[1, 2])"),
                                             {})
                                     .module);
  std::vector<SharedLayout> layouts;
  for_each<Alloc>(func, [&](const Alloc& made, const Object&) { layouts.push_back(made.buffer->shared_layout); });
  EXPECT_THAT(layouts, ::testing::ElementsAre(SharedLayout{16, 4, 2, 4}));
}

TEST(SharedLayouts, OneThatCannotBeFollowedIsRefusedIfTheBytesAreSeen) {
  const auto with = [](const std::string& layout, const std::string& use) {
    return outcome("S = T.alloc_shared((8, 8), 'int32')\nT.annotate_layout({S: " + layout + "})\n" + use);
  };
  const std::string transposed = "T.Layout((8, 8), lambda i, j: (j, i))";
  EXPECT_EQ(with(transposed, "T.cumsum(S)"), "(accepted)");
  EXPECT_EQ(with(transposed, "Out[0] = T.reshape(S, (64,))[1]"), "(accepted)");
  for (const char* use : {"Out[0] = T.view(S, (128,), 'int16')[1]", "Out[0] = T.Tensor((64,), 'int32', S.data)[1]",
                          "T.call_extern('', 'f', T.address_of(T.reshape(S, (64,))[0]))",
                          "T.call_extern('', 'f', S.data); T.cumsum(S)"}) {
    EXPECT_THAT(with(transposed, use), AllOf(HasSubstr("layout annotation"), HasSubstr("k.py:16"))) << use;
    EXPECT_THAT(with("tilelang.layout.make_swizzled_layout(S)", use), HasSubstr("layout annotation")) << use;
    EXPECT_EQ(with("lambda i, j: (i, j)", use), "(accepted)") << use;
  }
}

}  // namespace
}  // namespace tilec::testing
