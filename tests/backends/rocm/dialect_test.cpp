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
  EXPECT_THAT(with("16x16x16f16", "4x4x4f16"), AllOf(HasSubstr("the shapes are"), HasSubstr("f32_32x32x8f16")));
  EXPECT_THAT(with("'float16x4'", "'float16x8'"), HasSubstr("A_dtype is 'float16x8'"));
  EXPECT_THAT(with("'float16x4'", "'bfloat16x4'"), HasSubstr("not bfloat16 and float16"));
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

TEST(RocmDialect, AScaledProductScalesEachRunOf32) {
  // Each element of A is a float8, and each byte of B two float4.
  for (const int size : {16, 32}) {
    const int depth = 2048 / size;
    const std::string head = fmt::format(R"(size, depth = {}, {}
r, g = tx % size, tx // size
scale = lambda line, run, shift: T.reinterpret(T.uint8(125 + (line + run * shift) % 4), 'float8_e8m0fnu')
)",
                                         size, depth);
    const std::string parameters = fmt::format(
        "A: T.Tensor(({0}, {1}), 'float8_e5m2'), B: T.Tensor(({0}, {1} // 2), 'uint8'), C: T.Tensor(({0}, {0}), "
        "'float32')",
        size, depth);
    const std::string source = kernel_of(parameters, 64, head + R"(a = T.alloc_local((32,), A.dtype)
b = T.alloc_local((16,), B.dtype)
c = T.alloc_local((size * size // 64,), 'float32')
T.clear(c)
for e in T.unroll(32):
  a[e] = A[r, e // 16 * (depth // 2) + g * 16 + e % 16]
for e in T.unroll(16):
  b[e] = B[r, g * 16 + e] * 37
T.mfma_scaled(f'f32_{size}x{size}x{depth}_f8f6f4', a[0], b[0], c[0], scale(r, g, 1), scale(r, g, 3))
for e in T.unroll(size * size // 64):
  C[e // 4 * 8 + g * 4 + e % 4, r] = c[e])");
    const Module meaning = load_for("rocm", kernel_of(parameters, 64, head + R"(for i, j in T.Parallel(size, size):
  C[i, j] = 0
  for k in T.serial(depth):
    code = T.int32(B[j, k // 2] * 37) >> (k % 2 * 4)
    value = T.if_then_else(code & 6 == 0, (code & 1) * 2, (2 + (code & 1)) << ((code >> 1) & 3)) * (1 - (code & 8) // 4) / 4.0
    C[i, j] += T.float32(A[i, k]) * T.float32(scale(i, k // 32, 1)) * value * T.float32(scale(j, k // 32, 3)))"));
    expect_same_as(meaning, "rocm:gfx950", load_for("rocm:gfx950", source));
    EXPECT_THAT(refusal_on("rocm:gfx942", source), HasSubstr("needs gfx950"));
  }
}

TEST(RocmDialect, AFileGetsTheFloat8OfItsTarget) {
  const std::string source = "\nfrom tilelang.language.fp8 import determine_fp8_type" +
                             kernel_of("X: T.Tensor((1,), determine_fp8_type())", 1, "X[0] = 1");
  EXPECT_THAT(to_script(load_for("rocm:gfx942", source)), HasSubstr("float8_e4m3fnuz"));
  EXPECT_THAT(to_script(load_for("rocm:gfx950", source)), ::testing::Not(HasSubstr("fnuz")));
}

TEST(RocmDialect, VotesSpanTheWave) {
  for (const int lanes : {64, 32}) {
    const std::string target = lanes == 64 ? "rocm:gfx942" : "rocm:gfx1201";
    const std::string out = "Out: T.Tensor((4, 128), 'uint64')";
    const Module votes = load_for(target, kernel_of(out, 128, R"(Out[0, tx] = T.ballot(tx % 4 == 1)
Out[1, tx] = T.any_sync(tx == 63)
Out[2, tx] = T.all_sync(tx != 127)
Out[3, tx] = T.activemask())"));
    const Module meaning = load_for(target, kernel_of(out, 128,
                                                      fmt::format(R"(Out[0, tx] = T.uint64(0x2222222222222222 % 2**{0})
Out[1, tx] = tx // {0} == 63 // {0}
Out[2, tx] = tx < 128 - {0}
Out[3, tx] = T.uint64(2**{0} - 1))",
                                                                  lanes)));
    expect_same_as(meaning, target, votes);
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
        EmitterCase{"gfx1100", "bfloat16", "k_pack=2", true}, EmitterCase{"gfx1201", "float16", "", false},
        EmitterCase{"gfx942", "float8_e4m3fnuz", "k_pack=2", true},
        EmitterCase{"gfx950", "int8", "mfma_shape=(32, 32, 32)", false}}) {
    const std::string target = std::string("rocm:") + arch;
    const bool is_rdna = target.starts_with("rocm:gfx1");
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

TEST(RocmEmitters, PreshuffledOperandsAreReadByTilesOfOneStep) {
  const std::string parameters =
      "A: T.Tensor((64, 128), 'int8'), B: T.Tensor((128, 64), 'int8'), C: T.Tensor((64, 64), 'int32')";
  const Module module = load_for("rocm:gfx942", kernel_of(parameters, 128, R"(
em = T.MatrixCorePreshuffleIntrinEmitter('int8', 'int8', 'int32', False, False, 2, 1, 32, 32, 64, k_pack=2, a_preshuffle=True, b_preshuffle=True)
As = T.alloc_shared((4, 2, 16, 64), 'int8')
Bs = T.alloc_shared((2, 4, 64, 16), 'int8')
for i, k in T.Parallel(64, 128):
  As[i // 16, k // 64, i % 16, k % 64] = A[i, k]
  Bs[k // 64, i // 16, k % 64, i % 16] = B[k, i]
a, b, c = T.alloc_local((32,), 'int8'), T.alloc_local((32,), 'int8'), T.alloc_local((16,), 'int32')
for block in T.serial(2):
  T.clear(c)
  for ki in T.serial(2):
    em.ldmatrix_a(a, As, 0, rk=ki)
    em.ldmatrix_b(b, Bs, ki, pid_m=0, pid_n=block)
    em.mfma(a, b, c)
  em.stmatrix(c, C, pid_m=0, pid_n=block))"));
  expect_same_as(plain_product(parameters), "rocm:gfx942", module);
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
