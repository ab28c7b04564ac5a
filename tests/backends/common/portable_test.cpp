// What the ROCm and Metal back ends share, checked by running their emitted text.

#include <fmt/core.h>

#include <cmath>
#include <random>

#include "tests/backends/common/target_runs.h"
#include "tilec/backends/common/plan_json.h"

namespace tilec::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kTargets[] = {"rocm:gfx942", "metal"};
constexpr int kSamples = 2048;

/// Special values, then values near 1, of moderate size, and of any size.
Tensor awkward_values(DType dtype, unsigned seed) {
  const std::vector<double> special{0.0,  -0.0, 1,     -1,     2,    -2,       3,         -3, 0.5,
                                    -0.5, 10,   1e-40, 5e-324, 3e38, HUGE_VAL, -HUGE_VAL, NAN};
  const auto count = std::ssize(special);
  std::mt19937 random(seed);
  std::uniform_real_distribution<double> unit(-1, 1);
  const Tensor values(dtype, {kSamples});
  for (int64_t n = 0; n < kSamples; ++n) {
    const double exponents[] = {1, 6, 40, dtype == DType::Float64 ? 1020.0 : 126.0};
    const double magnitude = std::exp2(unit(random) * exponents[n % 4]);
    const double value =
        n < count * count ? special[seed % 2 == 0 ? n % count : n / count] : std::copysign(magnitude, unit(random));
    values.set(n, Scalar::from_double(dtype, value));
  }
  return values;
}

/// How many representable values apart the two are.
uint64_t ulps_between(Scalar a, Scalar b) {
  if (std::isnan(a.as_double()) && std::isnan(b.as_double())) return 0;
  return a.bits > b.bits ? a.bits - b.bits : b.bits - a.bits;
}

void expect_accurate_math(const std::string& target, DType dtype) {
  const std::vector<std::string> uses{"exp(x)",     "exp2(x)",     "log(x)",   "log2(x)",  "log10(x)",
                                      "log1p(x)",   "sqrt(x)",     "rsqrt(x)", "tanh(x)",  "sin(x)",
                                      "cos(x)",     "tan(x)",      "atan(x)",  "erf(x)",   "pow(x, y)",
                                      "fmod(x, y)", "atan2(x, y)", "round(x)", "floor(x)", "copysign(x, y)"};
  std::string body = fmt::format("for i in T.serial({}):\n  at = i * 64 + tx\n  x = X[at]\n  y = Y[at]", kSamples / 64);
  for (size_t n = 0; n < uses.size(); ++n) body += fmt::format("\n  Out[{}, at] = T.{}", n, uses[n]);
  const Module module = load_for(
      target,
      kernel_of(fmt::format("X: T.Tensor(({0},), '{1}'), Y: T.Tensor(({0},), '{1}'), Out: T.Tensor(({2}, {0}), '{1}')",
                            kSamples, name_of(dtype), uses.size()),
                64, body));
  const Arguments inputs{awkward_values(dtype, 0), awkward_values(dtype, 1),
                         Tensor(dtype, {std::ssize(uses), kSamples})};
  const Tensor got = std::get<Tensor>(run_on(target, Engine::Native, module, inputs)[2]);
  const Tensor want = std::get<Tensor>(run_on(target, Engine::Ref, module, inputs)[2]);
  for (size_t use = 0; use < uses.size(); ++use) {
    int64_t worst = use * kSamples;
    const auto error_at = [&](int64_t at) { return ulps_between(got.get(at), want.get(at)); };
    for (int64_t at = worst, end = worst + kSamples; at < end; ++at)
      worst = error_at(at) > error_at(worst) ? at : worst;
    const auto input = [&](int which) { return std::get<Tensor>(inputs[which]).get(worst % kSamples).as_double(); };
    const uint64_t allowed = dtype == DType::Float32 ? 4 : 16;
    EXPECT_LE(error_at(worst), uses[use] == "fmod(x, y)" ? 0 : allowed)
        << fmt::format("{} {} at x = {}, y = {} is {}, not {}", name_of(dtype), uses[use], input(0), input(1),
                       got.get(worst).as_double(), want.get(worst).as_double());
  }
}

TEST(Portable, Float64InSoftwareRoundsAsTheHardwareDoes) {
  const std::vector<std::string> uses{"x + y",
                                      "x - y",
                                      "x * y",
                                      "x / y",
                                      "-x",
                                      "T.abs(x)",
                                      "x - T.float32(x)",
                                      "x * 1e-300 * y",
                                      "T.max(x, y) + 0.0",
                                      "T.min(x, y) + 0.0",
                                      "T.int32(x)",
                                      "T.int64(x)",
                                      "T.uint32(x)",
                                      "T.uint64(x)",
                                      "T.int8(x)",
                                      "T.float16(x)",
                                      "T.bool(x)",
                                      "x < y",
                                      "x >= y",
                                      "x == y",
                                      "T.isnan(x)",
                                      "T.isinf(x)",
                                      "T.reinterpret(x, 'int64')"};
  std::string body = fmt::format("for i in T.serial({}):\n  at = i * 64 + tx\n  x = X[at]\n  y = Y[at]", kSamples / 64);
  for (size_t n = 0; n < uses.size(); ++n) body += fmt::format("\n  Out[{}, at] = {}", n, uses[n]);
  const std::string parameters = fmt::format(
      "X: T.Tensor(({0},), 'float64'), Y: T.Tensor(({0},), 'float64'), Out: T.Tensor(({1}, {0}), 'float64')", kSamples,
      uses.size());
  const Module module = load_for("metal", kernel_of(parameters, 64, body));
  const Arguments inputs{awkward_values(DType::Float64, 0), awkward_values(DType::Float64, 1),
                         Tensor(DType::Float64, {std::ssize(uses), kSamples})};
  const Tensor got = std::get<Tensor>(run_on("metal", Engine::Native, module, inputs)[2]);
  const Tensor want = std::get<Tensor>(run_on("metal", Engine::Ref, module, inputs)[2]);
  for (int64_t at = 0; at < std::ssize(uses) * kSamples; ++at)
    ASSERT_EQ(ulps_between(got.get(at), want.get(at)), 0) << uses[at / kSamples] << " at sample " << at % kSamples;
}

TEST(PortableEmitter, MathIsAccurateOverItsWholeRange) {
  expect_accurate_math("rocm:gfx942", DType::Float32);
  expect_accurate_math("rocm:gfx942", DType::Float64);
  expect_accurate_math("metal", DType::Float32);
}

/// The text once for each word, with its position as {0} and the word as {1}.
std::string for_each_of(const std::vector<std::string>& words, std::string_view text) {
  std::string lines;
  for (size_t n = 0; n < words.size(); ++n) lines += fmt::format(fmt::runtime(text), n, words[n]);
  return lines;
}

TEST(PortableEmitter, ConversionsRoundAndSaturateAsTheReferenceDoes) {
  std::string body = "for i in T.serial(8):\n  at = i * 256 + tx\n";
  body += for_each_of({"float16", "bfloat16", "float8_e4m3fn", "float8_e5m2"}, "  F[{0}, at] = T.cast(X[at], '{1}')\n");
  body += for_each_of({"int8", "int32", "uint32", "int64", "uint64"}, "  I[{0}, at] = T.cast(X[at], '{1}')\n");
  body += for_each_of({"float8_e4m3fn", "float8_e5m2"}, "F[4 + {0}, tx] = T.reinterpret(Bytes[tx], '{1}')\n");
  const std::string source = kernel_of(
      "X: T.Tensor((2048,), 'float32'), Bytes: T.Tensor((256,), 'uint8'), "
      "F: T.Tensor((6, 2048), 'float32'), I: T.Tensor((5, 2048), 'int64')",
      256, body);
  for (const char* target : kTargets) {
    const Module module = load_for(target, source);
    Arguments inputs = sample_arguments(module);
    inputs[0] = awkward_values(DType::Float32, 0);
    for (int n = 0; n < 256; ++n) std::get<Tensor>(inputs[1]).set(n, Scalar::from_int(DType::UInt8, n));
    EXPECT_TRUE(
        same_results(run_on(target, Engine::Native, module, inputs), run_on(target, Engine::Ref, module, inputs)))
        << target;
  }
}

TEST(PortableEmitter, ShufflesAndBitCountsWorkOnEveryType) {
  const std::string body = for_each_of({"int8", "uint16", "int64", "float16", "float32"}, R"(
x = T.cast(T.cast(X[tx] * 9, 'int64') * (3 ** 30 if '{1}' == 'int64' else 1), '{1}')
Out[{0}, 0, tx] = T.shfl_xor(x, 5)
Out[{0}, 1, tx] = T.shfl_up(x, 3)
Out[{0}, 2, tx] = T.shfl_down(x, 2, width=8)
Out[{0}, 3, tx] = T.shfl_sync(x, tx * 7, width=16)
Out[{0}, 4, tx] = T.warp_reduce_max(x)
if 'int' in '{1}':
  Out[{0}, 5, tx] = T.clz(x)
  Out[{0}, 6, tx] = T.popcount(x))");
  const std::string source = kernel_of("X: T.Tensor((128,), 'int32'), Out: T.Tensor((5, 7, 128), 'int64')", 128, body);
  for (const char* target : {"rocm:gfx942", "rocm:gfx1100", "metal"})
    expect_same_as(load_for(target, source), target, load_for(target, source));
}

TEST(PortableEmitter, AtomicsWorkOnEveryTypeInBothMemories) {
  for (const char* target : kTargets) {
    std::vector<std::string> types{"int8", "uint16", "int32", "uint32", "float16", "bfloat16", "float32"};
    if (target != std::string("metal")) types.insert(types.end(), {"int64", "float64"});
    const std::string parameters =
        "X: T.Tensor((64,), 'int32')" + for_each_of(types, ", G{0}: T.Tensor((6, 7), '{1}')");
    const std::string body = for_each_of(types, R"(
S = T.alloc_shared((3, 7), '{1}')
T.fill(S, 1)
T.atomic_add(G{0}[0, tx % 7], X[tx] // 4)
T.atomic_max(G{0}[1, tx % 7], X[tx])
T.atomic_min(G{0}[2, tx % 7], X[tx])
T.atomic_add(S[0, tx % 7], X[tx] // 4)
T.atomic_max(S[1, tx % 7], X[tx])
T.atomic_min(S[2, tx % 7], X[tx])
T.copy(S, G{0}[3:6, :]))");
    const Module module = load_for(target, kernel_of(parameters, 64, body));
    expect_same_as(module, target, module);
  }
}

TEST(PortableEmitter, AnAsynchronousCopyIsMadeAtOnce) {
  const std::string source = kernel_of("X: T.Tensor((256,), 'int32'), Out: T.Tensor((256,), 'int32')", 64,
                                       R"(S = T.alloc_shared((256,), 'int32')
T.ptx_cp_async(T.access_ptr(S[tx * 4], 'w', 4), T.access_ptr(X[tx * 4], 'r', 4), 4, tx < 50)
T.ptx_commit_group()
U = T.alloc_shared((256,), 'int32')
T.async_copy(X, U)
T.ptx_wait_group(0)
T.sync_threads()
for i in T.Parallel(256):
  Out[i] = S[255 - i] + 100 * U[255 - i])");
  for (const char* target : kTargets) expect_same_as(load_for(target, source), target, load_for(target, source));
}

TEST(PortableEmitter, WhatATargetLacksIsRefusedAtItsLine) {
  const auto refusal = [](const char* target, const char* body) {
    return refusal_on(target,
                      "; import tilelang.language as cuda" + kernel_of("X: T.Tensor((64,), 'int32')", 128, body));
  };
  for (const char* target : kTargets) {
    for (const char* use : {"T.alloc_barrier(1)", "T.sync_grid()", "X[0] = T.ieee_add(T.float32(tx), 1.0, 'rz')"})
      EXPECT_THAT(refusal(target, use), AllOf(HasSubstr("k.py:"), HasSubstr(target))) << use;
  }
  EXPECT_THAT(refusal("metal", "cuda.print(X[0])"), AllOf(HasSubstr("k.py:6"), HasSubstr("cannot print")));
  EXPECT_THAT(refusal("metal", "X[0] = T.ballot(tx > 1)"), AllOf(HasSubstr("k.py:6"), HasSubstr("metal")));
  EXPECT_THAT(refusal("metal", "if tx < 64: T.sync_threads(1, 64)"),
              AllOf(HasSubstr("k.py:6"), HasSubstr("no barrier for part of a block")));
  EXPECT_THAT(refusal("metal", R"(S = T.alloc_shared((64,), 'int32')
if tx < 64:
  for i in T.serial(X[0]):
    S[tx] = X[i]
    X[tx] = S[63 - tx])"),
              AllOf(HasSubstr("k.py:"), HasSubstr("no barrier for part of a block")));
}

TEST(StandIn, AMissingBarrierGivesWrongResults) {
  for (const char* target : kTargets) {
    const Module module = load_kernel("docs/examples/matmul.py", "M=32 N=32 K=64 block_M=32 block_N=32");
    const Arguments want = run_on(target, Engine::Ref, module);
    EXPECT_FALSE(same_results(run_on(target, Engine::Native, module, {}, {.skip_passes = {"ThreadSync"}}), want,
                              DType::Float16));
  }
}

TEST(PrefetchToRegisters, ACopyUnderAConditionIsFetchedWhenTheNextStepNeedsIt) {
  const Module module =
      load_for("rocm:gfx942", kernel_of("X: T.Tensor((7, 512), 'float16'), Out: T.Tensor((512,), 'float32')", 64,
                                        R"(S = T.alloc_shared((512,), 'float32')
total = T.alloc_fragment((512,), 'float32')
T.clear(total)
for k in T.Pipelined(1, 7, num_stages=3):
  if k % 3 != 1:
    T.copy(X[k, :], S)
    for i in T.Parallel(512):
      total[i] += S[511 - i]
T.copy(total, Out))"));
  expect_same_as(module, "rocm:gfx942", module);
  const Lowering lowering = lower_with_remarks(module, {.target = "rocm:gfx942"});
  EXPECT_THAT(lowering.remarks, AllOf(HasSubstr("'S_next' is loaded into registers 1 iteration ahead"),
                                      Not(HasSubstr("not prefetched"))));
}

TEST(PlanJson, ItHasWhatAHostNeedsToLaunch) {
  const Module module = load_for("metal", R"(
n = T.dynamic('n')
@T.prim_func
def main(X: T.Tensor((n, 64), 'float16'), scale: T.float32, Out: T.Tensor((n, 64), 'float32')):
  Work = T.alloc_global((n, 64), 'float32')
  with T.Kernel(T.ceildiv(n, 2), threads=128) as bx:
    T.copy(X[bx * 2:bx * 2 + 2, :], Work[bx * 2:bx * 2 + 2, :])
  with T.Kernel(n, 2, threads=32) as (bx, by):
    for i in T.Parallel(32):
      Out[bx, by * 32 + i] = Work[bx, by * 32 + i] * scale
)");
  const std::string plan = plan_json(lower(module, {.target = "metal"}), resolve_target("metal"));
  for (
      const char* part : {
          R"("version": 1)",
          R"({"name":"X","dtype":"float16","shape":["n",64],"alignment":16,"read":true,"written":false})",
          R"({"name":"scale","dtype":"float32"})",
          R"({"name":"main_kernel_1","threads":32,"shared_bytes":0,"arguments":["tensor","tensor","int32","float32"]})",
          R"({"allocate":"Work","dtype":"float32","shape":["n",64],)",
          R"({"launch":"main_kernel","grid":[["//",["+","n",1],2],1,1],"arguments":["Work","X","n"]})",
          R"({"launch":"main_kernel_1","grid":["n",2,1],"arguments":["Out","Work","n","scale"]})",
      }) {
    EXPECT_THAT(plan, HasSubstr(part));
  }
}

}  // namespace
}  // namespace tilec::testing
