#include <fmt/core.h>

#include "tests/backends/common/target_runs.h"
#include "tilec/backends/rocm/intrin_emitters.h"
#include "tilec/ir/printer.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// C = A @ B by T.gemm, for the matrices of `parameters`.
Module plain_product(const std::string& parameters, const std::string& options = "") {
  return load_for("rocm", kernel_of(parameters, 64,
                                    fmt::format(R"(a = T.alloc_shared(A.shape, A.dtype)
b = T.alloc_shared(B.shape, B.dtype)
c = T.alloc_fragment(C.shape, C.dtype)
T.copy(A, a)
T.copy(B, b)
T.gemm(a, b, c, clear_accum=True{})
T.copy(c, C))",
                                                options)));
}

constexpr const char* kOneTile =
    "A: T.Tensor((16, 16), 'float16'), B: T.Tensor((16, 16), 'float16'), C: T.Tensor((16, 16), 'float32')";

constexpr const char* kMfmaByHand = R"(ab = T.alloc_local((8,), 'float16')
c = T.alloc_local((4,), 'float32')
T.clear(c)
for e in T.serial(4):
  ab[e] = A[tx % 16, tx // 16 * 4 + e]
  ab[4 + e] = B[tx // 16 * 4 + e, tx % 16]
T.mfma('f32_16x16x16f16', 'row', 'row', 'float16x4', 'float16x4', 'float32x4', ab.data, 0, ab.data, 1, c.data, 0, dtype='float32x4')
T.mfma_store('float32', 16, 16, T.access_ptr(C, 'w'), c.data, 0, 16))";

constexpr const char* kWmmaByHand = R"(ab = T.alloc_local((32,), 'float16')
c = T.alloc_local((8,), 'float32')
T.clear(c)
for e in T.serial(16):
  ab[e] = A[tx % 16, e]
  ab[16 + e] = B[e, tx % 16]
T.rdna_wmma('float32x8', 'f32_16x16x16_f16_w32', 'row', 'row', 'float16x16', 'float16x16', 'float32x8', ab.data, 0, ab.data, 1, c.data, 0)
T.rdna_wmma_store(16, 16, C[0, 0], c.data, 0, 16))";

TEST(RocmDialect, SingleInstructionsMultiplyAndStoreATile) {
  const Module mfma = load_for("rocm:gfx90a", kernel_of(kOneTile, 64, kMfmaByHand));
  expect_same_as(plain_product(kOneTile), "rocm:gfx90a", mfma);
  expect_same_as(plain_product(kOneTile), "rocm:gfx1100",
                 load_for("rocm:gfx1100", kernel_of(kOneTile, 32, kWmmaByHand)));
  EXPECT_EQ(to_script(load_source(to_script(mfma)).module), to_script(mfma));
}

TEST(RocmDialect, AnInstructionOfAnotherArchitectureIsRefused) {
  EXPECT_THAT(refusal_on("rocm:gfx1100", kernel_of(kOneTile, 64, kMfmaByHand)),
              AllOf(HasSubstr("k.py:12"), HasSubstr("needs gfx90a")));
  EXPECT_THAT(refusal_on("rocm:gfx942", kernel_of(kOneTile, 64, kWmmaByHand)),
              AllOf(HasSubstr("k.py:12"), HasSubstr("needs gfx1100")));
  const Module module = load_for("rocm:gfx942", kernel_of(kOneTile, 64, kMfmaByHand));
  for (const char* target : {"cuda:sm_80", "cpu", "metal"})
    EXPECT_THROW(emit_source(module, {.target = target}), Diagnostic);
}

TEST(RocmDialect, WrongOperandsAreRefused) {
  const auto with = [](const std::string& from, const std::string& to) {
    std::string body = kMfmaByHand;
    return refusal_on("rocm:gfx942", kernel_of(kOneTile, 64, body.replace(body.find(from), from.size(), to)));
  };
  EXPECT_THAT(with("16x16x16f16", "32x32x8f16"), HasSubstr("the shapes are f32_16x16x16f16"));
  EXPECT_THAT(with("16x16x16f16", "16x16x32_fp8_fp8"), HasSubstr("AMD's own float8"));
  EXPECT_THAT(with("'float16x4'", "'float16x8'"), HasSubstr("A_dtype is 'float16x8'"));
  EXPECT_THAT(with("'float16x4'", "'bfloat16x4'"), HasSubstr("takes float16 there"));
  EXPECT_THAT(with("ab.data", "A.data"), HasSubstr("not a local array"));
}

TEST(RocmDialect, TheHalvesOfAWaveMustGiveWmmaTheSameOperands) {
  std::string body = kWmmaByHand;
  const Module module =
      load_for("rocm:gfx1100", kernel_of(kOneTile, 32, body.replace(body.find("tx % 16"), 7, "tx // 2")));
  EXPECT_THROW(run_on("rocm:gfx1100", Engine::Sim, module), Fault);
}

TEST(RocmDialect, TransposingReadsGiveEachLaneAColumnOnGfx950Alone) {
  for (const int bits : {16, 8}) {
    const std::string parameters = fmt::format("X: T.Tensor(({}, 16), 'int{}'), Out: T.Tensor((64, {}), 'int{}')",
                                               256 / bits, bits, 64 / bits, bits);
    const std::string source = kernel_of(parameters, 64,
                                         fmt::format(R"(S = T.alloc_shared(X.shape, X.dtype)
T.copy(X, S)
column = T.ds_read_tr{0}_b64(S[tx * {1} // 16, tx * {1} % 16])
for e in T.serial({1}):
  Out[tx, e] = column >> T.uint64(e * {0}))",
                                                     bits, 64 / bits));
    const Module meaning = load_for(
        "rocm",
        kernel_of(parameters, 64,
                  fmt::format("for e in T.serial({0}):\n  Out[tx, e] = X[tx // 16 * {0} + e, tx % 16]", 64 / bits)));
    const Module module = load_for("rocm:gfx950", source);
    EXPECT_TRUE(same_results(run_on("rocm:gfx950", Engine::Sim, module), run_on("rocm:gfx950", Engine::Ref, meaning)));
    EXPECT_THAT(emit_source(module, {.target = "rocm:gfx950"}),
                HasSubstr(fmt::format("__builtin_amdgcn_ds_read_tr{}_b64", bits)));
    EXPECT_THAT(refusal_on("rocm:gfx942", source), AllOf(HasSubstr("k.py:8"), HasSubstr("needs gfx950")));
  }
}

struct EmitterCase {
  const char* arch;
  const char* dtype;
  const char* options;
  bool transposed;
};

TEST(RocmEmitters, AScriptSchedulesAGemmWithThem) {
  for (const auto& [arch, dtype, options, transposed] :
       {EmitterCase{"gfx942", "float16", "k_pack=2, is_m_first=True", false}, EmitterCase{"gfx90a", "int8", "", true},
        EmitterCase{"gfx1100", "bfloat16", "k_pack=2", true}}) {
    const std::string target = std::string("rocm:") + arch;
    const bool is_rdna = target.ends_with("1100");
    const std::string parameters =
        fmt::format("A: T.Tensor((64, 64), '{0}'), B: T.Tensor((64, 64), '{0}'), C: T.Tensor((64, 64), '{1}')", dtype,
                    *dtype == 'i' ? "int32" : "float32");
    const Module module =
        load_for(target, kernel_of(parameters, is_rdna ? 128 : 256,
                                   fmt::format(R"(
em = T.{0}IntrinEmitter(A.dtype, B.dtype, C.dtype, {1}, {1}, 2, 2, 32, 32, 64, {2})
As = T.alloc_shared(A.shape, A.dtype)
Bs = T.alloc_shared(B.shape, B.dtype)
a = T.alloc_local((em.warp_rows * em.local_size_a * em.k_pack,), A.dtype)
b = T.alloc_local((em.warp_cols * em.local_size_b * em.k_pack,), B.dtype)
c = T.alloc_local((em.warp_rows * em.warp_cols * em.local_size_out,), C.dtype)
T.annotate_layout({{As: T.make_mfma_swizzle_layout(As)}})
T.copy(A, As)
T.copy(B, Bs)
T.clear(c)
for ki in T.serial(em.chunk // (em.micro_size_k * em.k_pack)):
  em.ldmatrix_a(a, As, ki)
  em.ldmatrix_b(b, Bs, ki)
  em.{3}(a, b, c)
em.stmatrix(c, C, pid_m=0, pid_n=0))",
                                               is_rdna ? "WMMA" : "MatrixCore", transposed ? "True" : "False", options,
                                               is_rdna ? "wmma" : "mfma")));
    expect_same_as(plain_product(parameters, transposed ? ", transpose_A=True, transpose_B=True" : ""), target, module);
  }
}

TEST(RocmEmitters, TheyAreMadeOutsideAKernelForTheTargetThatTheyAreGiven) {
  initialize();
  for (const auto& [name, method, arch, call] :
       {std::array{"MatrixCoreIntrinEmitter", "mfma", "gfx942", "T.tvm_mfma("},
        std::array{"WMMAIntrinEmitter", "wmma", "gfx1100", "T.tvm_rdna_wmma("}}) {
    const std::string source = fmt::format(R"(import tilelang
import tilelang.language.common as T
from tilelang.rocm import intrinsics
target = tilelang.tvm.target.Target({{'kind': 'hip', 'mcpu': '{2}'}})
em = intrinsics.{0}(a_dtype='float16', b_dtype='float16', accum_dtype='float32', block_row_warps=1, block_col_warps=1,
                    warp_row_tiles=16, warp_col_tiles=16, chunk=16, target=target)
@T.prim_func
def main():
  a = T.alloc_local((em.warp_rows * em.local_size_a,), 'float16')
  b = T.alloc_local((em.warp_cols * em.local_size_b,), 'float16')
  c = T.alloc_local((em.warp_rows * em.warp_cols * em.local_size_out,), 'float32')
  em.{1}(a, b, c)
)",
                                           name, method, arch);
    EXPECT_THAT(to_script(load_source(source).module), HasSubstr(call));
  }
}

TEST(RocmEmitters, CppBuildsWithThemToo) {
  initialize();
  const rocm::MatrixCoreIntrinEmitter emitter({.block_row_warps = 1, .block_col_warps = 1});
  T::Builder builder(64);
  const Buffer left = builder.tensor("A", {16, 16}, DType::Float16);
  const Buffer right = builder.tensor("B", {16, 16}, DType::Float16);
  const Buffer result = builder.tensor("C", {16, 16}, DType::Float32);
  builder.kernel({1}, {emitter.threads()}, [&](const Vars& /*block*/) {
    const Buffer a = builder.alloc("a", {emitter.local_size_a()}, DType::Float16, Scope::Local);
    const Buffer b = builder.alloc("b", {emitter.local_size_b()}, DType::Float16, Scope::Local);
    const Buffer c = builder.alloc("c", {emitter.local_size_out()}, DType::Float32, Scope::Local);
    builder.clear(c);
    emitter.ldmatrix_a(builder, a, left, 0);
    emitter.ldmatrix_b(builder, b, right, 0);
    emitter.mfma(builder, a, b, c);
    emitter.stmatrix(builder, c, result);
    EXPECT_THROW(emitter.mfma(builder, a, b, result), Diagnostic);
  });
  expect_same_as(plain_product(kOneTile), "rocm:gfx942", make_module(builder.finish()));
  EXPECT_THROW(rocm::WMMAIntrinEmitter({.a_dtype = DType::Float32, .b_dtype = DType::Float32}), Diagnostic);
}

}  // namespace
}  // namespace tilec::testing
